"""The Prefect flows. Each reads like its diagram, and holds no logic."""

from .. import tasks as tasks  # turns telemetry off before Prefect is imported
from ..core.errors import InputError as InputError
from ..core.pipelines.result import Blocked as Blocked
from .cleaning import clean
from .decisions import accept_contract, dismiss, mark_episode, promote, reject_block, rollback
from .monitoring import monitor
from .retraining import retrain_anomaly, retrain_predictor, retrain_recommender

__all__ = [
    "accept_contract",
    "clean",
    "dismiss",
    "mark_episode",
    "monitor",
    "promote",
    "reject_block",
    "retrain_anomaly",
    "retrain_predictor",
    "retrain_recommender",
    "rollback",
]
