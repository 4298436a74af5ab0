"""Whether one score differs from another by more than noise."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..errors import figure
from .measures import Measure

# Noise is this many standard errors, and at least this share of the score.
STANDARD_ERRORS, LEAST_NOISE = 2.5, 0.01
# With fewer rows or users, or fewer of one class, a comparison is thin evidence.
FEW_UNITS, FEW_OF_A_CLASS = 100, 10
# The share of its own test score that a model must lose before its quality counts as fallen.
QUALITY_LOST = 0.1


@dataclass(frozen=True)
class Comparison:
    """A candidate's score against another model's on the same rows, with the standard error of their difference."""

    name: str
    candidate: float
    other: float
    # Positive when the candidate is better.
    gain: float
    standard_error: float

    @property
    def noise(self) -> float:
        return max(STANDARD_ERRORS * self.standard_error, LEAST_NOISE * abs(self.other))

    @property
    def better(self) -> bool:
        return self.gain > self.noise

    @property
    def worse(self) -> bool:
        return -self.gain > self.noise

    def __str__(self) -> str:
        return f"{self.name} {figure(self.candidate)} against {figure(self.other)}, noise {self.noise:.2g}"


def compare(candidate: Measure, other: Measure) -> Comparison:
    """Compare two measures over the same units by a paired bootstrap."""
    differences = candidate.resampled() - other.resampled()
    error = float(np.nanstd(differences)) if np.isfinite(differences).any() else 0.0
    ours, theirs = candidate.value, other.value
    return Comparison(candidate.name, ours, theirs, (ours - theirs) * (1 if candidate.higher_is_better else -1), error)


def pooled(folds: Sequence[Comparison], have_few_units: bool = False) -> Comparison:
    """Average the comparisons of folds whose test rows do not overlap.

    A bootstrap of a few units misses how far folds differ, so with `have_few_units` the standard error is at least that
    between folds.
    """
    candidate, other, gain = (float(mean) for mean in np.mean([(c.candidate, c.other, c.gain) for c in folds], axis=0))
    error = float(np.sqrt(sum(fold.standard_error**2 for fold in folds)) / len(folds))
    if have_few_units and len(folds) > 1:
        error = max(error, float(np.std([fold.gain for fold in folds], ddof=1) / np.sqrt(len(folds))))
    return Comparison(folds[0].name, candidate, other, gain, error)


@dataclass(frozen=True)
class ClaimedScore:
    """The main score that a model had on its own test rows. Format 1 did not store the standard error."""

    name: str
    value: float
    standard_error: float | None = None


def quality_fell(claimed: ClaimedScore | None, now: Measure, share: float = QUALITY_LOST) -> bool:
    """Whether a model scores worse than in its own test by over that `share`, and the noise of the two scores."""
    if claimed is None or claimed.name != now.name:
        return False
    lost = (claimed.value - now.value) * (1 if now.higher_is_better else -1)
    error = now.standard_error
    noise = STANDARD_ERRORS * np.hypot(error, error if claimed.standard_error is None else claimed.standard_error)
    return bool(lost > max(share * abs(claimed.value), noise))
