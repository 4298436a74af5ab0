"""Judge a whole table: score every row, flag the outliers, and on request say what each is and why."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ..frozen import Frozen
from ..tables.names import find_column
from ..tables.values import to_labels, to_order
from . import METHODS
from .causes import clustered, likely_cause
from .context import Oddity, odd_in_group, odd_in_time
from .method import Scorer, Setup
from .space import FAR, Space, learn_space


@dataclass(frozen=True, eq=False)
class Detector(Frozen):
    space: Space
    scorer: Scorer
    threshold: float

    def anomaly_score(self, frame: pd.DataFrame) -> np.ndarray:
        return self.scorer.score(self.space.points(frame))


@dataclass(frozen=True)
class Cell:
    """A value to blame, and what would be typical in its place."""

    column: str
    typical: float
    # Whether it is odd only for its context, so that clipping to the column's range would not move it.
    local: bool


@dataclass(frozen=True)
class Outlier:
    row: int
    kind: str
    cause: str
    reason: str
    cells: tuple[Cell, ...]

    @property
    def sentence(self) -> str:
        return f"{self.reason} ({self.kind} outlier{f'; likely {self.cause}' if self.cause else ''})"


@dataclass(frozen=True)
class Survey:
    detector: Detector
    points: np.ndarray
    scores: np.ndarray
    flags: np.ndarray
    oddities: dict[int, Oddity]
    # Each row's place in time, if the table has an order.
    moments: np.ndarray | None
    notes: tuple[str, ...]

    @cached_property
    def outliers(self) -> list[Outlier]:
        space, rows = self.detector.space, np.flatnonzero(self.flags)
        together = clustered(self.points, self.flags)
        moments = set() if self.moments is None else set(self.moments[rows].tolist())
        found = []
        for row, company, (columns, extreme, reason) in zip(
            rows.tolist(), together, space.explain(self.detector.scorer.score, self.points[rows])
        ):
            oddity = self.oddities.get(row)
            if oddity and (oddity.kind == "collective" or not extreme):
                cell = Cell(space.name(oddity.column), space.value(oddity.column, oddity.expected), True)
                cause = (
                    "a stuck sensor"
                    if oddity.kind == "collective"
                    else likely_cause(space, [oddity.column], self.points[row], typical=oddity.expected)
                )
                found.append(Outlier(row, oddity.kind, cause, oddity.reason, (cell,)))
                continue
            lasting = self.moments is not None and bool({self.moments[row] - 1, self.moments[row] + 1} & moments)
            cause = likely_cause(space, columns, self.points[row], company, lasting) if extreme or company else ""
            kind = "collective" if cause == "rows from another source" else "global" if extreme else "local"
            numbers = [column for column in columns if space.numeric[column]][: None if extreme else 1]
            usual = space.quantiles[2].copy()
            if oddity:
                usual[oddity.column] = oddity.expected
            cells = tuple(
                Cell(space.name(column), space.value(column, usual[column]), not extreme) for column in numbers
            )
            found.append(Outlier(row, kind, cause, reason, cells))
        return found


def survey_table(
    frame: pd.DataFrame,
    method: str = "auto",
    *,
    group_by: str | None = None,
    time: str | None = None,
    n_neighbors: int = 20,
    threshold: float | None = None,
    labels: np.ndarray | None = None,
    seed: int = 0,
    flags_only: bool = False,
) -> Survey:
    """With no `time`, `auto` takes the rows to be in time order if a date column is."""
    fit = METHODS.load(method)
    group_by = group_by and find_column(group_by, frame.columns, "group_by")
    time = time and find_column(time, frame.columns, "time")
    features = frame.drop(columns=[name for name in (group_by, time) if name])
    space, points, observed, _ = learn_space(features)
    setup = Setup(points, space.numeric, space.fences, n_neighbors, seed, labels, flags_only=flags_only)
    fitted = fit(setup)
    limit = float(fitted.threshold if threshold is None else threshold)
    flags, scores = fitted.scores > limit, fitted.scores
    # A filled gap is a guess, so only a value that is there can make its row an outlier.
    guessed = (
        np.flatnonzero(flags)[np.isnan(observed[flags][:, space.numeric]).any(axis=1)]
        if method != "supervised"
        else np.empty(0, int)
    )
    excused = guessed[~(np.abs(space.fences.deviations(observed[guessed])) > FAR).any(axis=1)]
    flags[excused], scores[excused] = False, limit
    times = _times(frame, time) if time or (method == "auto" and time is None) else None
    oddities: list[Oddity] = []
    moments = None
    if space.encoder.features and (group_by or times is not None):
        groups, names = to_labels(frame[group_by]) if group_by else (np.zeros(len(frame), int), np.array([]))
        if group_by:
            names = np.array([f"{group_by} {name}" for name in (*names, "(missing)")])
            oddities, judged = odd_in_group(space, observed, groups, names)
            # A whole group may lie far from the rest. That is what groups are for.
            usual = _usual_for_group(flags, groups) & judged
            flags, scores = flags & ~usual, np.where(flags & usual, limit, scores)
        if times is not None:
            order = np.lexsort((times, groups))
            oddities += odd_in_time(space, observed, order, groups)
            moments = np.argsort(order)
    strongest = {oddity.row: oddity for oddity in sorted(oddities, key=lambda oddity: oddity.strength)}
    for row, oddity in strongest.items():
        flags[row], scores[row] = (
            True,
            max(scores[row], limit + max(abs(limit), 1e-9) * np.log(oddity.strength) / 2 + 1e-9),
        )
    return Survey(Detector(space, fitted.scorer, limit), points, scores, flags, strongest, moments, tuple(setup.notes))


def _usual_for_group(flags: np.ndarray, groups: np.ndarray) -> np.ndarray:
    return pd.Series(flags).groupby(groups).transform("mean").to_numpy() > 0.2


def _times(frame: pd.DataFrame, time: str | None) -> np.ndarray | None:
    if time:
        return to_order(frame[time])
    name = sorted_date_column(frame)
    return None if name is None else np.arange(len(frame))


def sorted_date_column(frame: pd.DataFrame) -> str | None:
    for name, column in frame.items():
        if column.dtype.kind == "M" and column.notna().mean() > 0.9:
            times = column.dropna()
            if times.iloc[0] != times.iloc[-1] and (times.is_monotonic_increasing or times.is_monotonic_decreasing):
                return str(name)
    return None
