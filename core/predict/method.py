"""What every predictor method takes and gives, and the validation that they share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy.special import entr

from ..numeric.progress import now_at
from ..numeric.sampling import sample_rows
from ..numeric.shared_settings import no_warnings
from ..stored.form import Stored
from ..tables.encoding import Encoder

MIN_PROBABILITY = 1e-7


@dataclass(frozen=True, eq=False)
class PredictionModel(Stored):
    """The fitted part of a predictor method, which works on the encoded matrix."""

    def estimate(self, matrix: np.ndarray) -> np.ndarray:
        """One column of predictions, or a column of probabilities for each class."""
        raise NotImplementedError


@dataclass(frozen=True)
class TrainingSet:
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
        """A mask of the rows that some fold holds out."""
        return self.folds >= 0

    @property
    def splits(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """The training and held-out positions of each fold."""
        held = (self.folds == fold for fold in range(int(self.folds.max()) + 1))
        return [(np.flatnonzero(~mask), np.flatnonzero(mask)) for mask in held if mask.any() and not mask.all()]

    def rows(self, positions: np.ndarray) -> TrainingSet:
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
        """The positions of a seeded sample of about `limit` rows, which keeps rare classes."""
        return sample_rows(len(self.target), limit, self.seed, self.target.astype(int) if self.n_classes else None)

    def sample(self, limit: int) -> TrainingSet:
        return self.rows(self.sampled(limit))

    def held_out(self, models: Sequence[PredictionModel]) -> np.ndarray:
        """The out-of-fold estimates of the validated rows, given a model for each fold."""
        estimates = np.zeros((len(self.target), self.n_classes or 1))
        for model, (_, held) in zip(models, self.splits):
            estimates[held] = model.estimate(self.matrix[held])
        return estimates[self.validated]

    @property
    def loss_name(self) -> str:
        return "log loss" if self.n_classes else "RMSE"

    @property
    def baseline_loss(self) -> float:
        """The loss of always predicting the mean, or the shares of the classes."""
        if not self.n_classes:
            return float(self.target.var())
        return float(entr(np.bincount(self.target.astype(int)) / len(self.target)).sum())

    def loss(self, held_out: np.ndarray) -> float:
        """The mean squared error or log loss of out-of-fold estimates."""
        return float(row_losses(self.target[self.validated], held_out).mean())


def row_losses(target: np.ndarray, estimates: np.ndarray) -> np.ndarray:
    """Each row's squared error, or its log loss for classes."""
    if estimates.shape[1] == 1:
        return (estimates[:, 0] - target) ** 2
    return -np.log(np.maximum(estimates[np.arange(len(target)), target.astype(int)], MIN_PROBABILITY))


Learner = Callable[..., PredictionModel]


@dataclass(frozen=True)
class TunedModel:
    """A model with its tuned settings. `held_out` are its out-of-fold estimates of the validated rows."""

    name: str
    model: PredictionModel
    held_out: np.ndarray
    settings: dict[str, float]
    # Fits the same method to other rows, given settings.
    learn: Learner
    notes: tuple[str, ...] = ()


def tune(
    name: str,
    dataset: TrainingSet,
    learn: Learner,
    grid: Sequence[dict[str, float]],
    max_rows: int = 50_000,
    patience: int = 2,
    loss_function: Callable[[TrainingSet, np.ndarray], float] = TrainingSet.loss,
) -> TunedModel:
    """Validate each setting until `patience` in a row are no better, and refit the best on all rows."""
    from ..numeric.threads import each_in_parallel, one_blas_thread  # scoring a linear model does without numba

    trainings = [dataset.rows(train).sample(max_rows) for train, _ in dataset.splits]
    tried: list[tuple[float, dict[str, float], np.ndarray]] = []
    for settings in grid:
        now_at(f"{name}, setting {len(tried) + 1} of at most {len(grid)}")
        with one_blas_thread(len(trainings) > 1), no_warnings:
            held_out = dataset.held_out(each_in_parallel(partial(learn, **settings), trainings))
            tried.append((loss_function(dataset, held_out), settings, held_out))
        if len(tried) - int(np.argmin([loss for loss, *_ in tried])) > patience:
            break
    _, settings, held_out = min(tried, key=lambda attempt: attempt[0])
    return TunedModel(name, learn(dataset, **settings), held_out, settings, learn)
