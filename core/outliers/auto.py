"""An ensemble ranks the rows, and tests that allow for skew and long tails decide which are outliers."""

from dataclasses import dataclass

import numpy as np

from . import tail_tests as evidence
from .ensemble import Ensemble, fit_ensemble
from .method import DetectorFit, DetectorInput, Scorer


@dataclass(frozen=True, eq=False)
class AutoScorer(Scorer):
    """Scores from 0 to 1 by the ensemble's ranking, and above 1 for a row that fails the tail tests in `evidence`."""

    ensemble: Ensemble
    evidence: Scorer

    def score(self, points: np.ndarray) -> np.ndarray:
        return _combine(self.ensemble.score(points), self.evidence.score(points))

    def deciding_scorer(self, threshold: float) -> Scorer:
        return self.evidence if threshold >= 1 else self


def squash(ranking: np.ndarray) -> np.ndarray:
    """Map any real score into (0, 1), keeping the order."""
    return 0.5 + np.arctan(ranking / 2) / np.pi


def _combine(ranking: np.ndarray, strength: np.ndarray) -> np.ndarray:
    return squash(ranking) + (strength > 1) * (1 + 0.05 * np.log(np.maximum(strength, 1)))


def fit(setup: DetectorInput) -> DetectorFit:
    tests = evidence.fit(setup)
    if setup.flags_only:
        return tests
    ensemble, ranking = fit_ensemble(setup)
    return DetectorFit(AutoScorer(ensemble, tests.scorer), _combine(ranking, tests.scores), 1.0)
