"""The standardised space that detectors work in, and the way back to the user's columns."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..errors import figure, quoted
from ..frozen import Frozen
from ..sampling import sample_rows
from ..tables.dense import NUMBER, Dense, learn_dense
from ..tables.encoding import Encoder, learn_encoder
from .fences import Fences, learn_fences

MAX_LABELS = 12
FAR = 3.5
MAX_PROBED = 12
MAX_RELATED = 200


@dataclass(frozen=True, eq=False)
class Space(Frozen):
    encoder: Encoder
    dense: Dense
    fences: Fences
    # For each column of the space: the 5%, 25%, 50%, 75% and 95% points.
    quantiles: np.ndarray
    # For filling gaps: the ends of each column's usual range, and how the columns move together.
    ends: np.ndarray
    covariance: np.ndarray | None

    @property
    def numeric(self) -> np.ndarray:
        return self.dense.role == NUMBER if self.encoder.features else np.zeros(1, bool)

    def points(self, frame: pd.DataFrame) -> np.ndarray:
        if not self.encoder.features:
            return np.zeros((len(frame), 1))
        matrix = self.encoder.transform(frame)
        return self.filled(self.dense.transform(matrix), _gaps(matrix, self.dense))

    def filled(self, points: np.ndarray, gaps: np.ndarray | None) -> np.ndarray:
        if gaps is not None and self.covariance is not None:
            _fill_from_others(points, gaps, self.covariance, self.ends)
        return points

    def name(self, index: int) -> str:
        return self.encoder.features[self.dense.source[index]].name

    def value(self, index: int, standard: float) -> float:
        """In the user's units, less the rounding that standardising added."""
        value = standard * self.dense.scale[index] + self.dense.centre[index]
        return float(f"{value:.10g}") if abs(value) > 1e-12 * self.dense.scale[index] else 0.0

    def describe(self, index: int, point: np.ndarray) -> str:
        """Such as `pressure 912` or `plan "gold"`."""
        feature = self.encoder.features[self.dense.source[index]]
        if feature.kind != "text":
            return f"{feature.name} {figure(self.value(index, point[index]))}"
        roles = self.dense.role[(self.dense.source == self.dense.source[index]) & (point > 0.5)]
        return f"{feature.name} " + (
            "(rare)" if not len(roles) else "(missing)" if roles[0] < 0 else quoted(feature.labels[roles[0]])
        )

    def describe_extreme(self, index: int, point: np.ndarray) -> str:
        _, lower, median, upper, _ = self.quantiles[:, index]
        side = f"{'above' if point[index] > median else 'below'} the median {figure(self.value(index, median))}"
        if upper == lower:
            return f"{self.describe(index, point)} is far {side}"
        distance = abs(point[index] - median) / ((upper - lower) / 1.349)
        return (
            f"{self.describe(index, point)} is {figure(round(distance, int(distance < 10)))} robust standard "
            f"deviations {side}"
        )

    def drivers(self, score: Callable[[np.ndarray], np.ndarray], points: np.ndarray, most: int = 3) -> list[list[int]]:
        """For each row, the columns that lower its score most when set to their usual value."""
        if not len(points) or not self.encoder.features:
            return [[] for _ in points]
        usual, sources = self.quantiles[2], self.dense.source
        firsts = np.flatnonzero(np.diff(sources, prepend=-1))
        distance = np.maximum.reduceat(np.abs(points - usual), firsts, axis=1)
        suspects = np.argsort(-distance, axis=1, kind="stable")[:, :MAX_PROBED]
        before = score(points)
        drops = np.stack(
            [before - score(np.where(sources == sources[firsts[s], None], usual, points)) for s in suspects.T], axis=1
        )
        # Where no single column helps, as when each is only odd beside the other, the farthest ones are named.
        drops = np.where(drops.max(axis=1, keepdims=True) > 0, drops, np.take_along_axis(distance, suspects, axis=1))
        ranks = np.argsort(-drops, axis=1, kind="stable")[:, :most]
        return [
            [int(firsts[columns[rank]]) for rank in order if drop[rank] >= 0.25 * drop[order[0]]]
            for columns, drop, order in zip(suspects, drops, ranks)
        ]

    def explain(
        self, score: Callable[[np.ndarray], np.ndarray], points: np.ndarray
    ) -> list[tuple[list[int], bool, str]]:
        """For each row: the columns to blame, whether they are extreme in themselves, and that in words."""
        deviations = np.abs(self.fences.deviations(points)) if self.encoder.features else np.zeros(points.shape)
        is_extreme = deviations.max(axis=1) > FAR
        subtle = iter(self.drivers(score, points[~is_extreme]))
        explained = []
        for point, far, extreme in zip(points, deviations, is_extreme):
            if extreme:
                columns = [int(index) for index in np.argsort(-far)[:3] if far[index] > FAR]
                text = "; ".join(self.describe_extreme(index, point) for index in columns)
            else:
                columns = next(subtle)
                first, *rest = [self.describe(index, point) for index in columns] or ["the row"]
                text = f"{first} is unusual beside " + (" and ".join(rest) or "the row's other values")
            explained.append((columns, bool(extreme), text))
        return explained


