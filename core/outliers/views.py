"""Other coordinates for the same points, in which other kinds of outlier stand out."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from ..stored.form import Stored
from .mahalanobis import Ellipsoid
from .method import Scorer

KNOTS = 200
ROWS_AT_ONCE = 100_000


@dataclass(frozen=True, eq=False)
class View(Stored):
    """A change of coordinates. This base class is the identity."""

    def of(self, points: np.ndarray) -> np.ndarray:
        """The points in this view's coordinates."""
        return points


@dataclass(frozen=True, eq=False)
class Whitened(View):
    """Coordinates that are uncorrelated, with unit variance. If `softened`, far ones count by their logarithm."""

    shape: Ellipsoid
    softened: bool = False

    def of(self, points: np.ndarray) -> np.ndarray:
        whitened = ((points - self.shape.centre) @ self.shape.whitening).astype(np.float32)
        return np.arcsinh(whitened, out=whitened) if self.softened else whitened


@dataclass(frozen=True, eq=False)
class Ranked(View):
    """Each column made standard normal by its ranks. Past the fitted range it keeps growing, slowly."""

    knots: np.ndarray
    levels: np.ndarray

    def of(self, points: np.ndarray) -> np.ndarray:
        ranked = np.empty(points.shape, np.float32, order="F")
        for index, (knots, levels) in enumerate(zip(self.knots, self.levels)):
            column = points[:, index]
            ranked[:, index] = np.interp(column, knots, levels)
            outside = np.flatnonzero((column < knots[0]) | (column > knots[-1]))
            ranked[outside, index] += np.arcsinh(column[outside] - np.clip(column[outside], knots[0], knots[-1]))
        return ranked


def learn_ranks(points: np.ndarray) -> Ranked:
    """Fit a rank-based normal transform of each column."""
    count = len(points)
    # Evenly spaced on the normal scale, so the tails have knots too.
    targets = ndtri((np.arange(count) + 0.5) / count)
    places = np.searchsorted(targets, np.linspace(targets[0], targets[-1], KNOTS)).clip(0, count - 1)
    knots, levels = [], []
    for ordered in np.sort(points.T, axis=1):
        ranks = ndtri(
            (np.searchsorted(ordered, ordered, "left") + np.searchsorted(ordered, ordered, "right")) / 2 / count
        )
        knots.append(ordered[places])
        levels.append((ranks[places] - ranks.mean()) / (ranks.std() if ordered[0] < ordered[-1] else 1))
    return Ranked(np.array(knots), np.array(levels))


@dataclass(frozen=True, eq=False)
class ViewScorer(Scorer):
    """Applies a scorer to the points in a view."""

    view: View
    scorer: Scorer

    def score(self, points: np.ndarray) -> np.ndarray:
        return np.concatenate(
            [self.scorer.score(self.view.of(part)) for part in np.array_split(points, len(points) // ROWS_AT_ONCE + 1)]
        )
