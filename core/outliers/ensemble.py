"""The ranking behind `auto`: the mean of standardised log scores from detectors that fail in different ways."""

from dataclasses import dataclass, replace

import numpy as np

from ..numeric.sampling import sample_rows
from .columnwise import has_third_value
from .knn import fit_distances
from .mahalanobis import Ellipsoid, ellipsoid, trimmed
from .method import DetectorInput, Scorer
from .shared_direction import fit_shared_direction
from .subsample_distance import fit_subsample_distance
from .views import Ranked, ViewScorer, Whitened, learn_ranks

SAMPLE_ROWS, REFERENCE_ROWS, NEIGHBOURS = 10_000, 2048, 10
# The share of the rows, the most ordinary ones, that the detectors are fitted to.
CORE_SHARE = 0.75
# The share of the rows, the most outlying ones, that show which way anomalies lie.
SUSPECT_SHARE = 0.015
# What that direction counts for, beside 1 for each distance, if those rows all agree on it.
DIRECTION_WEIGHT = 1.5
# The step of an evenly split flag, in standard deviations. Standardising alone puts a rare flag's rows far out.
FLAG_STEP = 2.0
# Added to each variance, so that an axis along which the core rows hardly vary does not outweigh all others.
RIDGE = 0.003


@dataclass(frozen=True, eq=False)
class Ensemble(Scorer):
    """The weighted mean of its members' standardised log scores."""

    members: tuple[Scorer, ...]
    floors: np.ndarray
    means: np.ndarray
    deviations: np.ndarray
    weights: np.ndarray | None = None

    def standardise(self, scores: np.ndarray) -> np.ndarray:
        return (np.log(scores + self.floors) - self.means) / self.deviations

    def each(self, points: np.ndarray) -> np.ndarray:
        """The standardised scores, with a column for each member."""
        return self.standardise(np.stack([member.score(points) for member in self.members], axis=1))

    def score(self, points: np.ndarray) -> np.ndarray:
        return np.average(self.each(points), axis=1, weights=self.weights)


def combine(members: list[Scorer], scores: list[np.ndarray]) -> tuple[Ensemble, np.ndarray]:
    """Build an ensemble from members and their training scores. Also returns those scores, standardised."""
    table = np.stack(scores, axis=1)
    floors = 0.02 * table.mean(axis=0) + 1e-12
    logs = np.log(table + floors)
    ensemble = Ensemble(tuple(members), floors, logs.mean(axis=0), np.maximum(logs.std(axis=0), 1e-3))
    return ensemble, ensemble.standardise(table)


def _flag_factors(points: np.ndarray) -> np.ndarray:
    """A factor for each column that puts the two values of a flag FLAG_STEP apart, however rare one of them is."""
    spans = np.ptp(points, axis=0)
    return np.divide(FLAG_STEP, spans, out=np.ones(len(spans)), where=~has_third_value(points) & (spans > 0))


def _half_ranked(ranks: Ranked, medians: np.ndarray, factors: np.ndarray) -> Ranked:
    """The mean of a value's normal rank and its softened distance from the median. Ranks alone close every gap."""
    return replace(ranks, levels=(ranks.levels + np.arcsinh((ranks.knots - medians[:, None]) * factors[:, None])) / 2)


def _ranking(scores: list[np.ndarray]) -> np.ndarray:
    return combine([], scores)[1].mean(axis=1)


def _core(ranking: np.ndarray) -> np.ndarray:
    """The positions of the most ordinary rows."""
    return np.flatnonzero(ranking <= np.quantile(ranking, CORE_SHARE))


def _rough_ranking(points: np.ndarray, ranked: np.ndarray, seed: int) -> np.ndarray:
    """A first ranking, by detectors that are fitted to all the rows."""
    whitened = Whitened(trimmed(points, 0.8, 1e-2)).of(points)
    to_median = np.linalg.norm(ranked - np.median(ranked, axis=0), axis=1)
    return _ranking([to_median, *(fit_subsample_distance(view, seed).score(view) for view in (ranked, whitened))])


def fit_ensemble(setup: DetectorInput) -> tuple[Ensemble, np.ndarray]:
    """Fit the ensemble, and score every row.

    Three members measure a distance. They are fitted to the core rows alone, so outliers neither distort the covariance
    nor serve as neighbours. The fourth looks the way that their highest scores lie, and counts as far as those agree.
    """
    rows = setup.sample(SAMPLE_ROWS, "Fitted the ensemble")
    points, seed = setup.points[rows], setup.seed
    factors, ranks = _flag_factors(points), learn_ranks(points)
    ranks = replace(ranks, levels=ranks.levels * _flag_factors(ranks.levels.T)[:, None])
    core = _core(_rough_ranking(points * factors, ranks.of(points), seed))
    shape = ellipsoid(points[core] * factors, RIDGE)
    shape = Ellipsoid(shape.centre / factors, factors[:, None] * shape.whitening)
    members: list[Scorer] = [
        ViewScorer(view, fit_subsample_distance(view.of(points[core]), seed + 1))
        for view in (Whitened(shape), Whitened(shape, softened=True))
    ]
    scores = [member.score(points) for member in members]
    view = _half_ranked(ranks, np.median(points, axis=0), factors)
    seen = view.of(points)
    near, distances = fit_distances(seen, core[sample_rows(len(core), REFERENCE_ROWS, seed)], NEIGHBOURS)
    by_distance = _ranking([*scores, distances])
    suspects = np.flatnonzero(by_distance >= np.quantile(by_distance, 1 - SUSPECT_SHARE))
    direction, agreement = fit_shared_direction(seen, _core(by_distance), suspects)
    members += [ViewScorer(view, near), ViewScorer(view, direction)]
    ensemble, standard = combine(members, [*scores, distances, direction.score(seen)])
    ensemble = replace(ensemble, weights=np.array([1, 1, 1, DIRECTION_WEIGHT * agreement]))
    ranking = np.empty(len(rows)) if len(rows) == len(setup.points) else ensemble.score(setup.points)
    ranking[rows] = np.average(standard, axis=1, weights=ensemble.weights)
    return ensemble, ranking
