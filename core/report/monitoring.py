"""A live model on a new batch."""

from typing import Any

from ..evaluate.monitoring import Checkup, Reference
from ..validation.profile import Profile
from .blocks import Grid, Section
from .canvas import score_histogram
from .gate import comparisons


def checkup_section(checkup: Checkup, reference: Reference, batch: Profile | None, model: Any) -> Section:
    name = next(name for name in checkup.scores.columns[::-1] if checkup.scores[name].dtype.kind == "f")
    threshold = model.threshold if name == "anomaly_score" else None
    pictures = [score_histogram(checkup.scores[name].to_numpy(), threshold, name, "The batch's scores", key=True)]
    drifted = dict.fromkeys(checkup.drift, "drift")
    pictures += comparisons(drifted, batch.columns if batch else {}, reference.profile.columns, "training rows")
    grids = [Grid(["Column", "Drift, from 0 to 1"], list(checkup.drift.items()), "Drift since the model learned")]
    return Section("The live model", (), pictures, grids if checkup.drift else [])
