"""Compare a candidate with the baseline, the live model and the anchor."""

from dataclasses import dataclass, replace

import numpy as np

from ..errors import InputError, counted
from ..metrics.comparison import FEW_OF_A_CLASS, FEW_UNITS, compare, pooled, quality_fell
from ..splitting import TEST, Split
from ..tables.keys import is_among
from .fitted_model import FittedModel
from .promotion import Baseline, Verdict, VersionComparison, decide
from .recipes.base import AnyRecipe, Assessment, Fitted, Review
from .stored_version import StoredVersion, UnreadableVersion, fallen

SMALL_TABLE = 2000
MANUAL = "the option approval is manual"


@dataclass(frozen=True)
class Evaluation:
    verdict: Verdict
    assessment: Assessment
    baseline: Baseline
    versions: tuple[VersionComparison, ...]
    review: Review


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
    assessment = replace(assessment, metrics=assessment.metrics | fitted.metrics)
    baseline = _against_baseline(recipe, parts, assessment)
    with_live = with_anchor = None
    if live:
        with_live = _against_version(recipe, parts, fitted, live, f"live version {live.version}")
    if live and anchor and anchor.version != live.version:
        with_anchor = _against_version(recipe, parts, fitted, anchor, f"anchor version {anchor.version}")
    stored = live if isinstance(live, StoredVersion) else None
    # One that cannot score these rows has nothing to say of them.
    review = recipe.review(parts, fitted, None if with_live and with_live.cannot_score else stored)
    doubts = [*review.doubts]
    if stored and with_live and not review.has_judged_quality:
        doubts += _lost_quality(stored, with_live, assessment, recipe)
    verdict = decide(
        baseline,
        with_live,
        with_anchor,
        by_hand=by_hand,
        fault=assessment.fault or review.fault,
        cautions=assessment.cautions,
        doubts=doubts + [MANUAL] * (recipe.config.approval == "manual"),
    )
    return Evaluation(verdict, assessment, baseline, tuple(filter(None, (with_live, with_anchor))), review)


def _lost_quality(
    live: StoredVersion, compared: VersionComparison, assessment: Assessment, recipe: AnyRecipe
) -> list[str]:
    """A doubt if the live model's quality fell, unless the world moved.

    Then learning from it wins back what was lost, and the live model is still of some use. With wrong labels, a tie
    can hide a ruined model.
    """
    theirs, guess, share = compared.lead, assessment.baseline, recipe.quality_lost
    if not (theirs and live.claimed and assessment.scores and guess and quality_fell(live.claimed, theirs, share)):
        return []
    is_useless = recipe.must_beat_baseline and (theirs.value < guess.value) == theirs.higher_is_better
    is_won_back = compared.comparisons[0].better and not quality_fell(
        live.claimed, assessment.scores.measures[0], share
    )
    return [] if is_won_back and not is_useless else [fallen(live, theirs)]


def _against_baseline(recipe: AnyRecipe, parts: Split, first: Assessment) -> Baseline:
    """Compare the candidate with the baseline, over several folds if one is too little evidence.

    Under 2,000 rows, the whole chain is run again on the other folds, so that nothing leaks between them.

    A lead of twice the noise on the first fold is one that the others would not overturn, unless few groups show it.
    """
    assessments = [first]
    lead = (
        compare(first.signal or first.scores.measures[0], first.baseline) if first.scores and first.baseline else None
    )
    is_clear = lead and first.scores and first.scores.count >= FEW_UNITS and lead.gain > 2 * lead.noise
    has_few_units = not first.scores or first.scores.measures[0].n_units < FEW_OF_A_CLASS
    needs_folds = not first.is_constant and (has_few_units or (len(parts.frame) < SMALL_TABLE and not is_clear))
    for fold in range(1, recipe.n_folds if needs_folds else 1):
        try:
            other = recipe.clean(recipe.split(parts.frame, fold))
            assessments.append(recipe.assess(recipe.fit(other, recipe.select(other)).tested, other))
        except InputError:
            continue  # too few rows fell on one side of this fold
    folds = [
        compare(each.signal or each.scores.measures[0], each.baseline)
        for each in assessments
        if each.scores and each.baseline
    ]
    count, unit = (
        sum(each.scores.count for each in assessments if each.scores),
        first.scores.unit if first.scores else "row",
    )
    rows = counted(count, f"test {unit}") + f" in {len(folds)} folds" * (len(folds) > 1)
    return Baseline(
        first.baseline_name, pooled(folds, has_few_units) if folds else None, recipe.must_beat_baseline, rows
    )


def _against_version(
    recipe: AnyRecipe, parts: Split, fitted: Fitted[FittedModel], other: StoredVersion | UnreadableVersion, label: str
) -> VersionComparison:
    """Compare the candidate with an earlier version, on the test rows that neither learned from.

    Where the version can be fitted again to the candidate's rows, the candidate must match that too.
    """
    if isinstance(other, UnreadableVersion):
        return VersionComparison(label, obstacle=f"{label} cannot be loaded, as {other.reason}")
    rows = parts.part == TEST
    rows[rows] = ~is_among(parts.keys[rows], other.learned) & ~is_among(parts.keys[rows], fitted.learned)
    if other.learned_rows:
        rows[rows] = ~other.learned_rows.contains(parts.frame[rows])
    as_it_is = _on_rows(recipe, parts, fitted, other, rows, label)
    if as_it_is.cannot_score or as_it_is.loses or (model := recipe.refitted(other, parts)) is None:
        return as_it_is
    label += ", fitted to the same rows"
    equal = _on_rows(recipe, parts, fitted, replace(other, model=model), parts.part == TEST, label)
    # On few users, two tunings of one recipe differ by chance, and that must not keep a stale model live.
    return as_it_is if equal.thin and not equal.loses and not as_it_is.obstacle else equal


def _on_rows(
    recipe: AnyRecipe, parts: Split, fitted: Fitted[FittedModel], other: StoredVersion, rows: np.ndarray, label: str
) -> VersionComparison:
    try:
        theirs = recipe.score(other.model, parts, rows)
    except InputError as error:
        return VersionComparison(
            label, obstacle=f"{label} cannot score these rows ({str(error).rstrip('.')})", cannot_score=True
        )
    ours = recipe.score(fitted.tested, parts, rows)
    if not ours or not theirs:
        return VersionComparison(label, obstacle=f"no test rows are left that allow a comparison with {label}")
    if ours.lacks_anomalies and other.had_labels:
        return VersionComparison(
            label, obstacle=f"there is no labelled anomaly to compare it on, and {label} learned from some"
        )
    by_name = {measure.name: measure for measure in theirs.measures}
    comparisons = tuple(compare(measure, by_name[measure.name]) for measure in ours.measures if measure.name in by_name)
    return VersionComparison(label, comparisons, ours.count, ours.unit, ours.smallest_class, lead=theirs.measures[0])
