"""How surprising a statistic is, given its own past, and whether its move is large enough to matter.

A move is the distance outside the span of the past's median, its last value, and its medians on that weekday and at
that hour. Its scale joins the past's own deviation, that of the other segments, and the noise of so few rows.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from ..numeric.shared_settings import no_warnings
from .periods import WHOLE, Period, Segment
from .statistics import STATISTICS

# The chance of any false alarm in a batch, were there no least move. It is shared among statistics and their tests.
BUDGET = 0.05
# Student's t has at most so many degrees of freedom, as real feeds have long tails. Peers count as so many periods.
SEGMENT_FREEDOM, WHOLE_FREEDOM, POOLED = 12, 4, 3
# A segment is a peer if it usually has so many rows. It is judged if it has, or for absence usually has, so many.
PEER_ROWS, JUDGED_ROWS, LEAST_PERIODS = 10, 20, 2
# A run must have so many rows, and be this many times the longest one before it.
LEAST_RUN, LONGER = 30, 1.5
# A segment is regular if it had rows in this share of the periods, and there are so many.
REGULAR, REGULAR_PERIODS = 0.9, 3


@dataclass(frozen=True)
class Trace:
    """A statistic over time, on its own scale. The last value is the batch's, and `low` to `high` would have passed."""

    statistic: str
    segment: Segment
    subject: str
    values: tuple[float, ...]
    expected: float
    low: float
    high: float
    # The move, as a multiple of the least that is surprising.
    surprise: float

    @property
    def words(self) -> str:
        statistic = STATISTICS[self.statistic]
        spell, is_above = statistic.spell, self.values[-1] > self.expected
        limit = f"{'at most' if is_above else 'at least'} {spell(self.high if is_above else self.low)}"
        found = f"the {statistic.words} is {spell(self.values[-1])}; it is usually {spell(self.expected)}"
        return f"{found}, and {limit} was expected" if self.values[-1] else found


