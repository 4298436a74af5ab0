"""Catch two columns that changed places: each left its own past and landed on the other's."""

from collections.abc import Iterator

import numpy as np

from ..errors import quoted
from ..tables.column_types import CATEGORICAL
from ..tables.keys import hash_column
from .case import Case
from .distributions import change_of, distance
from .findings import Finding
from .profile import ColumnProfile, Profile

# A column has left its past when it moved this many times its own usual step, and this many times the step of
# the typical column. It has landed when it is this much nearer to the other's past than to its own.
OWN_STEPS, TYPICAL_STEPS, NEARER = 2.0, 3.0, 0.35
LEAST_STEP, LOCKSTEPS = 0.1, 6.0
# One column is above another if it is so in this share of at least this many rows.
ABOVE, LEAST_ROWS = 0.8, 25
# The share of their movement, in value or in rank, that may remain once they are changed back.
LEFT_BY_VALUE, LEFT_BY_RANK = 0.6, 0.25


def check_swaps(case: Case) -> Iterator[Finding]:
    pasts = {
        name: past
        for name, now in case.profile.columns.items()
        if now.count >= 5 and (past := case.history.with_values(name)) and not _counts_on(now, past[-1])
    }
    numbers = [name for name in pasts if case.batch.columns[name].kind == "number" and pasts[name][-1].quantiles]
    categories = [name for name in pasts if case.batch.columns[name].kind in CATEGORICAL and pasts[name][-1].shares]
    labels = sorted({label for name in categories for label in pasts[name][-1].shares})
    for names, places in ((numbers, None), (categories, labels)):
        for one, other in sorted(_swapped(case, names, pasts, places)) if len(names) > 1 else ():
            first, second = names[one], names[other]
            message = (
                f"Columns {quoted(first)} and {quoted(second)} look swapped: each has the values that the other had. "
                f"For the first, {change_of(case.profile.columns[first], pasts[first][-1])}."
            )
            ours, theirs = (hash_column(case.frame[name]) for name in (first, second))
            yield Finding("block", "swap", message, (first, second), np.flatnonzero(ours != theirs))


def _movement(
    nows: list[ColumnProfile], pasts: list[list[ColumnProfile]], labels: list[str] | None
) -> tuple[np.ndarray, np.ndarray, list[np.ndarray]]:
    """Where each column is, where it was, and its earlier steps."""
    now = np.array([_place(profile, labels) for profile in nows])
    then = np.array([_place(past[-1], labels) for past in pasts])
    steps = [np.diff([_place(profile, labels) for profile in past], axis=0) for past in pasts]
    if labels is None and len(nows) >= 5:
        # What the whole table did is no column's own move: in spring, every bicycle counter rises.
        now -= np.median(now - then, axis=0)
        if len({len(step) for step in steps}) == 1:
            steps = list(steps - np.median(steps, axis=0))
    return now, then, steps


def _swapped(
    case: Case, names: list[str], history: dict[str, list[ColumnProfile]], labels: list[str] | None
) -> set[tuple[int, int]]:
    """Pairs of positions among `names`, which are all numbers, or all categories with these `labels`."""
    nows, pasts = [case.profile.columns[name] for name in names], [history[name] for name in names]
    now, then, steps = _movement(nows, pasts, labels)
    own = np.abs(now - then).mean(axis=1)
    usual = np.array([np.quantile(np.abs(step).mean(axis=1), 0.75) if len(step) else 0.0 for step in steps])
    typical = np.quantile(own, 0.5) * np.log10(max(10, len(names))) ** 2 if len(names) >= 5 else 0.0
    chances = np.array([distance(profile, past[-1])[1] for profile, past in zip(nows, pasts)])
    left = own > np.maximum(OWN_STEPS * usual, max(TYPICAL_STEPS * typical, LEAST_STEP if labels is None else 0))
    left &= (chances < 1e-3) | (own > 2 * TYPICAL_STEPS * (typical or np.inf))
    movers = np.flatnonzero(own > LEAST_STEP / 2 if labels is None else left)
    landed = np.array([np.abs(then[movers] - now[index]).mean(axis=1) < NEARER * own[index] for index in movers])
    pairs = _changed_order(case, names, now, then) if labels is None else set()
    for first, second in zip(*np.nonzero(np.triu(landed & landed.T))) if len(movers) else ():
        one, other = movers[first], movers[second]
        jump = float(np.mean(now[one] - then[one] - now[other] + then[other]))
        if (left[one] and left[other]) or _breaks_lockstep(jump, steps[one], steps[other], len(names)):
            pairs.add((int(one), int(other)))
    return pairs


def _changed_order(case: Case, names: list[str], now: np.ndarray, then: np.ndarray) -> set[tuple[int, int]]:
    """Pairs of which one was above the other, row by row, in every recent batch, and is now below it.

    Rows are paired, so this sees through a season or a skew that moves both columns far more than the swap does.
    Two columns may also simply cross, so exchanging them must explain most of what they moved.
    """
    flipped = _above(case.profile, names).T
    for past in case.history.recent:
        if not flipped.any():
            break
        flipped = flipped & _above(past, names)
    pairs = set()
    for one, other in zip(*np.nonzero(np.triu(flipped | flipped.T))):
        pair = [one, other]
        new, old = (
            np.array([np.mean([rank for rank in side.columns[names[index]].ranks if rank]) for index in pair])
            for side in (case.profile, case.history.recent[-1])
        )
        # Neighbours in rank change places in any crossing, so only for others do the ranks tell.
        by_rank = np.ptp(old) >= 2 and _left_over(new, old) < LEFT_BY_RANK
        if by_rank or _left_over(now[pair], then[pair]) < LEFT_BY_VALUE:
            pairs.add((one, other))
    return pairs


def _left_over(now: np.ndarray, then: np.ndarray) -> float:
    """The share of two columns' movement that remains if they are changed back."""
    return float(np.abs(now[::-1] - then).sum() / max(np.abs(now - then).sum(), 1e-9))


def _above(profile: Profile, names: list[str]) -> np.ndarray:
    """For each pair of columns, whether the first is above the second."""
    known = [profile.columns[name].ranks if name in profile.columns else [] for name in names]
    if not (rows := max(map(len, known))):
        return np.zeros((len(names), len(names)), bool)
    ranks = np.array([own or [0] * rows for own in known], np.int16)
    both = (ranks[:, None] > 0) & (ranks > 0)
    count = both.sum(axis=2)
    return (count >= LEAST_ROWS) & (((ranks[:, None] > ranks) & both).sum(axis=2) >= ABOVE * count)


def _counts_on(now: ColumnProfile, last: ColumnProfile) -> bool:
    """A running number always leaves its past, and may pass through another column's."""
    return now.rising and last.rising and (now.low or 0) > (last.high or 0)


def _breaks_lockstep(jump: float, steps: np.ndarray, other_steps: np.ndarray, n_columns: int) -> bool:
    """Two columns may move a lot and still keep their ratio. Then a far smaller jump in it gives a swap away."""
    if min(len(steps), len(other_steps)) < 3 or len(steps) != len(other_steps):
        return False
    usual = np.median(np.abs((steps - other_steps).mean(axis=1)))
    return abs(jump) > max(2 * LEAST_STEP, LOCKSTEPS * usual) * np.log10(max(10, n_columns)) ** 2


def _place(profile: ColumnProfile, labels: list[str] | None) -> np.ndarray:
    """A distribution as a point: its inner quantiles on a signed log scale, or its shares."""
    if labels is None:
        return np.arcsinh(np.array(profile.quantiles[5:-5]) * 1000)
    return np.array([profile.shares.get(label, 0.0) for label in labels])
