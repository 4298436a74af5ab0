"""What it means that a row is absent: how a source changes from run to run, and whether it has lost history."""

from dataclasses import dataclass, field

import numpy as np

from ..parameters import SourceIs
from ..tables.keys import is_among, mix, number_repeats

# A source carries on from the last one if it shares this much of the smaller. Batches seldom do, so they need more.
SHARED, SHARED_BY_BATCHES = 0.4, 0.9
# A loss is usual up to this many times the largest recent one, and at any rate up to FEW_ROWS.
MARGIN, FEW_ROWS = 2, 2
# In a growing source, half a batch is an unusual loss, if it has this many rows.
LEAST_BATCH = 20


@dataclass(frozen=True)
class Absence:
    """`lost` are the ids of the published rows that left with no successor, and `allowed` how many may."""

    source_is: SourceIs | None = None
    lost: np.ndarray = field(default_factory=lambda: np.empty(0, np.uint64))
    allowed: float = np.inf
    # What the source would be, if the loss were accepted.
    if_accepted: SourceIs | None = None

    @property
    def is_unusual(self) -> bool:
        return len(self.lost) > self.allowed


def carries_on(source_is: SourceIs | None, known: np.ndarray, before: int, hashes: np.ndarray) -> bool:
    """Whether the source is the last one with changes, and no fresh table. `known` masks its rows that were there."""
    if source_is not in (None, "batches"):
        return True
    needed = SHARED_BY_BATCHES * before if source_is else SHARED * min(before, len(known))
    return bool(known.any()) and known.sum() >= needed and not meet_by_chance(hashes, known)


def meet_by_chance(hashes: np.ndarray, known: np.ndarray) -> bool:
    """With few distinct rows, any two batches share most of theirs. A grown one has its old rows in one run."""
    sample = hashes[:20_000]
    if len(set(sample.tolist())) > len(sample) / 2:
        return False
    return not (known[: known.sum()].all() or known[::-1][: known.sum()].all())


def edited_in_place(
    known: np.ndarray, survives: np.ndarray, dates: np.ndarray, earlier_dates: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """With no key, a row that stands where another of its date went is its new version. Returns both positions."""
    sides = [np.flatnonzero(~mask) for mask in (known, survives)]
    dated = [dates[sides[0]], earlier_dates[sides[1]]]
    gaps = [mix((side - np.arange(len(side))).astype(np.uint64)) for side in sides]
    new, gone = (number_repeats(gap + own * all(map(np.any, dated))) for gap, own in zip(gaps, dated))
    return sides[0][is_among(new, gone)], sides[1][is_among(gone, new)]


@dataclass(frozen=True)
class Turnover:
    """The rows that were published before, and those that `arrived`, were `revised` and were `lost` since."""

    published: int
    arrived: int
    revised: int
    lost: np.ndarray
    # Those that arrived in the blocked runs between.
    held: int = 0
    # With no key, the ids of those that a new version took the place of.
    replaced: np.ndarray = field(default_factory=lambda: np.empty(0, np.uint64))


def judge_absence(
    source_is: SourceIs | None, turnover: Turnover, losses: tuple[int, ...], volumes: list[int], max_lost: float
) -> Absence:
    """`losses` and `volumes` are the rows that recent runs lost and gained."""
    lost, arrived, few = len(turnover.lost), turnover.arrived, max(FEW_ROWS, max_lost * turnover.published)
    in_a_window = MARGIN * max([arrived + turnover.held, *volumes, float(np.median(losses or 0))])
    if source_is is None and (arrived or lost or turnover.revised):
        is_edited = turnover.revised > 2 * arrived or not arrived
        source_is = "snapshot" if is_edited else "window" if lost > min(few, arrived / 2) else "growing"
    if source_is == "growing" and volumes:
        few = min(few, max(LEAST_BATCH, float(np.median(volumes)) / 2))
    allowed = max(few, in_a_window if source_is == "window" else MARGIN * max(losses, default=0))
    if lost == turnover.published and arrived and source_is != "window":
        return Absence(source_is, turnover.lost, few, "batches")
    return Absence(source_is, turnover.lost, allowed, "window" if arrived and lost <= in_a_window else None)
