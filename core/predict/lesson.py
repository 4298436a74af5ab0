"""What every predictor method takes and gives, and the validation that they share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy.special import entr

from ..frozen import Frozen
from ..sampling import sample_rows
from ..shared import no_warnings
from ..tables.encoding import Encoder

FOLDS = 5
# Above this many rows, one held-out part validates well enough.
CROSS_VALIDATE_UP_TO = 20_000
MAX_HELD_OUT = 40_000
LEAST_CHANCE = 1e-7


@dataclass(frozen=True, eq=False)
class Model(Frozen):
    def estimate(self, matrix: np.ndarray) -> np.ndarray:
        """One column of predictions, or a column of probabilities for each class."""
        raise NotImplementedError


@dataclass(frozen=True)
class Lesson:
    """Encoded training rows. A row is validated in fold `folds[row]`, or never if that is -1."""

    encoder: Encoder
    matrix: np.ndarray
    target: np.ndarray
    n_classes: int
    folds: np.ndarray
    seed: int = 0
    # Rows with the same number here are too alike to validate each other.
    units: np.ndarray | None = None

    @cached_property
    def validated(self) -> np.ndarray:
        return self.folds >= 0

    @property
    def splits(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """The training and held-out positions of each fold."""
        held = (self.folds == fold for fold in range(int(self.folds.max()) + 1))
        return [(np.flatnonzero(~mask), np.flatnonzero(mask)) for mask in held if mask.any() and not mask.all()]

    def rows(self, positions: np.ndarray) -> "Lesson":
        if len(positions) == len(self.target):
            return self
        return replace(
            self,
            matrix=self.matrix.T.take(positions, axis=1).T,
            target=self.target[positions],
            folds=self.folds[positions],
            units=None if self.units is None else self.units[positions],
        )

    def sampled(self, limit: int) -> np.ndarray:
        return sample_rows(len(self.target), limit, self.seed, self.target.astype(int) if self.n_classes else None)

    def sample(self, limit: int) -> "Lesson":
        return self.rows(self.sampled(limit))

    def held_out(self, models: Sequence[Model]) -> np.ndarray:
        """The estimates for the validated rows, each by the model of its fold."""
        estimates = np.zeros((len(self.target), self.n_classes or 1))
        for model, (_, held) in zip(models, self.splits):
            estimates[held] = model.estimate(self.matrix[held])
        return estimates[self.validated]

    @property
    def loss_name(self) -> str:
        return "log loss" if self.n_classes else "RMSE"

    @property
    def guessing_loss(self) -> float:
        """Of always predicting the mean, or the shares of the classes."""
        if not self.n_classes:
            return float(self.target.var())
        return float(entr(np.bincount(self.target.astype(int)) / len(self.target)).sum())

    def loss(self, held_out: np.ndarray) -> float:
        return float(row_losses(self.target[self.validated], held_out).mean())


def row_losses(target: np.ndarray, estimates: np.ndarray) -> np.ndarray:
    """Squared errors, or log losses."""
    if estimates.shape[1] == 1:
        return (estimates[:, 0] - target) ** 2
    return -np.log(np.maximum(estimates[np.arange(len(target)), target.astype(int)], LEAST_CHANCE))


def deal_folds(
    target: np.ndarray, n_classes: int, seed: int, units: np.ndarray | None = None, parts: int = FOLDS
) -> np.ndarray:
    """Five folds, or one held-out part of a large table. Each class is spread evenly, and each unit stays whole."""
    count = len(target)
    parts = parts if count <= CROSS_VALIDATE_UP_TO else max(8, count // MAX_HELD_OUT)
    rng = np.random.default_rng(seed)
    if units is not None and units.max() >= 2:
        folds = rng.permutation(units.max() + 1)[units] % parts
    else:
        order = rng.permutation(count)
        order = order[np.argsort(target[order].astype(np.int8), kind="stable")] if n_classes else order
        folds = np.empty(count, int)
        folds[order] = np.arange(count) % parts
    return folds if count <= CROSS_VALIDATE_UP_TO else np.where(folds == 0, 0, -1)


Learner = Callable[..., Model]


@dataclass(frozen=True)
class Trained:
    """`held_out` are estimates for the validated rows by models that did not see them."""

    name: str
    model: Model
    held_out: np.ndarray
    settings: dict[str, float]
    # Fits the same method to other rows, given settings.
    learn: Learner
    notes: tuple[str, ...] = ()


def tune(
    name: str,
    lesson: Lesson,
    learn: Learner,
    grid: Sequence[dict[str, float]],
    max_rows: int = 50_000,
    patience: int = 2,
    judge: Callable[[Lesson, np.ndarray], float] = Lesson.loss,
) -> Trained:
    """Validate each setting until `patience` in a row are no better, and refit the best on all rows."""
    from ..threads import each_in_parallel, one_blas_thread  # scoring a linear model does without numba

    trainings = [lesson.rows(train).sample(max_rows) for train, _ in lesson.splits]
    tried: list[tuple[float, dict[str, float], np.ndarray]] = []
    for settings in grid:
        with one_blas_thread(len(trainings) > 1), no_warnings:
            held_out = lesson.held_out(each_in_parallel(partial(learn, **settings), trainings))
            tried.append((judge(lesson, held_out), settings, held_out))
        if len(tried) - int(np.argmin([loss for loss, *_ in tried])) > patience:
            break
    _, settings, held_out = min(tried, key=lambda attempt: attempt[0])
    return Trained(name, learn(lesson, **settings), held_out, settings, learn)
