"""Combine models, and calibrate their probabilities."""

from dataclasses import dataclass, replace

import numpy as np

from ..numeric.logistic import fit_logistic, softmax
from .method import MIN_PROBABILITY, PredictionModel, TrainingSet, TunedModel

ROUNDS = 8


@dataclass(frozen=True, eq=False)
class Blend(PredictionModel):
    """A weighted average of its members' estimates."""

    members: tuple[PredictionModel, ...]
    shares: np.ndarray

    def estimate(self, matrix: np.ndarray) -> np.ndarray:
        return np.sum([share * member.estimate(matrix) for share, member in zip(self.shares, self.members)], axis=0)


@dataclass(frozen=True, eq=False)
class Calibrated(PredictionModel):
    """A calibrated classifier: log probabilities are multiplied by `sharpness`, and `shifts` are added."""

    model: PredictionModel
    sharpness: float
    shifts: np.ndarray

    def adjust(self, probabilities: np.ndarray) -> np.ndarray:
        return softmax(self.sharpness * np.log(np.maximum(probabilities, MIN_PROBABILITY)) + self.shifts)

    def estimate(self, matrix: np.ndarray) -> np.ndarray:
        return self.adjust(self.model.estimate(matrix))


def calibration(model: PredictionModel, dataset: TrainingSet, held_out: np.ndarray) -> Calibrated:
    """Fit a calibration to held-out probabilities: Platt scaling for two classes, and temperature scaling for more."""
    target, logs = dataset.target[dataset.validated], np.log(np.maximum(held_out, MIN_PROBABILITY))
    if dataset.n_classes == 2 and np.ptp(target):
        odds = np.stack([np.ones(len(logs)), logs[:, 1] - logs[:, 0]])
        shift, slope = fit_logistic(odds, target[None], 0.5).weights[0]
        if slope > 0:
            return Calibrated(model, float(slope), np.array([0, shift]))
    options = (Calibrated(model, float(each), np.zeros(dataset.n_classes)) for each in np.geomspace(0.125, 4, 26))
    return min(options, key=lambda option: dataset.loss(option.adjust(held_out)))


def calibrated_loss(dataset: TrainingSet, held_out: np.ndarray) -> float:
    """The validation loss after calibration, for tuning a model whose raw probabilities mean little."""
    return dataset.loss(
        calibration(PredictionModel(), dataset, held_out).adjust(held_out) if dataset.n_classes else held_out
    )


def calibrate(trained: TunedModel, dataset: TrainingSet) -> TunedModel:
    """Calibrate the probabilities, if that helps significantly on validation."""
    if not dataset.n_classes:
        return trained
    best = calibration(trained.model, dataset, trained.held_out)
    held_out = best.adjust(trained.held_out)
    helps = (dataset.loss(trained.held_out) - dataset.loss(held_out)) * len(held_out) > 3
    return replace(trained, model=best, held_out=held_out) if helps else trained


def blend_counts(candidates: list[TunedModel], dataset: TrainingSet) -> np.ndarray:
    """Greedy ensemble selection with replacement (Caruana et al., 2004): how often each candidate is picked in ROUNDS.

    Unless the blend beats the best single candidate, that one gets every pick.
    """
    counts, total = np.zeros(len(candidates)), np.zeros_like(candidates[0].held_out)
    for size in range(1, ROUNDS + 1):
        best = int(np.argmin([dataset.loss((total + candidate.held_out) / size) for candidate in candidates]))
        counts[best] += 1
        total += candidates[best].held_out
    alone = [dataset.loss(candidate.held_out) for candidate in candidates]
    return (
        counts if dataset.loss(total / ROUNDS) < 0.999 * min(alone) else ROUNDS * np.eye(len(alone))[np.argmin(alone)]
    )


def blend(candidates: list[TunedModel], dataset: TrainingSet) -> TunedModel:
    """The blend of the candidates that validates best, which may be one of them alone."""
    counts = blend_counts(candidates, dataset)
    if counts.max() == ROUNDS:
        return candidates[int(counts.argmax())]
    total = np.sum([count * candidate.held_out for count, candidate in zip(counts, candidates)], axis=0)
    used = [index for index in np.argsort(-counts, kind="stable") if counts[index]]
    model = Blend(tuple(candidates[index].model for index in used), counts[used] / ROUNDS)
    note = "It blends " + ", ".join(f"{candidates[index].name} ({counts[index] / ROUNDS:.0%})" for index in used) + "."
    return replace(candidates[used[0]], model=model, held_out=total / ROUNDS, notes=(note,))
