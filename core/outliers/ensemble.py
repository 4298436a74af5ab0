"""The ranking behind `auto`: the mean of standardised log scores from detectors that fail in different ways."""

from dataclasses import dataclass

import numpy as np

from ..numeric.sampling import sample_rows
from .knn import fit_distances
from .mahalanobis import ellipsoid, trimmed
from .method import DetectorInput, Scorer
from .subsample_distance import fit_subsample_distance
from .views import ViewScorer, Whitened, learn_ranks

SAMPLE_ROWS, REFERENCE_ROWS, NEIGHBOURS = 10_000, 2048, 10
# The share of the rows, the most ordinary ones, that the detectors are fitted to.
CORE_SHARE = 0.85


@dataclass(frozen=True, eq=False)
class Ensemble(Scorer):
    """The mean of its members' standardised log scores."""

    members: tuple[Scorer, ...]
    floors: np.ndarray
    means: np.ndarray
    deviations: np.ndarray

    def standardise(self, scores: np.ndarray) -> np.ndarray:
        return (np.log(scores + self.floors) - self.means) / self.deviations

    def each(self, points: np.ndarray) -> np.ndarray:
        """The standardised scores, with a column for each member."""
        return self.standardise(np.stack([member.score(points) for member in self.members], axis=1))

    def score(self, points: np.ndarray) -> np.ndarray:
        return self.each(points).mean(axis=1)


def combine(members: list[Scorer], scores: list[np.ndarray]) -> tuple[Ensemble, np.ndarray]:
    """Build an ensemble from members and their training scores. Also returns those scores, standardised."""
    table = np.stack(scores, axis=1)
    floors = 0.02 * table.mean(axis=0) + 1e-12
    logs = np.log(table + floors)
    ensemble = Ensemble(tuple(members), floors, logs.mean(axis=0), np.maximum(logs.std(axis=0), 1e-3))
    return ensemble, ensemble.standardise(table)


def _core(points: np.ndarray, ranked: np.ndarray, seed: int) -> np.ndarray:
    """The rows that a first, rough ensemble finds most ordinary."""
    whitened = Whitened(trimmed(points, 0.8, 1e-2)).of(points)
    scores = [
        np.linalg.norm(ranked - np.median(ranked, axis=0), axis=1),
        *(fit_subsample_distance(view, seed).score(view) for view in (ranked, whitened)),
    ]
    rough = combine([], scores)[1].mean(axis=1)
    return np.flatnonzero(rough <= np.quantile(rough, CORE_SHARE))


def fit_ensemble(setup: DetectorInput) -> tuple[Ensemble, np.ndarray]:
    """Fit the ensemble, and score every row.

    Every detector is fitted to the core rows alone, so outliers neither distort the covariance nor serve as neighbours.
    """
    rows = setup.sample(SAMPLE_ROWS, "Fitted the ensemble")
    points, seed = setup.points[rows], setup.seed
    ranks = learn_ranks(points)
    core = _core(points, ranks.of(points), seed)
    shape = ellipsoid(points[core], 1e-3)
    softened = Whitened(shape, softened=True)
    members: list[Scorer] = [
        ViewScorer(view, fit_subsample_distance(view.of(points[core]), seed + 1))
        for view in (Whitened(shape), softened)
    ]
    scores = [member.score(points) for member in members]
    near, distances = fit_distances(ranks.of(points), core[sample_rows(len(core), REFERENCE_ROWS, seed)], NEIGHBOURS)
    ensemble, standard = combine([*members, ViewScorer(ranks, near)], [*scores, distances])
    ranking = np.empty(len(rows)) if len(rows) == len(setup.points) else ensemble.score(setup.points)
    ranking[rows] = standard.mean(axis=1)
    return ensemble, ranking
