"""Hold a candidate against the baseline, the live model and the anchor."""

from dataclasses import dataclass, replace

import numpy as np

from ..errors import InputError, figure
from ..frozen import Frozen
from ..tables.keys import is_among
from .promotion import FEW_OF_A_CLASS, FEW_UNITS, Baseline, Comparison, Rival, Verdict, compare, decide, pooled
from .recipe import Assessment, Fitted, Recipe
from .splits import TEST, Acquaintance, Parts

SMALL_TABLE = 2000
# A live model that flags this share of the rows sees another world than the one that it learned.
FLOOD = 0.25


@dataclass(frozen=True)
class Contender:
    """A stored version: its tested fit, the keys that it learned from, and its lead measure in its own test."""

    version: int
    model: Frozen
    learned: np.ndarray
    own_score: tuple[str, float] | None
    # Whether that test had labelled positives.
    had_labels: bool = False
    acquaintance: Acquaintance | None = None


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    assessment: Assessment
    baseline: Baseline
    rivals: tuple[Rival, ...]


def judge(
    recipe: Recipe, parts: Parts, fitted: Fitted, live: Contender | None, anchor: Contender | None, by_hand: str
) -> Judgement:
    assessment = recipe.assess(fitted.tested, parts)
    baseline = Baseline(recipe.baseline_label, _against_baseline(recipe, parts, assessment), recipe.must_beat_baseline)
    live_rival = live and _rival(recipe, parts, fitted, live, f"live version {live.version}")
    has_own_anchor = anchor and live and anchor.version != live.version
    anchor_rival = (
        _rival(recipe, parts, fitted, anchor, f"anchor version {anchor.version}") if anchor and has_own_anchor else None
    )
    if live and live_rival and not live_rival.decay:
        live_rival = replace(live_rival, decay=_decay(live, live_rival, assessment))
    verdict = decide(
        baseline, live_rival, anchor_rival, by_hand=by_hand, fault=assessment.fault, cautions=assessment.cautions
    )
    return Judgement(verdict, assessment, baseline, tuple(rival for rival in (live_rival, anchor_rival) if rival))


def _against_baseline(recipe: Recipe, parts: Parts, first: Assessment) -> Comparison | None:
    """Under 2,000 rows, the whole chain is run again on the other folds, so that nothing leaks between them.

    A lead of twice the noise on the first fold is one that the others would not overturn, unless few groups show it.
    """
    assessments = [first]
    lead = compare(first.scores.measures[0], first.baseline) if first.scores and first.baseline else None
    is_clear = lead and first.scores and first.scores.count >= FEW_UNITS and lead.gain > 2 * lead.noise
    has_few_units = not first.scores or first.scores.measures[0].n_units < FEW_OF_A_CLASS
    needs_folds = not first.is_constant and (has_few_units or (len(parts.frame) < SMALL_TABLE and not is_clear))
    for fold in range(1, recipe.folds if needs_folds else 1):
        try:
            other = recipe.clean(recipe.split(parts.frame, fold))
            assessments.append(recipe.assess(recipe.fit(other, recipe.select(other)).tested, other))
        except InputError:
            continue  # too few rows fell on one side of this fold
    folds = [compare(each.scores.measures[0], each.baseline) for each in assessments if each.scores and each.baseline]
    return pooled(folds, has_few_units) if folds else None


def _rival(recipe: Recipe, parts: Parts, fitted: Fitted, other: Contender, label: str) -> Rival:
    rows = parts.part == TEST
    rows[rows] = ~is_among(parts.keys[rows], other.learned) & ~is_among(parts.keys[rows], fitted.learned)
    if other.acquaintance:
        rows[rows] = ~other.acquaintance.knows(parts.frame[rows])
    try:
        theirs = recipe.score(other.model, parts, rows)
    except InputError as error:
        return Rival(label, obstacle=f"{label} cannot score these rows ({str(error).rstrip('.')})")
    ours = recipe.score(fitted.tested, parts, rows)
    if not ours or not theirs:
        return Rival(label, obstacle=f"no test rows are left that allow a comparison with {label}")
    if ours.alarm_rate is not None:
        rates = f"alarm rate {ours.alarm_rate:.2%} against {theirs.alarm_rate:.2%} for {label}"
        if ours.is_quiet and other.had_labels:
            obstacle = f"there is no labelled anomaly to compare it on, and {label} learned from some ({rates})"
            return Rival(label, obstacle=obstacle)
        flooded = (theirs.alarm_rate or 0) > max(FLOOD, 10 * ours.alarm_rate)
        decay = f"{label} flags so many of these rows: either the world or the data changed" if flooded else ""
        return Rival(label, obstacle=f"not compared: no labels ({rates})", excused=True, decay=decay)
    by_name = {measure.name: measure for measure in theirs.measures}
    comparisons = tuple(compare(measure, by_name[measure.name]) for measure in ours.measures if measure.name in by_name)
    return replace(Rival(label, comparisons, ours.count, ours.unit), smallest_class=ours.smallest_class)


def _decay(live: Contender, rival: Rival, assessment: Assessment) -> str:
    name, then = live.own_score or ("", 0.0)
    if not (rival.comparisons and assessment.scores) or name != rival.comparisons[0].name:
        return ""
    lead, now = assessment.scores.measures[0], rival.comparisons[0].other
    loss = (then - now) if lead.higher_is_better else (now - then)
    if loss <= max(0.2 * abs(then), 4 * float(np.nanstd(lead.resampled()))):
        return ""
    return (
        f"{rival.label} has {name} {figure(now)} on these rows and had {figure(then)} in its own test: "
        "either the world or the labels changed"
    )
