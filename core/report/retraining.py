"""The evidence of a retraining run, for whichever kind of model."""

import numpy as np

from ..anomaly.recipe import AnomalyRecipe
from ..evaluate.judging import Judgement
from ..evaluate.recipe import Fitted, Recipe, Selection
from ..evaluate.splits import TEST, Parts
from ..predict.diagnosis import Diagnosis
from ..recommend.recipe import RecommenderRecipe
from ..tables.labels import to_flags
from .anomaly import anomaly_section
from .blocks import Grid, Section
from .outliers import outlier_section
from .predictor import diagnosis_section, error_section
from .recommender import recommender_section
from .selection import selection_section


def retraining_sections(
    recipe: Recipe,
    parts: Parts,
    selection: Selection,
    fitted: Fitted,
    judgement: Judgement,
    diagnosis: Diagnosis | None,
    lines: np.ndarray,
) -> list[Section]:
    """`lines` are the source's row numbers, by position."""
    sections, evidence, test = [_comparisons(judgement)], judgement.assessment.evidence, parts.part == TEST
    if isinstance(recipe, RecommenderRecipe):
        sections += (
            [recommender_section(fitted.final, evidence["model"], evidence["baseline"])] if evidence["model"] else []
        )
        return [*sections, selection_section(selection)]
    if isinstance(recipe, AnomalyRecipe) and test.any():
        rows = parts.frame[test]
        truth = to_flags(rows[recipe.label]) == 1 if recipe.label else None
        sections.append(anomaly_section(fitted.tested, rows, truth, lines[rows.index]))
    sections += [diagnosis_section(diagnosis)] if diagnosis else []
    sections += (
        [error_section(fitted.tested, evidence["truth"], evidence["estimates"])] if "estimates" in evidence else []
    )
    sections.append(selection_section(selection))
    return sections + ([outlier_section(parts.frame, parts.removed)] if parts.removed else [])


def _comparisons(judgement: Judgement) -> Section:
    against = [(judgement.baseline.label, judgement.baseline.comparison)]
    against += [(rival.label, comparison) for rival in judgement.rivals for comparison in rival.comparisons]
    rows = [
        (label, c.name, c.candidate, c.other, c.noise, "better" if c.better else "worse" if c.worse else "within noise")
        for label, c in against
        if c
    ]
    obstacles = [f"{rival.obstacle[0].upper()}{rival.obstacle[1:]}." for rival in judgement.rivals if rival.obstacle]
    header = ["Against", "Measure", "Candidate", "Theirs", "Noise", "The candidate is"]
    return Section("Promotion", obstacles, (), [Grid(header, rows)] if rows else [])
