"""Model the normal rows with an ensemble. With enough labelled anomalies, add a classifier on top of it.

The classifier sees the features and the ensemble's scores. A row that is more abnormal than almost any normal row
is flagged whatever the classifier says, which catches kinds of anomaly that the labels lack.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..metrics.thresholds import sweep
from ..numeric.nearest_neighbours import build_index
from ..numeric.sampling import sample_rows
from ..outliers.auto import squash
from ..outliers.ensemble import Ensemble, combine
from ..outliers.fences import upper_fence
from ..outliers.knn import NeighbourDistance
from ..outliers.mahalanobis import ellipsoid
from ..outliers.method import DetectorFit, DetectorInput, Scorer
from ..outliers.supervised import TreeVotes, fit_votes, labelled_rows
from ..outliers.views import ROWS_AT_ONCE, View, ViewScorer, Whitened, learn_ranks
from ..splitting import anomaly_folds
from .logistic_votes import LogisticVotes, fit_logistic_votes

REFERENCE_ROWS, NEIGHBOURS = 8192, 3
# With one labelled anomaly, no fold could both learn from one and be tested on another.
MIN_ANOMALIES = 2
# The share of the classifier's vote that goes to logistic regression. Extra trees have the rest.
LOGISTIC_SHARE = 0.25
# With fewer rows for each feature, the rows that a model was fitted to look more ordinary than new ones.
AMPLE_ROWS = 50
# False-alarm rates to try for the novelty limit, and the F1 that catching unknown kinds may cost.
NOVELTY_RATES, NOVELTY_COST = (0.01, 0.005, 0.002, 0.001, 0.0), 0.008


def _views(points: np.ndarray, normal: np.ndarray, folds: np.ndarray) -> list[tuple[View, Callable[[int], np.ndarray]]]:
    """The scaled, whitened and ranked views, fitted to the `normal` rows.

    Each comes with a function from a fold to the points in that view, fitted without that fold where rows are few.
    """
    whitened = Whitened(ellipsoid(points[normal], 1e-2))

    def refitted(fold: int) -> np.ndarray:
        others = normal & (folds != fold)
        return (Whitened(ellipsoid(points[others], 1e-2)) if others.any() else whitened).of(points)

    def fixed(view: View) -> tuple[View, Callable[[int], np.ndarray]]:
        seen = view.of(points)
        return view, lambda fold: seen

    ample = normal.sum() >= AMPLE_ROWS * points.shape[1]
    return [fixed(View()), fixed(whitened) if ample else (whitened, refitted), fixed(learn_ranks(points[normal]))]


def _distances(
    views: list[tuple[View, Callable[[int], np.ndarray]]],
    points: np.ndarray,
    among: np.ndarray,
    folds: np.ndarray,
    k: int,
    seed: int,
) -> tuple[list[Scorer], list[np.ndarray]]:
    """For each view, a scorer of the k-NN distance to the rows `among`, and every row's out-of-fold distance."""
    among = among[sample_rows(len(among), REFERENCE_ROWS, seed)]
    members: list[Scorer] = []
    scores = []
    for view, without in views:
        distances = np.zeros(len(points))
        members.append(ViewScorer(view, NeighbourDistance(build_index(view.of(points[among])), k)))
        for fold in np.unique(folds):
            seen, others = without(fold), among[folds[among] != fold]
            distances[folds == fold] = NeighbourDistance(build_index(seen[others if len(others) else among]), k).score(
                seen[folds == fold]
            )
        scores.append(distances)
    return members, scores


