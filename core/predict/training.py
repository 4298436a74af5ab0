"""Fit a predictor on a raw table."""

import inspect
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..errors import InputError, listed, private, quoted
from ..metrics.thresholds import sweep
from ..splitting import validation_folds
from ..tables.encoding import learn_encoder
from . import METHODS
from .blending import calibrate
from .method import TrainingSet, TunedModel
from .model import FittedPredictor

MIN_ROWS = 5
MAY_BE_ZERO = ("penalty", "exponential")
LEADING_ZEROS = {f"0{digit}" for digit in range(10)}


@dataclass(frozen=True)
class ThresholdGoal:
    """How a two-class threshold is set: at one half, unless one of these is given."""

    best_f1: bool = False
    precision: float | None = None
    recall: float | None = None
    positive: str | None = None

    def __post_init__(self) -> None:
        if sum(map(bool, (self.best_f1, self.precision, self.recall))) > 1:
            raise InputError("Give only one of best_f1, precision and recall: each sets the threshold.")


def make_training_set(
    frame: pd.DataFrame, target: np.ndarray, n_classes: int, seed: int, units: np.ndarray | None = None
) -> TrainingSet:
    """Encode a raw table and assign its validation folds. `n_classes` is 0 for a regression."""
    if len(frame) < MIN_ROWS:
        raise InputError(
            f"A predictor needs at least {MIN_ROWS} training rows with a target, and has {len(frame)} sample(s)."
        )
    if n_classes == 1:
        raise InputError("The target has one class, so there is nothing to predict.")
    encoder, _ = learn_encoder(frame, dates=True)
    return TrainingSet(
        encoder,
        encoder.transform(frame),
        target,
        n_classes,
        validation_folds(target, n_classes, seed, units),
        seed,
        units,
    )


def train(
    dataset: TrainingSet, classes: tuple[str, ...], method: str, cutoff: ThresholdGoal, settings: dict[str, float]
) -> tuple[FittedPredictor, TunedModel]:
    """Fit and calibrate `method`, and set its threshold. Returns the predictor, and the tuned model behind it."""
    fit = METHODS.load(method)
    if unknown := [name for name in settings if name not in inspect.signature(fit).parameters]:
        raise InputError(f"The method {method} has no setting {listed(unknown)}.")
    if bad := [
        name for name, value in settings.items() if not (0 < value < np.inf or (value == 0 and name in MAY_BE_ZERO))
    ]:
        raise InputError(f"The setting {listed(bad)} must be above zero.")
    has_goal = cutoff.best_f1 or cutoff.precision or cutoff.recall
    if len(classes) != 2 and (has_goal or cutoff.positive is not None):
        raise InputError("A threshold or a positive class can be set only for a target with two classes.")
    if cutoff.positive not in (None, *classes):
        raise InputError(
            f"The positive class {quoted(cutoff.positive)} is not one of {listed(classes, spell=private)}."
        )
    trained = calibrate(fit(dataset, **settings), dataset)
    positive, threshold = 1, 0.5
    if len(classes) == 2:
        positive = int(dataset.target.mean() <= 0.5) if cutoff.positive is None else classes.index(cutoff.positive)
    if has_goal:
        curve = sweep(dataset.target[dataset.validated] == positive, trained.held_out[:, positive])
        threshold = curve.choose(cutoff.precision, cutoff.recall)
    numeric = bool(classes) and all(
        label.lstrip("-").replace(".", "", 1).isdecimal() and label[:2] not in LEADING_ZEROS for label in classes
    )
    return FittedPredictor(trained.name, dataset.encoder, trained.model, classes, numeric, positive, threshold), trained
