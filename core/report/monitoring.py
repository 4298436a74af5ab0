"""The report section for monitoring: a live model's scores and drift on a new batch."""

from ..pipelines.monitors.base import MonitoringResult, TrainingProfile
from ..validation.profile import Profile
from .blocks import DataTable, Section
from .gate import comparisons
from .plots import score_histogram
from .series import series_section


def monitoring_sections(
    monitoring: MonitoringResult, reference: TrainingProfile, batch: Profile | None
) -> list[Section]:
    found = monitoring.signals
    over_time = (
        [series_section(found.judged, found.episodes.records, "these rows")] if found.judged and found.episodes else []
    )
    name = next(name for name in found.scores.columns[::-1] if found.scores[name].dtype.kind == "f")
    pictures = [
        score_histogram(found.scores[name].to_numpy(), monitoring.threshold, name, "The batch's scores", key=True)
    ]
    drifted = dict.fromkeys(monitoring.drift, "drift")
    pictures += comparisons(drifted, batch.columns if batch else {}, reference.profile.columns, "training rows")
    tables = [
        DataTable(["Column", "Drift, from 0 to 1"], list(monitoring.drift.items()), "Drift since the model learned")
    ]
    return [*over_time, Section("The live model", (), pictures, tables if monitoring.drift else [])]
