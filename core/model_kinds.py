"""The kinds of model. Each supplies a monitor and its sections of the report, and has a recipe and a flow."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .pipelines.monitors.anomaly import AnomalyMonitor
from .pipelines.monitors.base import Monitor
from .pipelines.monitors.predictor import PredictorMonitor
from .pipelines.monitors.recommender import RecommenderMonitor
from .report.anomaly import anomaly_sections
from .report.blocks import Section
from .report.predictor import predictor_sections
from .report.recommender import recommender_sections
from .report.retraining import RetrainingEvidence


@dataclass(frozen=True)
class ModelKind:
    monitor: Monitor[Any]
    sections: Callable[[RetrainingEvidence[Any, Any]], list[Section]]
    # The command that uses a live model, with `{}` for the pipeline's name.
    usage: str


MODEL_KINDS = {
    "anomaly": ModelKind(AnomalyMonitor(), anomaly_sections, "sluicegate score {} SOURCE"),
    "predictor": ModelKind(PredictorMonitor(), predictor_sections, "sluicegate score {} SOURCE"),
    "recommender": ModelKind(RecommenderMonitor(), recommender_sections, "sluicegate recommend {} --user USER"),
}
