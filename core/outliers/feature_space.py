"""The standardised space that detectors work in, and the way back to the user's columns."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..errors import figure, quoted
from ..numeric.order_statistics import column_quantiles, in_order, sorted_blocks
from ..numeric.sampling import sample_rows
from ..stored.form import Stored
from ..tables.dense import LIMIT, NUMBER, Dense, learn_dense
from ..tables.encoding import Encoder, learn_encoder
from .fences import Fences, learn_fences

MAX_LABELS = 12
# With more columns, no covariance is learned for imputation.
MAX_COVARIANCE_COLUMNS = 200
# A value this far out is left out of the scale. In widths of the middle 90% of a column.
WILD = 50


@dataclass(frozen=True, eq=False)
class FeatureSpace(Stored):
    """Encodes a table as standardised points with no missing values, and describes points in the user's terms."""

    encoder: Encoder
    dense: Dense
    fences: Fences
    # For each column of the space: the 5%, 25%, 50%, 75% and 95% points.
    quantiles: np.ndarray
    # For imputation: the ends of each column's usual range, and the columns' covariance.
    ends: np.ndarray
    covariance: np.ndarray | None

    @property
    def numeric(self) -> np.ndarray:
        return self.dense.role == NUMBER if self.encoder.features else np.zeros(1, bool)

    def points(self, frame: pd.DataFrame) -> np.ndarray:
        return self.points_and_missing(frame)[0]

    def points_and_missing(self, frame: pd.DataFrame) -> tuple[np.ndarray, np.ndarray | None]:
        """The points, and a mask of the numbers that were missing and are imputed, or None if none were."""
        if not self.encoder.features:
            return np.zeros((len(frame), 1)), None
        matrix = self.encoder.transform(frame)
        missing = _missing_mask(matrix, self.dense)
        return self.impute(self.dense.transform(matrix), missing), missing

    def impute(self, points: np.ndarray, missing: np.ndarray | None) -> np.ndarray:
        """Impute the missing numbers from the rest of their row, in place."""
        if missing is not None and self.covariance is not None:
            _impute_conditional_means(points, missing, self.covariance, self.ends)
        return points

    def name(self, index: int) -> str:
        """The name of the feature behind a column of the space."""
        return self.encoder.features[self.dense.source[index]].name

    def value(self, index: int, standard: float) -> float:
        """A standardised value in the user's units, without the rounding error that standardising added."""
        value = standard * self.dense.scale[index] + self.dense.centre[index]
        return float(f"{value:.10g}") if abs(value) > 1e-12 * self.dense.scale[index] else 0.0

    def describe(self, index: int, point: np.ndarray) -> str:
        """One value of a point in words, such as `pressure 912` or `plan "gold"`."""
        feature = self.encoder.features[self.dense.source[index]]
        if feature.kind != "text":
            beyond = "beyond " if abs(point[index]) >= LIMIT else ""
            return f"{feature.name} {beyond}{figure(self.value(index, point[index]))}"
        roles = self.dense.role[(self.dense.source == self.dense.source[index]) & (point > 0.5)]
        return f"{feature.name} " + (
            "(a less common value)"
            if not len(roles)
            else "(missing)"
            if roles[0] < 0
            else quoted(feature.labels[roles[0]])
        )


def _impute_conditional_means(
    points: np.ndarray, missing: np.ndarray, covariance: np.ndarray, ends: np.ndarray
) -> None:
    """Impute each missing value by its conditional mean, so that it does not break the correlations between columns."""
    rows = np.flatnonzero(missing.any(axis=1))
    patterns = pd.factorize(
        np.ascontiguousarray(np.packbits(missing[rows], axis=1)).view(f"S{-(-missing.shape[1] // 8)}").ravel()
    )[0]
    precision = np.linalg.inv(covariance)
    for members in np.split(rows[np.argsort(patterns, kind="stable")], np.cumsum(np.bincount(patterns))[:-1]):
        absent = missing[members[0]]
        weights = -np.linalg.solve(precision[np.ix_(absent, absent)], precision[np.ix_(absent, ~absent)])
        known = np.clip(points[np.ix_(members, ~absent)], ends[0, ~absent], ends[1, ~absent])
        points[np.ix_(members, absent)] = np.clip(known @ weights.T, ends[0, absent], ends[1, absent])