class Expected:
    """What a statistic's past leads one to expect of it in a period. Arrays go by segment and subject."""

    def __init__(self, name: str, now: Period, past: Sequence[Period], segments: list[Segment]) -> None:
        self.name, self.statistic, self.segments, self.subjects = (
            name,
            STATISTICS[name],
            segments,
            now.readings[name].subjects,
        )
        absent = 0 if self.statistic.check == "absent" else np.nan
        found = np.array([each.at(name, segments, self.subjects, absent) for each in (*past, now)])
        self.past, self.values, self.evidence = found[:-1, ..., 0], found[-1, ..., 0], found[..., 1]
        self.rows = np.array([each.at("rows", segments, [""], 0)[..., 1] for each in (*past, now)])
        self.count = (~np.isnan(self.past)).sum(axis=0)
        with no_warnings:
            self.median = _median(self.past)
            last = np.take_along_axis(self.past, len(past) - 1 - (~np.isnan(self.past[::-1])).argmax(axis=0)[None], 0)[
                0
            ]
            alike = [
                [bool(now.when and each.when and has(each.when)) for each in past]
                for has in ((now.when.has_weekday_of, now.when.has_hour_of) if now.when else ())
            ]
            usual = [self.median, last, *(_median(self.past[mask]) for mask in alike if any(mask))]
            usual += [np.zeros_like(last)] * (name == "usual")
            self.low, self.high = np.nanmin(usual, axis=0), np.nanmax(usual, axis=0)
            self.margin = self._margin()

    def _noise(self) -> np.ndarray:
        now, then, rows = self.evidence[-1], _median(self.evidence[:-1]), self.rows[-1]
        if self.statistic.two_sided:
            return np.fmax(now, then * np.sqrt(_median(self.rows[:-1]) / np.fmax(rows, 1)))
        if self.name == "rows":
            return 0.5 * np.sqrt(np.fmax(1, self.median**2 / np.fmax(_median(self.rows[:-1]), 1)))
        if self.name == "missing":  # values that go missing together count as one, in any segment
            together = np.nanmax(self.evidence[:-1], axis=0)
            now = rows / np.fmax(np.fmax(together, together[0]), 1)
        return 0.5 / np.sqrt(np.fmax(now, 1))

    def _margin(self) -> np.ndarray:
        """How far outside its span a value may be by chance."""
        deviation, is_whole = (
            1.25 * np.nanmean(np.abs(self.past - self.median), axis=0),
            np.array([each == WHOLE for each in self.segments])[:, None],
        )
        peers = ~is_whole[:, 0] & (_median(self.rows[:-1])[:, 0] >= PEER_ROWS)
        pooled = (
            np.nan_to_num(_median(deviation[peers])) if peers.any() and self.statistic.check != "absent" else deviation
        )
        weight = np.where(is_whole, 0, POOLED)
        variance = (self.count * deviation**2 + weight * pooled**2) / np.fmax(self.count + weight, 1)
        total = variance + self._noise() ** 2
        freedom = np.clip(self.count - 1 + weight, 1, np.where(is_whole, WHOLE_FREEDOM, SEGMENT_FREEDOM))
        # Welch and Satterthwaite: noise that is known, and not estimated, adds no doubt.
        freedom = np.fmin(freedom * (total / variance) ** 2, 1000)
        tests = np.where(is_whole, len(self.subjects), max(1, peers.sum()) * len(self.subjects))
        return -stdtrit(freedom, BUDGET / len(STATISTICS) / tests / (1 + self.statistic.two_sided)) * np.sqrt(total)

    def limits(self, with_least: bool = True) -> tuple[np.ndarray, np.ndarray]:
        """Beyond these a move is both surprising and large enough."""
        statistic, low, high = self.statistic, self.low - self.margin, self.high + self.margin
        if statistic.least < 0:
            return np.fmin(low, self.matters_below), np.full_like(high, np.inf)
        high = np.maximum(high, self.high + statistic.least * with_least)
        if statistic.is_a_run:
            with no_warnings:
                longest = np.fmax(LONGER * np.nanmax(np.sin(self.past) ** 2 * self.rows[:-1], axis=0), LEAST_RUN)
            longest /= np.fmax(self.rows[-1], 1)
            high = np.maximum(high, np.arcsin(np.sqrt(longest.clip(max=1))))
        return np.minimum(low, self.low - statistic.least) if statistic.two_sided else np.full_like(low, -np.inf), high

    @property
    def matters_below(self) -> np.ndarray:
        root = np.sqrt(-self.statistic.least)
        return root * self.low if self.name == "rows" else np.arcsin(root * np.sin(self.low))

    def traces(self, with_least: bool = True, least_periods: int = LEAST_PERIODS) -> Iterator[Trace]:
        low, high = self.limits(with_least)
        is_judged = (self.count >= least_periods) & ~np.isnan(self.margin)
        if self.statistic.check == "absent":
            was_there = (self.past > 0).sum(axis=0) >= np.fmax(REGULAR * self.count, REGULAR_PERIODS)
            is_judged &= was_there & (_median(self.rows[:-1]) >= JUDGED_ROWS)
        else:
            is_judged &= self.rows[-1] >= JUDGED_ROWS
        for at in map(tuple, np.argwhere(is_judged & ((self.values < low) | (self.values > high)))):
            value, edge = self.values[at], self.low[at] if self.values[at] < low[at] else self.high[at]
            surprise = abs(value - edge) / max(self.margin[at], 1e-3)
            values = (*self.past[(slice(None), *at)].tolist(), float(value))
            yield Trace(
                self.name,
                self.segments[at[0]],
                self.subjects[at[1]],
                values,
                *map(float, (self.median[at], low[at], high[at], surprise)),
            )


def _median(values: np.ndarray) -> np.ndarray:
    """Over the periods that know it. `np.nanmedian` takes twenty times as long on such small arrays."""
    ordered, known = np.sort(values, axis=0), (~np.isnan(values)).sum(axis=0)
    return sum(np.take_along_axis(ordered, at.clip(0)[None], 0)[0] for at in ((known - 1) // 2, known // 2)) / 2  # pyright: ignore


def surprises(now: Period, past: Sequence[Period], columns: Sequence[str]) -> list[Trace]:
    """Of the whole, and of the segments of these columns; the most surprising first."""
    known = dict.fromkeys(segment for period in (now, *past) for segment in period.segments)
    segments, found = [segment for segment in known if segment == WHOLE or segment[0] in columns], []
    compared = {}
    for name, readings in now.readings.items():
        measured = [each for each in now.segments[: len(readings.array)] if each == WHOLE or each[0] in columns]
        compared[name] = Expected(name, now, past, segments if STATISTICS[name].check == "absent" else measured)
        found += compared[name].traces()
    # A segment is short only if it is so both in number and in share. Otherwise the batch is, or another grew.
    is_short = np.all([each.values < each.matters_below for each in (compared["rows"], compared["share"])], axis=0)[
        :, 0
    ]
    short = {segment for segment, own in zip(segments, is_short) if own}
    return sorted(
        (each for each in found if STATISTICS[each.statistic].check != "absent" or each.segment in short),
        key=lambda each: -each.surprise,
    )
