from dataclasses import dataclass

import numpy as np

from .isolation_forest import grow
from .method import Scorer, Setup


@dataclass(frozen=True, eq=False)
class Ensemble(Scorer):
    members: tuple[Scorer, ...]

    def score(self, points: np.ndarray) -> np.ndarray:
        return self.members[0].score(points)


def fit_ensemble(setup: Setup) -> tuple[Ensemble, np.ndarray]:
    e = Ensemble((grow(setup.points, setup.seed),))
    return e, e.score(setup.points)
