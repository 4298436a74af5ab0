"""A predictor's measures on labelled rows, for its own test and for every later one."""

import numpy as np

from ..errors import InputError
from ..metrics.measures import Measure, Positives, mean_of, rmse, share_of
from ..predict.method import MIN_PROBABILITY, row_losses
from ..predict.model import FittedPredictor


def in_classes(model: FittedPredictor, estimates: np.ndarray, classes: tuple[str, ...]) -> np.ndarray:
    """With a column for each of these classes, which an earlier model may not all know."""
    if bool(classes) != bool(model.classes) or (classes and not set(classes) & set(model.classes)):
        raise InputError("it predicts another kind of target")
    if classes == model.classes:
        return estimates
    unknown = np.full(len(estimates), MIN_PROBABILITY)
    return np.stack([estimates[:, model.classes.index(c)] if c in model.classes else unknown for c in classes], axis=1)


def loss_of(estimates: np.ndarray, target: np.ndarray, units: np.ndarray | None = None) -> Measure:
    if estimates.shape[1] > 1:
        return mean_of("log loss", row_losses(target, estimates), units, higher=False)
    return rmse(estimates[:, 0] - target, units)


def measures_of(
    model: FittedPredictor,
    estimates: np.ndarray,
    target: np.ndarray,
    classes: tuple[str, ...],
    units: np.ndarray | None = None,
) -> tuple[Measure, ...]:
    """The loss comes first. `estimates` have a column for each of `classes`."""
    loss = loss_of(estimates, target, units)
    if not classes:
        return loss, mean_of("MAE", np.abs(estimates[:, 0] - target), units, higher=False)
    if classes != model.classes:
        return (loss,)
    predicted, truth = model.choose(estimates), target == model.positive
    measures = loss, share_of("accuracy", predicted == target, np.ones(len(target), bool), units, higher=True)
    if len(classes) > 2:
        return measures
    positives = Positives(truth, units)
    return *measures, positives.roc_auc(estimates[:, model.positive]), *positives.of_flags(predicted == model.positive)
