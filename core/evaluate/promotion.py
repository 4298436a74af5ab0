"""Whether a candidate goes live, and why, in one sentence."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..errors import counted, figure
from .measures import Measure

STANDARD_ERRORS = 2.5
LEAST_NOISE = 0.01
FEW_UNITS, FEW_OF_A_CLASS = 100, 10


@dataclass(frozen=True)
class Comparison:
    name: str
    candidate: float
    other: float
    # Positive when the candidate is better.
    gain: float
    standard_error: float

    @property
    def noise(self) -> float:
        return max(STANDARD_ERRORS * self.standard_error, LEAST_NOISE * abs(self.other))

    @property
    def better(self) -> bool:
        return self.gain > self.noise

    @property
    def worse(self) -> bool:
        return -self.gain > self.noise

    def __str__(self) -> str:
        return f"{self.name} {figure(self.candidate)} against {figure(self.other)}, noise {self.noise:.2g}"


def compare(candidate: Measure, other: Measure) -> Comparison:
    differences = candidate.resampled() - other.resampled()
    error = float(np.nanstd(differences)) if np.isfinite(differences).any() else 0.0
    ours, theirs = candidate.value, other.value
    return Comparison(candidate.name, ours, theirs, (ours - theirs) * (1 if candidate.higher_is_better else -1), error)


def pooled(folds: Sequence[Comparison], have_few_units: bool = False) -> Comparison:
    """The mean over folds whose test rows do not overlap. A bootstrap of a few units misses how far folds differ."""
    candidate, other, gain = (float(mean) for mean in np.mean([(c.candidate, c.other, c.gain) for c in folds], axis=0))
    error = float(np.sqrt(sum(fold.standard_error**2 for fold in folds)) / len(folds))
    if have_few_units and len(folds) > 1:
        error = max(error, float(np.std([fold.gain for fold in folds], ddof=1) / np.sqrt(len(folds))))
    return Comparison(folds[0].name, candidate, other, gain, error)


@dataclass(frozen=True)
class Baseline:
    """The candidate against knowing nothing. Most kinds must beat it; a recommender need only match it."""

    label: str
    comparison: Comparison | None
    must_beat: bool = True


@dataclass(frozen=True)
class Rival:
    """An earlier version on the rows that neither it nor the candidate learned from. The first measure leads."""

    label: str
    comparisons: tuple[Comparison, ...] = ()
    count: int = 0
    unit: str = "row"
    smallest_class: int | None = None
    # Why there is no comparison, and whether the candidate may go live without one.
    obstacle: str = ""
    excused: bool = False
    # How it fares far worse on today's rows than it did, which a person should look into.
    decay: str = ""

    @property
    def thin(self) -> bool:
        return self.count < FEW_UNITS or (self.smallest_class is not None and self.smallest_class < FEW_OF_A_CLASS)


@dataclass(frozen=True)
class Verdict:
    promoted: bool
    sentence: str
    becomes_anchor: bool = False
    needs_a_look: bool = False


def decide(
    baseline: Baseline,
    live: Rival | None,
    anchor: Rival | None,
    *,
    by_hand: str,
    fault: str = "",
    cautions: Sequence[str] = (),
) -> Verdict:
    """`anchor` is None when it is the live version. `fault` rejects outright. `by_hand` is the command to overrule."""

    def verdict(promoted: bool, *clauses: str, becomes_anchor: bool = False) -> Verdict:
        decay = [f"look into why {live.decay}"] if live and live.decay else []
        text = "; ".join([*clauses, *cautions, *decay])
        return Verdict(promoted, f"{'Promoted' if promoted else 'Not promoted'}: {text}.", becomes_anchor, bool(decay))

    overrule = f"`{by_hand}` makes it live"
    floor = baseline.comparison
    if fault:
        return verdict(False, fault)
    if floor is None:
        return verdict(False, "there are too few held-out rows to test it", overrule)
    if floor.worse or (baseline.must_beat and not floor.better):
        return verdict(
            False,
            f"it is {'no better' if baseline.must_beat else 'worse'} than {baseline.label} ({floor})",
        )
    passes = f"it {'beats' if floor.better else 'matches'} {baseline.label} ({floor})"
    if live is None:
        return verdict(True, f"{passes}, and no model was live", becomes_anchor=True)
    if live.obstacle:
        return (
            verdict(True, passes, live.obstacle)
            if live.excused
            else verdict(False, f"{passes}, but {live.obstacle}", overrule)
        )
    for rival in (live, anchor) if anchor and not anchor.obstacle else (live,):
        evidence = f"on {counted(rival.count, rival.unit)}"
        for comparison in rival.comparisons:
            if comparison.worse:
                doubt = ("the evidence is thin", overrule) * rival.thin
                return verdict(False, f"it is worse than {rival.label} ({comparison}, {evidence})", *doubt)
        if rival is live and rival.thin and rival.comparisons[0].gain < -1e-9:
            lead = rival.comparisons[0]
            return verdict(
                False,
                f"the evidence is thin, so it must at least equal {rival.label}, and does not ({lead}, {evidence})",
                overrule,
            )
    lead = live.comparisons[0]
    if live.decay and not lead.better:
        # Had the world moved, learning from it would have helped. With wrong labels, a tie hides a ruined model.
        return verdict(False, f"the labels are in doubt, so it must beat {live.label}, and does not ({lead})", overrule)
    clause = (
        f"it {'beats' if lead.better else 'is as good as'} {live.label} ({lead}, on {counted(live.count, live.unit)})"
    )
    top = anchor or live
    replaces = bool(top.obstacle) and not top.excused if not top.comparisons else top.comparisons[0].better
    return verdict(True, clause + (", though the evidence is thin" if live.thin else ""), becomes_anchor=replaces)
