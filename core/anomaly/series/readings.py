"""Rows in the order of entity and time, and the little of them that later rows need."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from ...stored.form import Stored
from ...tables.encoding import DAY

# An entity's level is that of this much of its past, from at least and at most so many samples.
MEMORY_DAYS, LEAST_SAMPLES, MOST_SAMPLES = 6, 64, 256
# For a time that is no date, the memory is so many steps.
MEMORY_STEPS = 2048
# A score depends on so many rows before it: those of a short level, of the longest window and of the smoothing.
RECENT_ROWS = 160
# A pause of so many usual steps ends the recent past, unless such pauses are usual too.
GAP_STEPS = 10
# Flags are one run if they are within a day, or these least and most rows.
PAUSES = 2, 10


@dataclass(frozen=True, eq=False)
class Cadence(Stored):
    """How a series is spaced in time. Its long past is kept as `samples` rows, the first of each `spacing`."""

    step: float
    gap: float
    spacing: float
    samples: int
    is_dated: bool

    @classmethod
    def of(cls, steps: np.ndarray, is_dated: bool) -> Cadence:
        step = float(np.median(steps))
        memory = MEMORY_DAYS * DAY if is_dated else MEMORY_STEPS * step
        samples = int(np.clip(memory / step, LEAST_SAMPLES, MOST_SAMPLES))
        gap = max(GAP_STEPS * step, 2 * float(np.quantile(steps, 0.995)))
        return cls(step, gap, max(step, memory / MOST_SAMPLES), samples, is_dated)

    @property
    def pause(self) -> int:
        """Flags within so many rows are one run."""
        return int(np.clip(DAY / self.step, *PAUSES)) if self.is_dated else PAUSES[1]

    @property
    def memory(self) -> float:
        return self.spacing * self.samples


@dataclass(frozen=True, eq=False)
class SeriesRows(Stored):
    """Each row's entity, time and values, with what a model made of it: NaN until it is scored."""

    names: tuple[str, ...]
    entities: np.ndarray
    times: np.ndarray
    values: np.ndarray
    # How unusual its windows are, and how far its score is above the threshold.
    surprise: np.ndarray
    excess: np.ndarray

    @classmethod
    def unscored(
        cls, names: tuple[str, ...], entities: np.ndarray, times: np.ndarray, values: np.ndarray
    ) -> SeriesRows:
        return cls(names, entities, times, values, *np.full((2, len(times)), np.nan))

    def __len__(self) -> int:
        return len(self.times)

    def take(self, rows: np.ndarray) -> SeriesRows:
        return SeriesRows(self.names, *(column[rows] for column in self._columns))

    @property
    def _columns(self) -> tuple[np.ndarray, ...]:
        return self.entities, self.times, self.values, self.surprise, self.excess

    @cached_property
    def codes(self) -> np.ndarray:
        """A number for each entity, in the order of their names."""
        return pd.factorize(self.entities, sort=True)[0]

    @property
    def order(self) -> np.ndarray:
        return np.lexsort((self.times, self.codes))

    def named(self, names: tuple[str, ...]) -> SeriesRows:
        """With these columns. One that it lacks is missing throughout."""
        places = pd.Index(self.names).get_indexer(pd.Index(names))
        return replace(self, names=names, values=np.where(places >= 0, self.values[:, places], np.nan))

    def followed_by(self, later: SeriesRows) -> SeriesRows:
        """These rows and then the `later` ones, which take the place of any with the same entity and time."""
        both = SeriesRows(self.names, *map(np.concatenate, zip(self._columns, later._columns)))
        keys = both.codes * len(both) + pd.factorize(both.times)[0]
        is_replaced = np.isin(keys[: len(self)], keys[len(self) :])
        return both.take(np.append(~is_replaced, np.ones(len(later), bool))) if is_replaced.any() else both


@dataclass(frozen=True)
class Timeline:
    """Rows that are in order."""

    readings: SeriesRows
    cadence: Cadence

    @cached_property
    def is_first(self) -> np.ndarray:
        """A mask of each entity's first row."""
        return np.diff(self.readings.codes, prepend=-1) != 0

    @cached_property
    def ages(self) -> np.ndarray:
        """How many rows lead up to each with no gap."""
        return _since(self.is_first | (np.diff(self.readings.times, prepend=-np.inf) > self.cadence.gap))

    @cached_property
    def earlier(self) -> np.ndarray:
        """How many rows its entity has before each."""
        return _since(self.is_first)

    @cached_property
    def is_sample(self) -> np.ndarray:
        """Sampled by the clock, so that the samples do not depend on where a batch begins."""
        return self.is_first | (np.diff(self.readings.times // self.cadence.spacing, prepend=np.nan) != 0)

    def leading_to(self, rows: np.ndarray) -> np.ndarray:
        """A mask of the rows whose scores those at these positions may depend on."""
        ends, places = np.append(np.sort(rows), 2 * len(self.readings) + RECENT_ROWS), np.arange(len(self.readings))
        return self.is_sample | (ends[np.searchsorted(ends, places)] - places < RECENT_ROWS)

    def remembered(self) -> SeriesRows:
        """The rows on which the scores of later rows depend."""
        codes, counts = self.readings.codes, np.cumsum(self.is_sample)
        last = np.append(np.flatnonzero(self.is_first)[1:], len(codes))[codes] - 1
        is_needed = self.is_sample & (counts[last] - counts < self.cadence.samples + RECENT_ROWS)
        return self.readings.take(is_needed | (last - np.arange(len(codes)) < RECENT_ROWS))


def _since(marks: np.ndarray) -> np.ndarray:
    places = np.arange(len(marks))
    return places - np.maximum.accumulate(np.where(marks, places, 0))
