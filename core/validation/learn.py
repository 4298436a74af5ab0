"""How a contract begins and changes. Bounds follow batches that pass; structure changes only when a person accepts."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..errors import InputError
from .check import check_contract
from .contract import RECENT_BATCHES, Contract, History, Terms
from .findings import Observation
from .suite import key_of, relearn

# Accepting one of these starts the column's history afresh.
NEW_MEANING = ("size", "swap", "recoded", "unreadable")


def blank_contract() -> Contract:
    """What a first batch is checked against: all that needs no history."""
    return Contract(Terms(columns={}))


def learn_contract(reference: pd.DataFrame) -> Contract:
    """Make a contract from a batch that you trust.

    Parameters
    ----------
    reference : DataFrame
        The batch.

    Returns
    -------
    Contract

    Examples
    --------
    >>> import pandas as pd
    >>> from sluicegate.core.validation import learn_contract
    >>> monday = pd.DataFrame({"price": [10 + n % 17 / 4 for n in range(200)]})
    >>> list(learn_contract(monday).terms.columns)
    ['price']
    """
    if not len(reference):
        raise InputError("A contract cannot be learned from a table with no rows.")
    return accept_batch(blank_contract(), reference)


def update_contract(contract: Contract, batch: pd.DataFrame) -> Contract:
    """Let the learned bounds follow a batch that passes.

    A blocked one moves no bound. Its rows are noted, so that later checks quarantine those that stay in the source.

    Parameters
    ----------
    contract : Contract
        It is not changed.
    batch : DataFrame
        The new batch.

    Returns
    -------
    Contract

    Examples
    --------
    >>> import pandas as pd
    >>> from sluicegate.core.validation import learn_contract, update_contract
    >>> monday = pd.DataFrame({"price": [10 + n % 17 / 4 for n in range(200)]})
    >>> update_contract(learn_contract(monday), monday + 0.1).history.batches
    2
    """
    outcome = check_contract(batch, contract)
    return follow(contract, outcome.observation) if outcome.passed else hold(contract, outcome.observation)


def accept_batch(contract: Contract, batch: pd.DataFrame) -> Contract:
    """Take a batch as the new normal, as `sluicegate contract accept` does.

    Parameters
    ----------
    contract : Contract
        It is not changed.
    batch : DataFrame
        The batch, which may be one that the contract blocks.

    Returns
    -------
    Contract

    Examples
    --------
    >>> import pandas as pd
    >>> from sluicegate.core.validation import accept_batch, check_contract, learn_contract
    >>> monday = pd.DataFrame({"price": [10 + n % 17 / 4 for n in range(200)]})
    >>> in_cents = accept_batch(learn_contract(monday), monday * 100)
    >>> check_contract(monday * 100 + 1, in_cents).passed
    True
    """
    return accept(contract, check_contract(batch, replace(contract, held=())).observation)


def hold(contract: Contract, observation: Observation) -> Contract:
    return replace(contract, held=observation.held)


def follow(contract: Contract, observation: Observation) -> Contract:
    if not contract.history.batches:
        return accept(contract, observation)
    moved = replace(contract, seen=observation.seen, stray=observation.stray, held=observation.held)
    if observation.profile is None:
        return moved
    columns = {name: observation.columns.get(name, terms) for name, terms in contract.terms.columns.items()}
    profile = observation.profile.model_copy(
        update={"columns": {name: column for name, column in observation.profile.columns.items() if name in columns}}
    )
    history = contract.history.model_copy(update={"recent": [*contract.history.recent, profile][-RECENT_BATCHES:]})
    return _with_suite(moved, contract.terms.model_copy(update={"columns": columns}), history, key_of(contract.terms))


def accept(contract: Contract, observation: Observation) -> Contract:
    if observation.profile is None:
        if any(check == "empty" for check, _ in observation.faults):
            raise InputError("An empty batch cannot be accepted. Fix the export, and run again.")
        return replace(contract, seen=observation.seen, held=())
    faults = {
        check: {n for c, names in observation.faults if c == check for n in names} for check, _ in observation.faults
    }
    renewed = set().union(*(faults.get(check, ()) for check in NEW_MEANING))
    columns, profiles = {}, dict(observation.profile.columns)
    for name, found in observation.columns.items():
        terms = contract.terms.columns.get(name, found)
        changes = {"kind": found.kind, "missing_codes": found.missing_codes}
        changes["anomaly_label"] = terms.anomaly_label or found.anomaly_label
        changes["max_unreadable"] = max(terms.max_unreadable, found.max_unreadable)
        changes["gaps_accepted"] = terms.gaps_accepted or name in faults.get("gaps", ())
        changes["may_be_constant"] = terms.may_be_constant or name in faults.get("stuck", ())
        columns[name] = terms.model_copy(update=changes)
        if found.kind == "text" and profiles[name].quantiles:
            del profiles[name]  # it was profiled as the numbers that it no longer holds
    profile = observation.profile.model_copy(update={"columns": profiles})
    recent = [
        past.model_copy(
            update={"columns": {n: c for n, c in past.columns.items() if n in columns and n not in renewed}}
        )
        for past in contract.history.recent
    ]
    if "volume" in faults:
        recent = [past.model_copy(update={"sets_volume": False}) for past in recent]
    # An outage says nothing of a column's size, so there the earlier anchor stands.
    earlier = contract.history.anchor.columns if contract.history.anchor else {}
    anchored = {
        name: earlier.get(name, column) if not column.size and name not in renewed else column
        for name, column in profiles.items()
    }
    anchor = profile.model_copy(update={"columns": anchored})
    history = contract.history.model_copy(update={"anchor": anchor, "recent": [*recent, profile][-RECENT_BATCHES:]})
    seen = observation.seen
    if observation.after_batches != contract.history.batches:
        seen = pd.unique(np.concatenate([contract.seen, *(batch.rows for batch in contract.held)]))
    key = key_of(contract.terms)
    key = key if key in columns and key not in faults.get("key", ()) and "duplicates" not in faults else observation.key
    moved = replace(contract, seen=seen, stray=observation.stray, held=())
    return _with_suite(moved, contract.terms.model_copy(update={"columns": columns}), history, key)


def _with_suite(contract: Contract, terms: Terms, history: History, key: str | None) -> Contract:
    rules, learned = relearn(terms, history, key)
    terms = terms.model_copy(update={"suite": terms.suite.model_copy(update={"expectations": rules})})
    return replace(
        contract, terms=terms, history=history.model_copy(update={"learned": learned, "batches": history.batches + 1})
    )