def _fill_from_others(points: np.ndarray, gaps: np.ndarray, covariance: np.ndarray, ends: np.ndarray) -> None:
    """Put in each gap what the row's other values predict, so that it does not break the relations between columns."""
    rows = np.flatnonzero(gaps.any(axis=1))
    patterns = pd.factorize(
        np.ascontiguousarray(np.packbits(gaps[rows], axis=1)).view(f"S{-(-gaps.shape[1] // 8)}").ravel()
    )[0]
    precision = np.linalg.inv(covariance)
    for members in np.split(rows[np.argsort(patterns, kind="stable")], np.cumsum(np.bincount(patterns))[:-1]):
        missing = gaps[members[0]]
        weights = -np.linalg.solve(precision[np.ix_(missing, missing)], precision[np.ix_(missing, ~missing)])
        known = np.clip(points[np.ix_(members, ~missing)], ends[0, ~missing], ends[1, ~missing])
        points[np.ix_(members, missing)] = np.clip(known @ weights.T, ends[0, missing], ends[1, missing])


def learn_space(frame: pd.DataFrame, constants: bool = True) -> tuple[Space, np.ndarray, np.ndarray, dict[str, str]]:
    """The space; the frame's points in it; the same with NaN for gaps; and why each other column was left out."""
    encoder, dropped = learn_encoder(frame, constants=constants)
    matrix = encoder.transform(frame)
    dense = learn_dense(matrix, encoder, max_labels=MAX_LABELS, for_weights=False)
    points = dense.transform(matrix) if encoder.features else np.zeros((len(frame), 1))
    numeric = dense.role == NUMBER if encoder.features else np.zeros(1, bool)
    gaps = _gaps(matrix, dense)
    observed = points if gaps is None else np.where(gaps, np.nan, points)
    sample = observed[sample_rows(len(points), 20_000)]
    sample = np.where(np.isnan(sample).all(axis=0), 0, sample)
    quantiles = (np.quantile if gaps is None else np.nanquantile)(
        sample, [0.005, 0.05, 0.25, 0.5, 0.75, 0.95, 0.995], axis=0
    )
    covariance = None
    if sample.shape[1] <= MAX_RELATED:
        present = 1.0 - np.isnan(sample)
        bounded = np.nan_to_num(np.clip(sample, quantiles[0], quantiles[-1]))
        # Each pair from the rows that have both, then made positive definite.
        variances, axes = np.linalg.eigh(bounded.T @ bounded / (present.T @ present + 5))
        covariance = axes * np.maximum(variances, 0.02) @ axes.T
    space = Space(encoder, dense, learn_fences(observed, numeric), quantiles[1:-1], quantiles[[0, -1]], covariance)
    return space, space.filled(points, gaps), observed, dropped


def _gaps(matrix: np.ndarray, dense: Dense) -> np.ndarray | None:
    if not np.isnan(matrix.sum()):
        return None
    gaps = np.isnan(matrix)[:, dense.source] & (dense.role == NUMBER)
    return gaps if gaps.any() else None
