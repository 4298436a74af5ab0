"""Evidence in one column that a number is an error, and not merely rare."""

from collections.abc import Callable, Iterator

import numpy as np

from ..errors import figure
from ..numeric.sampling import sample_rows
from ..tables.missing import find_code, looks_like_code
from .fences import SAMPLE_VALUES

# A tail is judged by so many values, and at most this share, or so few, lie apart from it.
TAIL_SHARE, LEAST_TAIL, MOST_TAIL, MOST_APART, FEW = 0.1, 5, 50, 0.06, 5
# A gap must be so many times the tail's own scale, on a log scale. It must also be a factor of so much.
GAP, FAR_FACTOR, SLIP_FACTOR, FAR_DOWN = 5, 3, 2.5, 30
# Far values are a population if they are this share of the rows, and of many entities. So many times out, they
# are more likely in another unit, and entities of one row each do not count.
POPULATION, OTHER_UNIT = 0.005, 10
# Where this share of the values end in 9, as prices do, 999 is one of them.
HABIT = 0.3
# Whether the rows at some positions belong to many entities; if asked, to ones that recur.
Spread = Callable[[np.ndarray, bool], bool]


def errors_in(
    values: np.ndarray, is_precedent: np.ndarray, is_spread: Spread, seen: tuple[float, float] | None = None
) -> dict[int, str]:
    """By position, the rest of a sentence that starts with the value.

    No value like a published one is an error: `is_precedent` masks those that are here, and `seen` spans others.
    """
    rows, found = np.flatnonzero(np.isfinite(values)), {}
    is_usual = is_precedent | ((seen[0] <= values) & (values <= seen[1]) if seen else False)
    for check, is_real in ((_codes, is_precedent), (_slips, is_usual), (_far_values, is_usual)):
        if len(rows) >= 2 * LEAST_TAIL:
            own = dict(check(values[rows], is_real[rows], lambda at, recur, own=rows: is_spread(own[at], recur)))
            found |= {int(rows[at]): why for at, why in own.items()}
            rows = np.delete(rows, list(own)) if own else rows
    return found


def _codes(values: np.ndarray, is_precedent: np.ndarray, _: Spread) -> Iterator[tuple[int, str]]:
    """An extreme that is out of the column's range, or a run of nines far out in its tail."""
    nines = np.unique(values[np.isin(np.abs(values), [999, 9999, 99999, 999999, 9999999, 999.9, 9999.9, 9999.99])])
    for code in {*nines.tolist(), *(each for each in (values.min(), values.max()) if looks_like_code(each))}:
        is_code = values == code
        if is_precedent[is_code].any() or is_code.mean() > MOST_APART:
            continue
        others = np.abs(values[~is_code])
        if code > 0 and (others % 10 == 9).mean() > HABIT:
            continue
        is_far = code in nines and abs(code) > FAR_FACTOR * np.quantile(others, 0.99)
        if is_far or find_code(np.append(values[~np.isin(values, nines) & ~is_code], code), known=[code]) == code:
            yield from ((at, "looks like a code for a missing value") for at in np.flatnonzero(is_code).tolist())


def _apart(heights: np.ndarray, is_precedent: np.ndarray, factor: float) -> tuple[np.ndarray, int]:
    """Of positive heights: the positions of those past a gap that their tail does not explain, and of the next one.

    The logs of a tail are about exponential, so the mean excess of its highest values is the scale of its gaps.
    A height within that `factor` of a precedent is left out.
    """
    tail = int(np.clip(TAIL_SHARE * len(heights), LEAST_TAIL, MOST_TAIL))
    most = min(max(FEW, int(MOST_APART * len(heights))), len(heights) - tail - 1, len(heights) // 4)
    if most < 1:
        return np.empty(0, int), 0
    top = np.argpartition(-heights, most + tail)[: most + tail + 1]
    top = top[np.argsort(-heights[top], kind="stable")]
    logs = np.log(heights[top])
    for count in np.flatnonzero(-np.diff(logs[: most + 1]) > np.log(factor))[::-1] + 1:
        if logs[count - 1] - logs[count] > GAP * np.mean(logs[count : count + tail] - logs[count + tail]):
            known = np.r_[-np.inf, logs[:count][is_precedent[top[:count]]][::-1], np.inf]
            above = np.searchsorted(known, own := logs[:count])
            return top[:count][np.minimum(known[above] - own, own - known[above - 1]) > np.log(factor)], int(top[count])
    return top[:0], 0


def _slips(values: np.ndarray, is_precedent: np.ndarray, _: Spread) -> Iterator[tuple[int, str]]:
    """In a column that spans less than a power of ten, and is not of small counts."""
    sample = values[sample_rows(len(values), SAMPLE_VALUES)]
    low, middle, high = np.quantile(np.abs(sample), [MOST_APART, 0.5, 1 - MOST_APART], method="nearest")
    if not 0 < high < 10 * low or (middle < 10 and (sample % 1 == 0).mean() > 1 - MOST_APART):
        return
    rows = np.flatnonzero(values * np.sign(np.median(sample)) > 0)
    sizes = np.abs(values[rows])
    apart = np.concatenate([_apart(side, is_precedent[rows], SLIP_FACTOR)[0] for side in (sizes, 1 / sizes)])
    usual = np.delete(sizes, apart) if len(apart) else sizes
    finest = max(map(_decimals, usual[sample_rows(len(usual), 100)])) if len(apart) else 0
    for at in apart.tolist():
        meant = sizes[at] / 10 ** np.rint(np.log10(sizes[at] / middle))
        # A real value may well be near zero. One that slipped there has a decimal too many, or is a fraction far down.
        is_far_down = finest > 0 and sizes[at] * FAR_DOWN <= middle
        is_natural = sizes[at] < middle and high > 2 * low and _decimals(float(sizes[at])) <= finest and not is_far_down
        if (
            not is_natural
            and _decimals(float(meant)) <= finest
            and usual.min() * (1 - 1e-9) <= meant <= usual.max() * (1 + 1e-9)
        ):
            yield int(rows[at]), f"looks like {figure(meant)} with its decimal point slipped; {_range(low, high)}"


def _decimals(value: float) -> int:
    return len(np.format_float_positional(value, 10, fractional=False).partition(".")[2].rstrip("0"))


def _range(low: float, high: float) -> str:
    return f"most values are {figure(low)}" + f" to {figure(high)}" * bool(high > low)


def _far_values(values: np.ndarray, is_precedent: np.ndarray, is_spread: Spread) -> Iterator[tuple[int, str]]:
    """By distance from the median, either way. It starts two steps out, as counts move in whole steps."""
    ordered = np.sort(values[sample_rows(len(values), SAMPLE_VALUES)])
    middle, steps = ordered[len(ordered) // 2], np.diff(ordered)
    if (steps > 0).sum() < 2 or (ordered != middle).sum() < 2 * LEAST_TAIL - 1:
        return
    rows = np.flatnonzero(values != middle)
    distances = np.abs(values[rows] - middle) + 2 * steps[steps > 0].min()
    apart, edge = _apart(distances, is_precedent[rows], FAR_FACTOR)
    if not len(apart):
        return
    is_very_far = bool(np.median(distances[apart]) > OTHER_UNIT * distances[edge])
    if not (len(apart) >= POPULATION * len(values) and is_spread(rows[apart], is_very_far)):
        others = np.delete(values, rows[apart])
        why = f"is far from all other values, which are {figure(others.min())} to {figure(others.max())}"
        yield from ((int(row), why) for row in rows[apart])
