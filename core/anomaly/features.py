"""The features of an anomaly model: the columns made more Gaussian, and ratios that separate the anomalies."""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from ..metrics.thresholds import sweep
from ..numeric.sampling import sample_rows
from ..outliers.feature_space import FeatureSpace
from ..stored.form import Stored
from .transforms import Transform, choose_transform

MAX_RATIOS, MAX_RATIO_COLUMNS, MIN_RATIO_GAIN = 3, 30, 0.03


@dataclass(frozen=True, eq=False)
class DerivedFeature(Stored):
    """Column `top` through a transform, or the logarithm of its ratio to column `bottom`; then standardised."""

    top: int
    bottom: int | None = None
    transform: Transform | None = None
    floors: tuple[float, ...] = ()
    mean: float = 0.0
    deviation: float = 1.0

    def compute(self, space: FeatureSpace, points: np.ndarray) -> np.ndarray:
        if self.transform:
            values = self.transform.apply(raw_values(space, points, self.top))
        else:
            top, bottom = (
                np.maximum(raw_values(space, points, c or 0), floor)
                for c, floor in zip((self.top, self.bottom), self.floors)
            )
            values = np.log(top / bottom)
        return (values - self.mean) / self.deviation

    def standardised(self, space: FeatureSpace, points: np.ndarray) -> DerivedFeature:
        values = self.compute(space, points)
        return replace(self, mean=float(values.mean()), deviation=float(values.std()) or 1.0)


def raw_values(space: FeatureSpace, points: np.ndarray, column: int) -> np.ndarray:
    """One column of standardised points, back in the user's units."""
    return points[:, column] * space.dense.scale[column] + space.dense.centre[column]


@dataclass(frozen=True, eq=False)
class Features(Stored):
    """The feature space of an anomaly model, with its transformed columns and added ratios."""

    space: FeatureSpace
    transforms: tuple[DerivedFeature, ...] = ()
    ratios: tuple[DerivedFeature, ...] = ()

    def expand(self, points: np.ndarray) -> np.ndarray:
        """The points with the transforms applied and the ratios appended."""
        if not (self.transforms or self.ratios):
            return points
        expanded = np.empty((len(points), points.shape[1] + len(self.ratios)), order="F")
        expanded[:, : points.shape[1]] = points
        places = [*(feature.top for feature in self.transforms), *range(points.shape[1], expanded.shape[1])]
        for place, feature in zip(places, self.transforms + self.ratios):
            expanded[:, place] = feature.compute(self.space, points)
        return np.clip(expanded, -1e12, 1e12, out=expanded)

    def describe(self) -> dict[str, str]:
        """Why each transformed or added feature is there, by name."""
        name = self.space.name
        transformed = {
            name(f.top): f"kept, made more Gaussian by {f.transform.name}" for f in self.transforms if f.transform
        }
        return transformed | {
            f"{name(f.top)} / {name(f.bottom or 0)}": "added: it separates the validation anomalies better"
            for f in self.ratios
        }


def with_transforms(features: Features, normal: np.ndarray) -> Features:
    """Add a transform for each numeric column that is skewed in the `normal` rows."""
    space, sample = features.space, normal[sample_rows(len(normal), 5000)]
    chosen = {
        int(column): choose_transform(raw_values(space, sample, column))
        for column in np.flatnonzero(space.numeric).tolist()
    }
    derived = (DerivedFeature(column, transform=transform) for column, transform in chosen.items() if transform)
    return replace(features, transforms=tuple(feature.standardised(space, sample) for feature in derived))


def with_ratios(features: Features, normal: np.ndarray, validation: np.ndarray, truth: np.ndarray) -> Features:
    """Add ratios one at a time, while they raise a plain Gaussian's average precision on the validation rows."""
    space, normal = features.space, normal[sample_rows(len(normal), 5000)]
    rows = sample_rows(len(validation), 5000, classes=truth.astype(int))
    validation, truth = validation[rows], truth[rows]
    least = {int(column): float(raw_values(space, normal, column).min()) for column in space.fences.varying.tolist()}
    positive = [column for column in least if least[column] > 1e-9 * space.dense.scale[column]]
    if truth.sum() < 3 or len(positive) < 2:
        return features
    # A ratio is stable, and so informative, only where its two columns are correlated.
    correlations = np.abs(np.corrcoef(normal[:, positive] + 1e-9 * np.arange(len(normal))[:, None], rowvar=False))
    pairs = sorted(combinations(range(len(positive)), 2), key=lambda pair: -correlations[pair])[: MAX_RATIO_COLUMNS * 5]
    columns = [(positive[a], positive[b]) for a, b in pairs]
    candidates = [
        DerivedFeature(a, b, floors=(least[a] / 100, least[b] / 100)).standardised(space, normal) for a, b in columns
    ]
    squares = [candidate.compute(space, validation) ** 2 for candidate in candidates]
    scores, chosen = (features.expand(validation) ** 2).sum(axis=1), []
    needed = max(MIN_RATIO_GAIN, 1 / truth.sum())
    for _ in range(min(MAX_RATIOS, len(candidates))):
        precisions = [sweep(truth, scores + square).average_precision for square in squares]
        best = int(np.argmax(precisions))
        if precisions[best] < sweep(truth, scores).average_precision + needed:
            break
        scores = scores + squares.pop(best)
        chosen.append(candidates.pop(best))
    return replace(features, ratios=tuple(chosen))
