"""Catch a change of unit. A column's size is the upper quartile of its nonzero magnitudes."""

from collections.abc import Iterator
from statistics import median

import numpy as np
from scipy.special import bdtrc

from ..errors import figure, quoted
from ..tables.names import sounds_like_id
from .case import Case
from .contract import RECENT_BATCHES
from .findings import Finding
from .profile import ColumnProfile
from .suite import is_counter, keeps_growing

CHANCE = 1e-4
# If this share of the values is on the far side, the others are small ones in the same wrong unit.
ALL_MOVED = 0.8


def check_sizes(case: Case, are_edited: bool = False) -> Iterator[Finding]:
    """Any rows may be edited, so if these are, their running numbers say nothing."""
    for name, terms in case.batch.columns.items():
        past = [profile for profile in case.history.with_values(name) if profile.size]
        if terms.kind != "number" or not past or (are_edited and keeps_growing(case.history, name)):
            continue
        now, values = case.profile.columns[name], np.abs(case.frame[name].to_numpy("float64"))
        if now.size and (fault := _fault(case, name, now, past, values[values > 0])):
            expected, basis = fault
            ratio, far = now.size / expected, (values > 0) & _nearer(values, now.size, expected)
            moved = f"{figure(round(max(ratio, 1 / ratio)))} times {'larger' if ratio > 1 else 'smaller'}"
            message = (
                f"Column {quoted(name)}: values are about {moved} than {basis}: their upper quartile is "
                f"{figure(now.size)}, and was {figure(expected)}."
            )
            suspects = values > 0 if far.sum() > ALL_MOVED * now.count else far
            yield Finding("block", "size", message, (name,), np.flatnonzero(suspects))


def _nearer(magnitudes: np.ndarray, found: float, expected: float) -> np.ndarray:
    middle = np.sqrt(found) * np.sqrt(expected)
    return magnitudes > middle if found > expected else magnitudes < middle


def _fault(
    case: Case, name: str, now: ColumnProfile, past: list[ColumnProfile], magnitudes: np.ndarray
) -> tuple[float, str] | None:
    """The size that was expected and where it comes from, if this one is out of bounds."""
    size, last, widest = now.size or 1.0, past[-1], case.limits.size_factor
    sizes = [profile.size or 1.0 for profile in past]
    is_id = sounds_like_id(name)
    if is_counter(case.history, name) and now.low is not None and last.low is not None and last.high is not None:
        jumped = now.low > widest * abs(last.high) or (size > widest * abs(last.high) and now.count <= 2 * last.count)
        jumped = jumped and not _keeps_pace(now, last)
        restarted = now.low <= last.low <= 1 and (now.grain or 0) >= 0
        if jumped or (size < min(sizes) / widest and not restarted) or _regrained(now, past):
            return sizes[-1], "in the last batch"
        return None
    if _regrained(now, past):
        return sizes[-1], "in the last batch, with the decimal point moved"
    if _out_of_bounds(now, past[-3:], _factor(case, sizes), magnitudes):
        return median(sizes[-3:]), "in recent batches"
    anchor = case.history.anchor.columns.get(name) if case.history.anchor else None
    if anchor and anchor.size and not is_id and _out_of_bounds(now, [anchor], widest, magnitudes):
        return anchor.size, "in the last batch that was accepted"
    return None


def _keeps_pace(now: ColumnProfile, last: ColumnProfile) -> bool:
    """A counter may skip far ahead between batches. In another unit, its step from row to row changes too."""
    new, old = (((side.high or 0) - (side.low or 0)) / side.count for side in (now, last))
    return now.rising and 0 < new < 3 * old


def _factor(case: Case, sizes: list[float]) -> float:
    """How far a size may move: less once it has been steady, by a margin over its own largest step."""
    if len(sizes) < RECENT_BATCHES:
        return case.limits.size_factor
    step = float(np.exp(np.abs(np.diff(np.log(sizes))).max()))
    return min(case.limits.size_factor, max(case.limits.steady_size_factor, step**1.5))


def _out_of_bounds(now: ColumnProfile, past: list[ColumnProfile], factor: float, magnitudes: np.ndarray) -> bool:
    size, last = now.size or 1.0, past[-1]
    expected = [median(profile.size or 1.0 for profile in past), last.size or 1.0]
    if last.size_span and last.count > 4 * now.count:
        expected += last.size_span  # a day of a year is like one of its seasons, not like all of it
    if min(expected) / factor < size < max(expected) * factor:
        return False
    # So many values on the far side must be beyond chance, or a few rows of a skewed column would block.
    count = sum(profile.nonzero for profile in past)
    share = sum(_nearer(np.array(p.magnitudes), size, expected[0]).mean() * p.nonzero for p in past)
    far = int(_nearer(magnitudes, size, expected[0]).sum())
    return far > 1 and bdtrc(far - 1, len(magnitudes), (share + 0.5) / (count + 1)) < CHANCE


def _regrained(now: ColumnProfile, past: list[ColumnProfile]) -> bool:
    """Whether size and last digit moved together, by the same power of ten. The world does not do that."""
    last = past[-1]
    if now.grain is None or last.grain is None or not now.size or not last.size or now.grain == last.grain:
        return False
    if any(profile.grain == now.grain for profile in past):
        return False
    moved, shift = np.log10(now.size / last.size), now.grain - last.grain
    return (
        abs(moved) > 0.55
        and moved * shift > 0
        and (abs(moved - shift) < 0.5 or (abs(shift) > 1 and abs(moved) > abs(shift) / 3))
    )
