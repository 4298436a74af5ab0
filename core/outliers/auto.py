"""An ensemble ranks the rows, and tests that allow for skew and long tails decide which are outliers."""

from dataclasses import dataclass

import numpy as np

from ..sampling import sample_rows
from .ensemble import Ensemble, fit_ensemble
from .fences import REACH, Fences, distance_fence
from .knn import fit_distances
from .mahalanobis import trimmed
from .method import Fit, Scorer, Setup

REFERENCE_ROWS = 2048


@dataclass(frozen=True, eq=False)
class Evidence(Scorer):
    """How far past its limit a row is, by the strongest test; 1 is the limit itself.

    One test looks at each column. The others look at the row as a whole, in robust standard deviations.
    """

    fences: Fences
    tests: tuple[Scorer, ...]
    limits: np.ndarray

    def score(self, points: np.ndarray) -> np.ndarray:
        deviations = self.fences.deviations(points)
        return self.weigh(deviations, [test.score(_measured(deviations, self.fences)) for test in self.tests])

    def weigh(self, deviations: np.ndarray, scores: list[np.ndarray]) -> np.ndarray:
        farthest = np.maximum(deviations.max(axis=1), -deviations.min(axis=1))
        return np.max([farthest / REACH, *(score / limit for score, limit in zip(scores, self.limits))], axis=0)


def _measured(deviations: np.ndarray, fences: Fences) -> np.ndarray:
    has_scale = np.isfinite(fences.above)
    return deviations if has_scale.all() else deviations[:, has_scale]


def fit_evidence(setup: Setup) -> tuple[Evidence, np.ndarray]:
    fences = setup.fences
    deviations = fences.deviations(setup.points)
    measured = _measured(deviations, fences)
    tests, scores = [], []
    if measured.shape[1] > 1 and len(measured) >= max(50, 5 * measured.shape[1]):
        shape = trimmed(measured[sample_rows(len(measured), 10_000, setup.seed)], 0.9, 1e-3)
        near, distances = fit_distances(measured, sample_rows(len(measured), REFERENCE_ROWS, setup.seed), 10)
        tests, scores = [shape, near], [shape.score(measured), distances]
    evidence = Evidence(fences, tuple(tests), np.array([max(distance_fence(score), 1e-9) for score in scores]))
    return evidence, evidence.weigh(deviations, scores)


@dataclass(frozen=True, eq=False)
class Automatic(Scorer):
    """Between 0 and 1 by the ensemble's rank; above 1 for an outlier, by the strength of the evidence."""

    ensemble: Ensemble
    evidence: Evidence

    def score(self, points: np.ndarray) -> np.ndarray:
        return _combine(self.ensemble.score(points), self.evidence.score(points))


def _combine(rank: np.ndarray, evidence: np.ndarray) -> np.ndarray:
    squashed = 0.5 + np.arctan(rank / 2) / np.pi
    return np.where(evidence > 1, 1 + squashed * np.log2(1 + evidence), squashed)


def fit(setup: Setup) -> Fit:
    (ensemble, ranks), (evidence, strengths) = fit_ensemble(setup), fit_evidence(setup)
    return Fit(Automatic(ensemble, evidence), _combine(ranks, strengths), 1.0)
