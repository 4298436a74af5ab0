"""What a test says of the next period: each score, and the interval in which to expect it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..metrics.comparison import FEW_UNITS, LEAST_NOISE, STANDARD_ERRORS
from ..metrics.intervals import next_interval
from ..metrics.measures import Measure
from ..tables.periods import to_order

# The newest test rows are at least so many. A source grows in order if its rows' places and batches correlate so.
NEWEST_ROWS, GROWS_IN_ORDER = 300, 0.8


@dataclass(frozen=True)
class Forecast:
    metrics: dict[str, float]
    intervals: dict[str, tuple[float, float]]
    # If the metrics are of the newest test rows alone: how many.
    newest: int = 0

    @property
    def cautions(self) -> tuple[str, ...]:
        told = f"its metrics are those of the newest {self.newest:,} test rows, which differ from the rest"
        return (told,) * bool(self.newest)


@dataclass(frozen=True)
class Arrivals:
    """When the rows of a table came: each one's batch, and its time if there is one."""

    batches: np.ndarray
    times: pd.Series | None
    test_rows: int

    @property
    def next_rows(self) -> int:
        """How many the next period has: as many as the last batch, or else the last week, or else the test."""
        count = self.test_rows
        if np.ptp(self.batches):
            count = np.count_nonzero(self.batches == self.batches.max())
        elif self.times is not None and self.times.dtype.kind == "M":
            count = np.count_nonzero(self.times > self.times.max() - pd.Timedelta(days=7))
        return max(int(count), FEW_UNITS)

    def _newest(self, rows: np.ndarray) -> np.ndarray | None:
        """The latest among the mask `rows`, if they are many and their order is known."""
        wanted = NEWEST_ROWS if self.times is None else max(NEWEST_ROWS, self.next_rows)
        if rows.sum() < 1.5 * wanted or (self.times is None and not np.ptp(self.batches)):
            return None
        if self.times is not None:
            order = to_order(self.times)
        else:  # a row whose label came late is in a late batch, so in a source that grows, its place says more
            places = np.arange(len(rows))
            order = places if np.corrcoef(places, self.batches)[0, 1] > GROWS_IN_ORDER else self.batches
        return order[rows] >= np.sort(order[rows])[-wanted]

    def forecast(
        self, rows: np.ndarray, measured: Callable[[np.ndarray], Sequence[Measure]], weight: float
    ) -> Forecast:
        """From the test rows in the mask `rows`, each of which stands for `weight`. `measured` takes a mask of those.

        An interval spans that of the newest rows too. If those differ from the rest, their scores are the metrics.
        """

        def measures(own: np.ndarray) -> dict[str, Measure]:
            return {each.key: each for each in measured(own) if np.isfinite(each.value)}

        def interval(measure: Measure, count: int) -> tuple[float, float]:
            return next_interval(measure, self.next_rows / (weight * count))

        every, newest, alone = measures(np.ones(rows.sum(), bool)), self._newest(rows), 0
        intervals = {key: interval(each, rows.sum()) for key, each in every.items()}
        if newest is not None and (latest := measures(newest)).keys() == every.keys():
            ends = {key: intervals[key] + interval(each, newest.sum()) for key, each in latest.items()}
            intervals = {key: (min(own), max(own)) for key, own in ends.items()}
            if any(_differs(latest[lead], every[lead]) for lead in list(every)[:1]):
                every, alone = latest, int(newest.sum())
        return Forecast({key: each.value for key, each in every.items()}, intervals, alone)


def _differs(recent: Measure, overall: Measure) -> bool:
    return abs(recent.value - overall.value) > STANDARD_ERRORS * max(recent.standard_error, LEAST_NOISE * overall.value)
