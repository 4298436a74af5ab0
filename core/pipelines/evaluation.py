"""Compare a candidate with the baseline, the live model and the anchor."""

from dataclasses import dataclass

import numpy as np

from ..errors import InputError, figure
from ..metrics.comparison import FEW_OF_A_CLASS, FEW_UNITS, ClaimedScore, Comparison, compare, pooled, quality_fell
from ..splitting import TEST, Split
from ..tables.keys import is_among
from .fitted_model import FittedModel
from .learned_rows import LearnedRows
from .promotion import Baseline, Verdict, VersionComparison, decide
from .recipes.base import AnyRecipe, Assessment, Fitted

SMALL_TABLE = 2000
# A live model that flags this share of the rows sees a different distribution from the one that it learned.
EXCESSIVE_ALARM_RATE = 0.25


@dataclass(frozen=True)
class StoredVersion:
    """An earlier version: its tested fit, the keys that it learned from, and its score in its own test."""

    version: int
    model: FittedModel
    learned: np.ndarray
    claimed: ClaimedScore | None
    # Whether that test had labelled positives.
    had_labels: bool = False
    learned_rows: LearnedRows | None = None


@dataclass(frozen=True)
class UnreadableVersion:
    """An earlier version that this release cannot load, although it is whole."""

    version: int
    reason: str


@dataclass(frozen=True)
class Evaluation:
    verdict: Verdict
    assessment: Assessment
    baseline: Baseline
    versions: tuple[VersionComparison, ...]


def evaluate_candidate(
    recipe: AnyRecipe,
    parts: Split,
    fitted: Fitted[FittedModel],
    live: StoredVersion | UnreadableVersion | None,
    anchor: StoredVersion | UnreadableVersion | None,
    by_hand: str,
) -> Evaluation:
    """Compare the candidate with the baseline and earlier versions, and decide whether it goes live.

    `by_hand` is the command that overrules the verdict.
    """
    assessment = recipe.assess(fitted.tested, parts)
    baseline = Baseline(
        assessment.baseline_name, _against_baseline(recipe, parts, assessment), recipe.must_beat_baseline
    )
    with_live = with_anchor = None
    if live:
        with_live = _against_version(recipe, parts, fitted, live, f"live version {live.version}")
    if live and anchor and anchor.version != live.version:
        with_anchor = _against_version(recipe, parts, fitted, anchor, f"anchor version {anchor.version}")
    verdict = decide(
        baseline, with_live, with_anchor, by_hand=by_hand, fault=assessment.fault, cautions=assessment.cautions
    )
    return Evaluation(verdict, assessment, baseline, tuple(filter(None, (with_live, with_anchor))))


def _against_baseline(recipe: AnyRecipe, parts: Split, first: Assessment) -> Comparison | None:
    """Compare the candidate with the baseline, over several folds if one is too little evidence.

    Under 2,000 rows, the whole chain is run again on the other folds, so that nothing leaks between them.

    A lead of twice the noise on the first fold is one that the others would not overturn, unless few groups show it.
    """
    assessments = [first]
    lead = compare(first.scores.measures[0], first.baseline) if first.scores and first.baseline else None
    is_clear = lead and first.scores and first.scores.count >= FEW_UNITS and lead.gain > 2 * lead.noise
    has_few_units = not first.scores or first.scores.measures[0].n_units < FEW_OF_A_CLASS
    needs_folds = not first.is_constant and (has_few_units or (len(parts.frame) < SMALL_TABLE and not is_clear))
    for fold in range(1, recipe.n_folds if needs_folds else 1):
        try:
            other = recipe.clean(recipe.split(parts.frame, fold))
            assessments.append(recipe.assess(recipe.fit(other, recipe.select(other)).tested, other))
        except InputError:
            continue  # too few rows fell on one side of this fold
    folds = [compare(each.scores.measures[0], each.baseline) for each in assessments if each.scores and each.baseline]
    return pooled(folds, has_few_units) if folds else None


def _against_version(
    recipe: AnyRecipe, parts: Split, fitted: Fitted[FittedModel], other: StoredVersion | UnreadableVersion, label: str
) -> VersionComparison:
    """Compare the candidate with an earlier version, on the test rows that neither learned from."""
    if isinstance(other, UnreadableVersion):
        return VersionComparison(label, obstacle=f"{label} cannot be loaded, as {other.reason}")
    rows = parts.part == TEST
    rows[rows] = ~is_among(parts.keys[rows], other.learned) & ~is_among(parts.keys[rows], fitted.learned)
    if other.learned_rows:
        rows[rows] = ~other.learned_rows.contains(parts.frame[rows])
    try:
        theirs = recipe.score(other.model, parts, rows)
    except InputError as error:
        return VersionComparison(label, obstacle=f"{label} cannot score these rows ({str(error).rstrip('.')})")
    ours = recipe.score(fitted.tested, parts, rows)
    if not ours or not theirs:
        return VersionComparison(label, obstacle=f"no test rows are left that allow a comparison with {label}")
    if ours.alarm_rate is not None:
        rates = f"alarm rate {ours.alarm_rate:.2%} against {theirs.alarm_rate:.2%} for {label}"
        if ours.lacks_anomalies and other.had_labels:
            obstacle = f"there is no labelled anomaly to compare it on, and {label} learned from some ({rates})"
            return VersionComparison(label, obstacle=obstacle)
        is_excessive = (theirs.alarm_rate or 0) > max(EXCESSIVE_ALARM_RATE, 10 * ours.alarm_rate)
        decay = f"{label} flags so many of these rows: either the world or the data changed" if is_excessive else ""
        return VersionComparison(label, obstacle=f"not compared: no labels ({rates})", excused=True, decay=decay)
    by_name = {measure.name: measure for measure in theirs.measures}
    comparisons = tuple(compare(measure, by_name[measure.name]) for measure in ours.measures if measure.name in by_name)
    decay, lead = "", theirs.measures[0]
    if other.claimed and quality_fell(other.claimed, lead):
        decay = (
            f"{label} has {lead.name} {figure(lead.value)} on these rows and had {figure(other.claimed.value)} in its "
            "own test: either the world or the labels changed"
        )
    return VersionComparison(label, comparisons, ours.count, ours.unit, ours.smallest_class, decay=decay)