@dataclass(frozen=True, eq=False)
class SemiSupervised(Scorer):
    """The classifier's vote, from 0 to 1, raised for a novel row: one whose distance from normal rows is past `limit`.

    A novel row scores above `floor`, the model's threshold. With no floor it scores above every vote.
    """

    normal: Ensemble
    anomalous: Ensemble
    votes: TreeVotes
    limit: float
    logistic: LogisticVotes | None = None
    floor: float | None = None

    def at_threshold(self, threshold: float) -> Scorer:
        return replace(self, floor=threshold) if threshold < 1 else self

    def score(self, points: np.ndarray) -> np.ndarray:
        return np.concatenate([self._score(part) for part in np.array_split(points, len(points) // ROWS_AT_ONCE + 1)])

    def _score(self, points: np.ndarray) -> np.ndarray:
        to_normal = self.normal.each(points)
        features = _features(points, to_normal, self.anomalous.each(points))
        votes = self.votes.score(features)
        votes = _blend(votes, self.logistic.score(features)) if self.logistic else votes
        return _join(votes, to_normal.mean(axis=1), self.limit, self.floor)


def _features(points: np.ndarray, to_normal: np.ndarray, to_anomalous: np.ndarray) -> np.ndarray:
    return np.hstack([points, to_normal, to_anomalous, to_normal - to_anomalous])


def _blend(trees: np.ndarray, logistic: np.ndarray) -> np.ndarray:
    return (1 - LOGISTIC_SHARE) * trees + LOGISTIC_SHARE * logistic


def _join(votes: np.ndarray, novelty: np.ndarray, limit: float, floor: float | None = None) -> np.ndarray:
    distance = squash(novelty)
    known = 0.98 * votes + 0.02 * distance
    if floor is None:
        # Past the limit the vote plays no part, so no threshold can let a novel row through for want of votes.
        return np.where(novelty > limit, 1 + distance, known)
    # A row just past the limit is most often normal, so it is flagged but ranks below those that have the votes.
    rising = np.interp(distance, [float(squash(np.array(limit))), 1], [np.nextafter(floor, 1), 1])
    return np.where(novelty > limit, np.maximum(known, rising), known)


def fit(setup: DetectorInput) -> DetectorFit:
    rows = labelled_rows(setup) if setup.labels is not None else setup.sample(5 * REFERENCE_ROWS, "Fitted the ensemble")
    points, seed = setup.points[rows], setup.seed
    truth = np.zeros(len(rows), bool) if setup.labels is None else setup.labels[rows] == 1
    folds = anomaly_folds(truth, None if setup.time_blocks is None else setup.time_blocks[rows], seed)
    views = _views(points, ~truth, folds)
    normal, to_normal = combine(*_distances(views, points, np.flatnonzero(~truth), folds, NEIGHBOURS, seed))
    novelty = to_normal.mean(axis=1)
    scorer: Scorer = normal
    if truth.sum() < MIN_ANOMALIES:
        why = (
            f"it takes {MIN_ANOMALIES} labelled anomalies to learn from, and it has {truth.sum()}"
            if truth.any()
            else "there are no labelled anomalies"
        )
        setup.notes.append(f"It models the normal rows alone, by their neighbours in three views, because {why}.")
        held_out = novelty
    else:
        anomalous, to_anomalous = combine(*_distances(views, points, np.flatnonzero(truth), folds, 1, seed))
        features = _features(points, to_normal, to_anomalous)
        votes, by_trees = fit_votes(features, truth, folds, seed)
        logistic, by_logistic = fit_logistic_votes(features, truth, folds)
        shares = _blend(by_trees, by_logistic)
        limit = _novelty_limit(truth, shares, novelty)
        scorer, held_out = SemiSupervised(normal, anomalous, votes, limit, logistic), _join(shares, novelty, limit)
        setup.notes.append(
            "It adds a classifier to the model of normal rows, "
            f"because there are {truth.sum():,} labelled anomalies to learn from."
        )
    scores = scorer.score(setup.points) if len(rows) < len(setup.points) else np.empty(len(rows))
    scores[rows] = held_out
    return DetectorFit(scorer, scores, upper_fence(scores))


def _novelty_limit(truth: np.ndarray, votes: np.ndarray, novelty: np.ndarray) -> float:
    """The lowest limit on the distance from normal rows that costs at most NOVELTY_COST of the best F1."""
    weights = np.where(truth, 1, 0.25)
    limits = np.quantile(novelty[~truth], 1 - np.array(NOVELTY_RATES), method="higher")
    f1_scores = [sweep(truth, _join(votes, novelty, limit), weights).f1.max() for limit in limits]
    return float(next(limit for limit, f1 in zip(limits, f1_scores) if f1 >= max(f1_scores) - NOVELTY_COST))