def learn_space(frame: pd.DataFrame) -> tuple[FeatureSpace, np.ndarray, np.ndarray, dict[str, str]]:
    """Learn the feature space of a table.

    Returns the space, the table's points in it, the same with NaN for missing values, and why each dropped column was
    left out.
    """
    encoder, dropped = learn_encoder(frame, constants=True)
    matrix = encoder.transform(frame)
    dense = _without_wild_values(learn_dense(matrix, encoder, max_labels=MAX_LABELS, for_weights=False), matrix)
    points = dense.transform(matrix) if encoder.features else np.zeros((len(frame), 1))
    numeric = dense.role == NUMBER if encoder.features else np.zeros(1, bool)
    missing = _missing_mask(matrix, dense)
    observed = points if missing is None else np.where(missing, np.nan, points)
    sample = observed.T.take(sample_rows(len(points), 20_000), axis=1).T
    quantiles = np.nan_to_num(column_quantiles(sample, [0.005, 0.05, 0.25, 0.5, 0.75, 0.95, 0.995]))
    # In a short table a wild value is the end of its column, and its square would leave no digits for the others.
    ends, covariance = np.clip(quantiles[[0, -1]], -WILD, WILD), None
    if sample.shape[1] <= MAX_COVARIANCE_COLUMNS:
        bounded, pairs = np.clip(sample, *ends, out=sample), len(sample)
        if missing is not None:
            present = 1.0 - np.isnan(bounded)
            bounded[present == 0], pairs = 0, present.T @ present
        # Each pair from the rows that have both, then made positive definite.
        variances, axes = np.linalg.eigh(bounded.T @ bounded / (pairs + 5))
        covariance = axes * np.maximum(variances, 0.02) @ axes.T
    fences = learn_fences(observed, numeric, -dense.centre / dense.scale)
    space = FeatureSpace(encoder, dense, fences, quantiles[1:-1], ends, covariance)
    return space, space.impute(points, missing), observed, dropped


def _without_wild_values(dense: Dense, matrix: np.ndarray) -> Dense:
    """Standardise again without the wild values. One 1e20 would squeeze the rest of its column into a point."""
    centre, scale = dense.centre.copy(), dense.scale.copy()
    numbers, rows = np.flatnonzero(dense.role == NUMBER), sample_rows(len(matrix), 10_000)
    places = np.zeros(matrix.shape[1], int)
    places[dense.source[numbers]] = numbers
    lows, highs = np.fmin.reduce(matrix, axis=0), np.fmax.reduce(matrix, axis=0)
    for columns, values in sorted_blocks(matrix, dense.source[numbers], rows):
        ordered, fills = in_order(values), dense.fill[places[columns]]
        trim = np.maximum(1, ordered.count // 20)
        widths = (ordered.at(ordered.count - 1 - trim) - ordered.at(trim))[:, 0]
        reaches = np.maximum(highs[columns] - fills, fills - lows[columns])
        for line in np.flatnonzero((reaches > WILD * widths) & (ordered.count[:, 0] >= 5)):
            offsets, width = values[line, : ordered.count[line, 0]] - fills[line], widths[line]
            if not width and np.count_nonzero(offsets) > 2:  # mostly one value
                width = np.median(np.abs(offsets[offsets != 0]))
            if reaches[line] > WILD * width > 0:
                inliers, index = offsets[np.abs(offsets) <= WILD * width], places[columns[line]]
                centre[index], scale[index] = fills[line] + inliers.mean(), inliers.std()
    return replace(dense, centre=centre, scale=scale)


def _missing_mask(matrix: np.ndarray, dense: Dense) -> np.ndarray | None:
    if not np.isnan(matrix.sum()):
        return None
    missing = np.isnan(matrix)[:, dense.source] & (dense.role == NUMBER)
    return missing if missing.any() else None
