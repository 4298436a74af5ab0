"""Detect the outliers of a whole table: score and flag every row, and on request explain each outlier."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from ..stored.form import Stored
from ..tables.periods import to_order
from ..tables.roles import ColumnRoles
from ..tables.values import to_labels
from . import METHODS
from .causes import clustered, likely_cause
from .contextual import ContextOutlier, group_outliers, time_outliers
from .feature_space import FeatureSpace, learn_space
from .method import DetectorFit, DetectorInput, Scorer
from .reasons import Attribution, depends_on_imputation, explain


@dataclass(frozen=True, eq=False)
class Detector(Stored):
    """A fitted outlier model, which scores new rows one by one."""

    space: FeatureSpace
    scorer: Scorer
    threshold: float

    def anomaly_score(self, frame: pd.DataFrame) -> np.ndarray:
        return self.scorer.score(self.space.points(frame))


@dataclass(frozen=True)
class OutlyingCell:
    """A value that makes its row an outlier, and what would be typical in its place."""

    column: str
    typical: float
    # Whether it is an outlier only in its context, so that clipping to the column's range would not move it.
    local: bool


@dataclass(frozen=True)
class Outlier:
    """A flagged row, by position, with its kind (global, local or collective), likely cause and reason."""

    row: int
    kind: str
    cause: str
    reason: str
    cells: tuple[OutlyingCell, ...]

    @property
    def sentence(self) -> str:
        return f"{self.reason} ({self.kind} outlier{f', likely {self.cause}' if self.cause else ''})"


@dataclass(frozen=True)
class Detection:
    """The scores and flags of one table, with what is needed to explain them."""

    detector: Detector
    points: np.ndarray
    scores: np.ndarray
    flags: np.ndarray
    context_outliers: dict[int, ContextOutlier]
    # Each row's place in time, if the table has an order.
    time_ranks: np.ndarray | None
    notes: tuple[str, ...]
    # Which numbers of the flagged rows were missing, and are imputed.
    missing: np.ndarray | None = None
    # Every contextual outlier of a row, by column. `context_outliers` holds the strongest.
    context_cells: dict[int, dict[int, ContextOutlier]] = field(default_factory=dict)

    @cached_property
    def outliers(self) -> list[Outlier]:
        """The flagged rows with their explanations, which are computed on first use."""
        space, rows = self.detector.space, np.flatnonzero(self.flags)
        time_ranks = set() if self.time_ranks is None else set(self.time_ranks[rows].tolist())
        attributions = explain(
            space, self.detector.scorer.deciding_scorer(self.detector.threshold).score, self.points[rows], self.missing
        )
        found = []
        for row, in_cluster, attribution in zip(rows.tolist(), clustered(self.points, self.flags), attributions):
            contextual, point = self.context_outliers.get(row), self.points[row]
            if contextual and contextual.kind == "collective":
                kind, cause, reason = contextual.kind, "a stuck sensor", contextual.reason
            elif contextual and (
                not attribution.extreme or (contextual.grouped and attribution.columns == [contextual.column])
            ):
                kind, reason = "global" if attribution.extreme else contextual.kind, contextual.reason
                cause = likely_cause(space, [contextual.column], point, typical=contextual.expected)
            else:
                in_run = self.time_ranks is not None and bool(
                    {self.time_ranks[row] - 1, self.time_ranks[row] + 1} & time_ranks
                )
                cause = (
                    likely_cause(space, attribution.columns, point, in_cluster, in_run)
                    if attribution.extreme or in_cluster
                    else ""
                )
                kind = (
                    "collective"
                    if cause == "rows from another source"
                    else "global"
                    if attribution.extreme
                    else "local"
                )
                reason = attribution.reason
            found.append(Outlier(row, kind, cause, reason, self._cells(row, attribution)))
        return found

    def _cells(self, row: int, attribution: Attribution) -> tuple[OutlyingCell, ...]:
        """The cells of an outlier that a repair would change."""
        space, in_context = self.detector.space, self.context_cells.get(row, {})
        numbers = [column for column in attribution.columns if space.numeric[column]]
        typical = {column: space.quantiles[2, column] for column in numbers} if attribution.extreme else {}
        if numbers and not attribution.extreme and not in_context:
            # The median would not fit the rest of the row either.
            point, masked = self.points[[row]], np.arange(self.points.shape[1])[None] == numbers[0]
            typical[numbers[0]] = space.impute(np.where(masked, space.quantiles[2], point), masked)[0, numbers[0]]
        clippable = {c for c in numbers if attribution.extreme and not (c in in_context and in_context[c].grouped)}
        typical |= {column: contextual.expected for column, contextual in in_context.items()}
        return tuple(
            OutlyingCell(space.name(c), space.value(c, value), c not in clippable) for c, value in typical.items()
        )


def detect_outliers(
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
    detector: Detector | None = None,
) -> Detection:
    """Fit `method` to a table and flag its outliers.

    With no `time`, `auto` follows the order of a sorted date column. A given `detector` is not fitted again.
    """
    fit = METHODS.load(method)
    roles = ColumnRoles.named(frame.columns, group=group_by, time=time)
    group_by, time, features = roles.group, roles.time, roles.features(frame)
    if detector:
        space, (points, missing) = detector.space, detector.space.points_and_missing(features)
        observed = points if missing is None else np.where(missing, np.nan, points)
    else:
        space, points, observed, _ = learn_space(features)
    setup = DetectorInput(points, space.numeric, space.fences, n_neighbors, seed, labels, flags_only=flags_only)
    fitted = DetectorFit(detector.scorer, detector.scorer.score(points), detector.threshold) if detector else fit(setup)
    limit = float(fitted.threshold if threshold is None else threshold)
    flags, scores = fitted.scores > limit, fitted.scores
    if method == "supervised":
        # A known outlier is one, whatever the trees that did not see it say.
        missed = (np.asarray(labels) == 1) & ~flags
        flags[missed], scores[missed] = True, np.nextafter(limit, np.inf)
    elif observed is not points:
        # An imputed value is a guess, so only observed values can make a row an outlier.
        imputed = np.flatnonzero(flags)[np.isnan(observed[flags]).any(axis=1)]
        score = fitted.scorer.deciding_scorer(limit).score
        unflagged = imputed[depends_on_imputation(space, score, limit, points[imputed], np.isnan(observed[imputed]))]
        flags[unflagged], scores[unflagged] = False, limit
    time = time or (sorted_date_column(frame) if method == "auto" else None)
    times = to_order(frame[time]) if time else None
    context_outliers: list[ContextOutlier] = []
    time_ranks = None
    if space.encoder.features and (group_by or times is not None):
        groups, names = to_labels(frame[group_by]) if group_by else (np.zeros(len(frame), int), np.array([]))
        if group_by:
            names = np.array([f"{group_by} {name}" for name in (*names, "(missing)")])
            context_outliers, judged = group_outliers(space, observed, groups, names)
            # A whole group may lie far from the rest. That is what groups are for.
            usual = _usual_for_group(flags, groups) & judged
            flags, scores = flags & ~usual, np.where(flags & usual, limit, scores)
        if times is not None:
            order = np.lexsort((times, groups))
            context_outliers += time_outliers(space, observed, order, groups, times)
            time_ranks = np.argsort(order)
    strongest: dict[int, ContextOutlier] = {}
    cells: dict[int, dict[int, ContextOutlier]] = {}
    for contextual in sorted(context_outliers, key=lambda contextual: contextual.strength):
        row = contextual.row
        weaker = cells.setdefault(row, {}).get(contextual.column, contextual)
        strongest[row], cells[row][contextual.column] = (
            contextual,
            replace(contextual, grouped=contextual.grouped or weaker.grouped),
        )
        past = max(abs(limit), 1e-9) * np.log(contextual.strength) / 2 + 1e-9
        flags[row], scores[row] = True, max(scores[row], limit + past)
    detector, missing = Detector(space, fitted.scorer, limit), np.isnan(observed[flags])
    return Detection(detector, points, scores, flags, strongest, time_ranks, tuple(setup.notes), missing, cells)


def _usual_for_group(flags: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """A mask of the rows in groups of which over a fifth is flagged."""
    return pd.Series(flags).groupby(groups).transform("mean").to_numpy() > 0.2


def sorted_date_column(frame: pd.DataFrame) -> str | None:
    """The first date column that is nearly complete and sorted either way, if any."""
    for name, column in frame.items():
        if column.dtype.kind == "M" and column.notna().mean() > 0.9:
            times = column.dropna()
            if times.iloc[0] != times.iloc[-1] and (times.is_monotonic_increasing or times.is_monotonic_decreasing):
                return str(name)
    return None
