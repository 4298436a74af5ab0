"""Whether a candidate goes live, and why, in one sentence."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..errors import counted
from ..metrics.comparison import FEW_OF_A_CLASS, FEW_UNITS, Comparison
from ..metrics.measures import Measure


@dataclass(frozen=True)
class Baseline:
    """The candidate's comparison with a trivial model. Most kinds must beat it; a recommender need only match it."""

    label: str
    comparison: Comparison | None
    must_beat: bool = True
    # Those that the comparison is on, in words.
    rows: str = "the test rows"


@dataclass(frozen=True)
class VersionComparison:
    """The candidate's comparison with an earlier version, on the rows that neither learned from.

    The first of `comparisons` is on the primary metric.
    """

    label: str
    comparisons: tuple[Comparison, ...] = ()
    count: int = 0
    unit: str = "row"
    smallest_class: int | None = None
    # Why there is no comparison, and whether that is because it cannot score these rows.
    obstacle: str = ""
    cannot_score: bool = False
    # Its own score on those rows.
    lead: Measure | None = None

    @property
    def rows(self) -> str:
        return f"{counted(self.count, f'test {self.unit}')} that neither learned from"

    @property
    def loses(self) -> bool:
        """Whether the candidate is measurably worse on any measure."""
        return any(comparison.worse for comparison in self.comparisons)

    @property
    def thin(self) -> bool:
        """Whether there are too few test units, or too few of one class, to trust the comparison."""
        return self.count < FEW_UNITS or (self.smallest_class is not None and self.smallest_class < FEW_OF_A_CLASS)


@dataclass(frozen=True)
class Verdict:
    promoted: bool
    sentence: str
    becomes_anchor: bool = False
    # It passed its tests, and a person must approve it.
    waits: bool = False


def decide(
    baseline: Baseline,
    live: VersionComparison | None,
    anchor: VersionComparison | None,
    *,
    by_hand: str,
    fault: str = "",
    cautions: Sequence[str] = (),
    doubts: Sequence[str] = (),
) -> Verdict:
    """Apply the promotion rules to the comparisons.

    `anchor` is None when it is the live version. `fault` rejects outright. `by_hand` is the command to overrule.
    With any `doubts`, a candidate that would go live waits for a person.
    """

    def verdict(promoted: bool, *clauses: str, becomes_anchor: bool = False) -> Verdict:
        if promoted and doubts:
            text = "; ".join([*doubts, f"in its test {clauses[0]}", *clauses[1:], *cautions, overrule])
            return Verdict(False, f"Waits for approval: {text}.", waits=True)
        text = "; ".join([*clauses, *cautions, *doubts])
        return Verdict(promoted, f"{'Promoted' if promoted else 'Not promoted'}: {text}.", becomes_anchor)

    overrule = f"`{by_hand}` makes it live"
    with_baseline = baseline.comparison
    against_baseline = f"{baseline.label} ({with_baseline}, on {baseline.rows})"
    if fault:
        return verdict(False, fault)
    if with_baseline is None:
        return verdict(False, "there are too few held-out rows to test it", overrule)
    if with_baseline.worse or (baseline.must_beat and not with_baseline.better):
        return verdict(
            False,
            f"it is {'no better' if baseline.must_beat else 'worse'} than {against_baseline}",
        )
    passes = f"it {'beats' if with_baseline.better else 'matches'} {against_baseline}"
    if live is None:
        return verdict(True, f"{passes}, and no model was live", becomes_anchor=True)
    if live.obstacle:
        return verdict(False, f"{passes}, but {live.obstacle}", overrule)
    for other in (live, anchor) if anchor and not anchor.obstacle else (live,):
        evidence = f"on {other.rows}"
        for comparison in other.comparisons:
            if comparison.worse:
                doubt = ("the evidence is thin", overrule) * other.thin
                return verdict(False, f"it is worse than {other.label} ({comparison}, {evidence})", *doubt)
        if other is live and other.thin and other.comparisons[0].gain < -1e-9:
            lead = other.comparisons[0]
            return verdict(
                False,
                f"the evidence is thin, so it must at least equal {other.label}, and does not ({lead}, {evidence})",
                overrule,
            )
    lead = live.comparisons[0]
    clause = f"it {'beats' if lead.better else 'is as good as'} {live.label} ({lead}, on {live.rows})"
    top = anchor or live
    replaces = not top.comparisons or top.comparisons[0].better
    return verdict(True, clause + (", though the evidence is thin" if live.thin else ""), becomes_anchor=replaces)
