"""The statistics that the gate keeps of a batch and its segments, each on a scale on which its noise is even."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ..errors import figure
from ..numeric.sampling import sample_rows
from .calendars import When, longest_pause, time_column
from .checks import CheckName
from .periods import WHOLE, Period, Readings, Segment
from .relations import Relation, log_sizes

# The rows and columns that are measured, and the pairs of a segment and a column.
MOST_ROWS, MOST_COLUMNS, MOST_PAIRS, LEAST_ROWS = 50_000, 200, 4000, 5
# A value is far off at this many times the batch's median. In a run, one row that does not fit costs so many that do.
FAR_OFF, MISS = 10, 3


def _percent(angle: float) -> str:
    return f"{math.sin(min(max(angle, 0), math.pi / 2)) ** 2:.0%}"


def _count(root: float) -> str:
    return f"{max(root, 0) ** 2:,.0f}"


def _size(log: float) -> str:
    return figure(math.exp(min(max(log, -700), 700)))


@dataclass(frozen=True)
class Statistic:
    check: CheckName
    # Its name in a sentence, and how to spell one of its values.
    words: str
    spell: Callable[[float], str]
    # The least move that matters: upwards if it is positive, and either way if it is `two_sided`. A negative one is
    # the share of the usual that it must fall below.
    least: float
    two_sided: bool = False
    is_a_run: bool = False


STATISTICS = {
    "rows": Statistic("absent", "number of rows", _count, -0.75),
    "share": Statistic("absent", "share of the batch", _percent, -0.75),
    "duplicates": Statistic("duplicates", "share of duplicates", _percent, 0.5),
    "missing": Statistic("gaps", "share of missing values", _percent, 0.5),
    "changes": Statistic("stuck", "share of values that differ from the one before", _percent, -0.05),
    "level": Statistic("size", "median size", _size, np.log(20), two_sided=True),
    "equation": Statistic("relation", "share of rows that break it", _percent, 0.5),
    "usual": Statistic("relation", "median ratio", _size, np.log(2.5), two_sided=True),
    "copied run": Statistic("duplicates", "longest run of duplicates", _percent, 0.2, is_a_run=True),
    "missing run": Statistic("gaps", "longest run of missing values", _percent, 0.2, is_a_run=True),
    "equal run": Statistic("stuck", "longest run of one value", _percent, 0.2, is_a_run=True),
    "far run": Statistic("size", f"longest run of values {FAR_OFF} times off the median", _percent, 0.2, is_a_run=True),
    "pause": Statistic(
        "pause",
        "longest pause from one row to the next, as a share of the batch's time,",
        _percent,
        0.05,
        is_a_run=True,
    ),
}


def _angle(count: np.ndarray, total: np.ndarray | float) -> np.ndarray:
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.arcsin(np.sqrt(count / total))


def longest_runs(hits: np.ndarray, miss: float | np.ndarray = MISS) -> tuple[np.ndarray, np.ndarray]:
    """For each column, where its best stretch of hits starts and stops. `miss` is what any other row costs."""
    totals = np.cumsum(np.where(hits, 1, -miss), axis=0, dtype=np.float32)
    totals = np.concatenate([np.zeros_like(totals[:1]), totals])
    stops = (totals - np.minimum.accumulate(totals, axis=0)).argmax(axis=0)
    before = np.where(np.arange(len(totals))[:, None] <= stops, totals, np.inf)
    return len(totals) - 1 - before[::-1].argmin(axis=0), stops


def _quartiles(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each column: its median, and its spread as a deviation. NaN sorts last."""
    ordered, count = np.sort(values[:: len(values) // 2000 + 1], axis=0), np.arange(values.shape[1])
    known = (~np.isnan(ordered)).sum(axis=0)
    low, middle, high = (
        ordered[(level * known).astype(int).clip(max=len(ordered) - 1), count] for level in (0.1, 0.5, 0.9)
    )
    return middle, (high - low) / 2.56


@dataclass(frozen=True)
class Subjects:
    """What is measured: the columns that make segments, those that hold quantities, and the relations."""

    segment_columns: Sequence[str]
    numbers: Sequence[str]
    relations: Sequence[Relation]


@dataclass(frozen=True)
class Measured:
    """Some rows, with for each whether it repeats an earlier one. They stand for `scale` times as many."""

    frame: pd.DataFrame
    repeats: np.ndarray
    subjects: Subjects
    scale: float = 1.0

    def take(self, rows: np.ndarray) -> Measured:
        return Measured(self.frame.iloc[rows], self.repeats[rows], self.subjects, self.scale)

    def thinned(self) -> tuple[Measured, np.ndarray]:
        rows = sample_rows(len(self.frame), MOST_ROWS)
        scale = self.scale * len(self.frame) / max(1, len(rows))
        return (
            self
            if len(rows) == len(self.frame)
            else Measured(self.frame.iloc[rows], self.repeats[rows], self.subjects, scale)
        ), rows

    @cached_property
    def columns(self) -> list[str]:
        return [str(name) for name in self.frame.columns[:MOST_COLUMNS]]

    @cached_property
    def numbers(self) -> list[str]:
        return [name for name in self.columns if name in self.subjects.numbers]

    @cached_property
    def values(self) -> np.ndarray:
        """Any column as numbers that are equal where its cells are."""
        values = np.empty((len(self.frame), len(self.columns)))
        for place, name in enumerate(self.columns):
            if (column := self.frame[name]).dtype.kind in "iuf":
                values[:, place] = column.to_numpy("float64", na_value=np.nan)
            else:
                values[:, place] = np.where((codes := pd.factorize(column)[0]) < 0, np.nan, codes)
        return values

    @cached_property
    def sizes(self) -> np.ndarray:
        return log_sizes(self.values[:, [self.columns.index(name) for name in self.numbers]])

    @cached_property
    def residuals(self) -> dict[str, tuple[list[str], np.ndarray]]:
        """By statistic: its relations, and each row's residual."""
        relations = [each for each in self.subjects.relations if each.applies_to(self.frame)]
        groups = {
            name: [each for each in relations if (each.kind == "usual") == (name == "usual")]
            for name in ("equation", "usual")
        }
        return {
            name: ([each.subject for each in own], np.column_stack([each.residuals(self.frame) for each in own]))
            for name, own in groups.items()
            if own
        }

    @cached_property
    def segments(self) -> dict[Segment, np.ndarray]:
        """The rows of each, the largest first."""
        found = {WHOLE: np.arange(len(self.frame))}
        for name in (name for name in self.subjects.segment_columns if name in self.frame):
            found |= {(name, label): rows for label, rows in rows_by_label(self.frame[name]).items()}
        return dict(sorted(found.items(), key=lambda each: -len(each[1])))

    @cached_property
    def runs(self) -> dict[str, tuple[list[str], np.ndarray, np.ndarray]]:
        """By statistic: its subjects, and where each one's run starts and stops."""
        is_equal = np.concatenate([np.zeros_like(self.values[:1], bool), self.values[1:] == self.values[:-1]])
        starts, stops = longest_runs(is_equal, miss=len(is_equal))
        found = {
            "copied run": ([""], *longest_runs(self.repeats[:, None])),
            "missing run": (self.columns, *longest_runs(np.isnan(self.values))),
            "equal run": (self.columns, starts - (stops > starts), stops),
        }
        if self.numbers:
            off = (self.sizes - _quartiles(self.sizes)[0]) / np.log(FAR_OFF)
            miss = np.where(np.isnan(off), 0.1, MISS)  # a zero is the same in any unit
            (starts, stops), (low_starts, low_stops) = longest_runs(off > 1, miss), longest_runs(off < -1, miss)
            is_low = low_stops - low_starts > stops - starts
            found["far run"] = self.numbers, np.where(is_low, low_starts, starts), np.where(is_low, low_stops, stops)
        return found

    def period(self) -> Period:
        counts = np.array([len(rows) for rows in self.segments.values()], float)[:, None]
        readings = {
            "rows": Readings.of([""], np.sqrt(counts * self.scale), counts),
            "share": Readings.of([""], _angle(counts, counts[0]), counts[0]),
        }
        most = max(2, MOST_PAIRS // max(1, len(self.columns)))
        own = [self._of_segment(rows) for rows in list(self.segments.values())[:most] if len(rows) >= LEAST_ROWS]
        for name, (subjects, *_) in own[0].items() if own else ():
            readings[name] = Readings.of(subjects, *(np.array([each[name][side] for each in own]) for side in (1, 2)))
        for name, (subjects, starts, stops) in self.runs.items() if own else ():
            readings[name] = Readings.of(subjects, _angle(stops - starts, len(self.frame))[None], counts[0])
        if (pause := longest_pause(times := time_column(self.frame))) is not None:
            readings["pause"] = Readings.of([""], _angle(np.array([[pause]]), 1), counts[0])
        return Period(when=When.of(times), segments=list(self.segments), readings=readings)

    def _of_segment(self, rows: np.ndarray) -> Mapping[str, tuple[list[str], np.ndarray, np.ndarray]]:
        """By statistic: its subjects, its values, and how many independent rows those rest on, or their noise."""
        values, count = self.values[rows], len(rows)
        missing = np.isnan(values)
        pairs = ~missing[1:] & ~missing[:-1]
        changes, gaps = ((values[1:] != values[:-1]) & pairs).sum(axis=0), missing.sum(axis=0)
        outages = (missing[1:] & ~missing[:-1]).sum(axis=0) + missing[0]
        found = {
            "duplicates": ([""], _angle(self.repeats[rows].sum(keepdims=True), count), np.array([count])),
            "missing": (self.columns, _angle(gaps, count), np.fmax(gaps, 1) / np.fmax(outages, 1)),
            "changes": (self.columns, _angle(changes, pairs.sum(axis=0)), pairs.sum(axis=0)),
        }
        medians = {"level": (self.numbers, self.sizes)} if self.numbers else {}
        for name, (subjects, own) in (medians | self.residuals).items():
            known = (~np.isnan(own[rows])).sum(axis=0)
            if name == "equation":
                found[name] = subjects, _angle(np.nansum(own[rows], axis=0), known), known
                continue
            middle, spread = _quartiles(own[rows])
            independent = (
                np.minimum(known, 1 + (np.abs(np.diff(own[rows], axis=0)) > 0).sum(axis=0))
                if name == "level"
                else known
            )
            found[name] = (
                subjects,
                np.where(known >= LEAST_ROWS, middle, np.nan),
                1.25 * spread / np.sqrt(np.fmax(independent, 1)),
            )
        return found


def rows_by_label(column: pd.Series) -> dict[str, np.ndarray]:
    codes, labels = pd.factorize(column)
    order = np.argsort(codes, kind="stable")
    groups = np.split(order, np.searchsorted(codes[order], np.arange(len(labels))))[1:]
    return {
        str(int(label) if isinstance(label, float) and label.is_integer() else label): rows
        for label, rows in zip(labels, groups)
    }
