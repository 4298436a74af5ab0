"""What the report of every retraining run has: its evidence, and the comparisons behind its verdict."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..pipelines.evaluation import Evaluation
from ..pipelines.recipes.base import AnyRecipe, Fitted, Selection
from ..predict.diagnosis import Diagnosis
from ..splitting import Split
from .blocks import DataTable, Section


@dataclass(frozen=True)
class RetrainingEvidence[R: AnyRecipe, Parts: Split]:
    """All that a retraining run produced, for its report."""

    recipe: R
    parts: Parts
    selection: Selection
    fitted: Fitted[Any]
    evaluation: Evaluation
    diagnosis: Diagnosis | None
    # The source's row numbers, by position.
    source_rows: np.ndarray


def promotion_section(evaluation: Evaluation) -> Section:
    """The table of the candidate against the baseline and earlier versions."""
    against = [(evaluation.baseline.label, evaluation.baseline.rows, evaluation.baseline.comparison)]
    against += [
        (version.label, version.rows, comparison)
        for version in evaluation.versions
        for comparison in version.comparisons
    ]
    rows = [
        (
            label,
            c.name,
            c.candidate,
            c.other,
            c.noise,
            "better" if c.better else "worse" if c.worse else "within noise",
            on,
        )
        for label, on, c in against
        if c
    ]
    obstacles = [
        f"{version.obstacle[0].upper()}{version.obstacle[1:]}." for version in evaluation.versions if version.obstacle
    ]
    header = ["Against", "Measure", "Candidate", "Theirs", "Noise", "The candidate is", "Measured on"]
    return Section("Promotion", obstacles, (), [DataTable(header, rows)] if rows else [])
