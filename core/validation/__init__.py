"""The gate: a contract learned from the data, and the judgement of each batch against it."""

from .check import accept_batch, check_contract, learn_contract, update_contract
from .contract import Contract
from .findings import Finding
from .outcome import Outcome

__all__ = [
    "Contract",
    "Finding",
    "Outcome",
    "accept_batch",
    "check_contract",
    "learn_contract",
    "update_contract",
]
