"""What every outlier method takes and gives."""

from dataclasses import dataclass, field

import numpy as np

from ..numeric.sampling import sample_rows
from ..stored.form import Stored
from .fences import Fences


@dataclass(frozen=True, eq=False)
class Scorer(Stored):
    """The fitted part of an outlier method, which scores standardised points."""

    def score(self, points: np.ndarray) -> np.ndarray:
        """A score for each point, higher for a more outlying one. Each depends on its own row alone."""
        raise NotImplementedError

    def deciding_scorer(self, threshold: float) -> Scorer:
        """The component that decides whether a score exceeds `threshold`. Attribution probes that component."""
        return self

    def at_threshold(self, threshold: float) -> Scorer:
        """A scorer that flags the same rows at this threshold, and may rank them better for knowing it."""
        return self


@dataclass(frozen=True)
class DetectorInput:
    """The input of an outlier method.

    `points` are standardised and have no missing values. `numeric` marks the columns that are not category flags.
    """

    points: np.ndarray
    numeric: np.ndarray
    fences: Fences
    n_neighbors: int = 20
    seed: int = 0
    labels: np.ndarray | None = None
    # Rows with the same number here are too alike to test each other.
    time_blocks: np.ndarray | None = None
    # Only the flags will be read, so the order of the other rows does not matter.
    flags_only: bool = False
    # What the method wants the user to know, such as that it worked on a sample.
    notes: list[str] = field(default_factory=list)

    def sample(self, limit: int, purpose: str) -> np.ndarray:
        """The positions of at most `limit` rows, with a note if that is not all."""
        if len(self.points) > limit:
            self.notes.append(f"{purpose} on a sample of {limit:,} of the {len(self.points):,} rows.")
        return sample_rows(len(self.points), limit, self.seed)


@dataclass(frozen=True)
class DetectorFit:
    """The result of an outlier method.

    `scores` are those of the fitted rows, none its own neighbour. Above `threshold`, a row is an outlier.
    """

    scorer: Scorer
    scores: np.ndarray
    threshold: float
