"""The report section for monitoring: a live model's scores and drift on a new batch."""

from ..pipelines.monitors.base import MonitoringResult, TrainingProfile
from ..validation.profile import Profile
from .blocks import DataTable, Section
from .gate import comparisons
from .plots import score_histogram


def monitoring_section(monitoring: MonitoringResult, reference: TrainingProfile, batch: Profile | None) -> Section:
    name = next(name for name in monitoring.scores.columns[::-1] if monitoring.scores[name].dtype.kind == "f")
    pictures = [
        score_histogram(monitoring.scores[name].to_numpy(), monitoring.threshold, name, "The batch's scores", key=True)
    ]
    drifted = dict.fromkeys(monitoring.drift, "drift")
    pictures += comparisons(drifted, batch.columns if batch else {}, reference.profile.columns, "training rows")
    tables = [
        DataTable(["Column", "Drift, from 0 to 1"], list(monitoring.drift.items()), "Drift since the model learned")
    ]
    return Section("The live model", (), pictures, tables if monitoring.drift else [])
