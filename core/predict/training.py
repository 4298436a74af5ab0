"""Fit a predictor on a raw table."""

import inspect
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..errors import InputError, listed, quoted
from ..evaluate.thresholds import check_shares, sweep
from ..tables.encoding import learn_encoder
from . import METHODS
from .blending import calibrate
from .lesson import Lesson, Trained, deal_folds
from .model import FrozenPredictor

MIN_ROWS = 5
MAY_BE_ZERO = ("penalty", "exponential")
LEADING_ZEROS = {f"0{digit}" for digit in range(10)}


@dataclass(frozen=True)
class Cutoff:
    """How a two-class threshold is set: at one half, unless one of these is given."""

    best_f1: bool = False
    precision: float | None = None
    recall: float | None = None
    positive: str | None = None

    def __post_init__(self) -> None:
        check_shares(precision=self.precision, recall=self.recall)
        if sum(map(bool, (self.best_f1, self.precision, self.recall))) > 1:
            raise InputError("Give only one of best_f1, precision and recall: each sets the threshold.")


def pose_lesson(
    frame: pd.DataFrame, target: np.ndarray, n_classes: int, seed: int, units: np.ndarray | None = None
) -> Lesson:
    if len(frame) < MIN_ROWS:
        raise InputError(
            f"A predictor needs at least {MIN_ROWS} training rows with a target, and has {len(frame)} sample(s)."
        )
    if n_classes == 1:
        raise InputError("The target has one class, so there is nothing to predict.")
    encoder, _ = learn_encoder(frame, dates=True)
    return Lesson(
        encoder, encoder.transform(frame), target, n_classes, deal_folds(target, n_classes, seed, units), seed, units
    )


def train(
    lesson: Lesson, classes: tuple[str, ...], method: str, cutoff: Cutoff, settings: dict[str, float]
) -> tuple[FrozenPredictor, Trained]:
    fit = METHODS.load(method)
    if strange := [name for name in settings if name not in inspect.signature(fit).parameters]:
        raise InputError(f"The method {method} has no setting {listed(strange)}.")
    if bad := [
        name for name, value in settings.items() if not (0 < value < np.inf or (value == 0 and name in MAY_BE_ZERO))
    ]:
        raise InputError(f"The setting {listed(bad)} must be above zero.")
    has_goal = cutoff.best_f1 or cutoff.precision or cutoff.recall
    if len(classes) != 2 and (has_goal or cutoff.positive is not None):
        raise InputError("A threshold or a positive class can be set only for a target with two classes.")
    if cutoff.positive not in (None, *classes):
        raise InputError(f"The positive class {quoted(cutoff.positive)} is not one of {listed(classes)}.")
    trained = calibrate(fit(lesson, **settings), lesson)
    positive, threshold = 1, 0.5
    if len(classes) == 2:
        positive = int(lesson.target.mean() <= 0.5) if cutoff.positive is None else classes.index(cutoff.positive)
    if has_goal:
        curve = sweep(lesson.target[lesson.validated] == positive, trained.held_out[:, positive])
        threshold = curve.choose(cutoff.precision, cutoff.recall)
    numeric = bool(classes) and all(
        label.lstrip("-").replace(".", "", 1).isdecimal() and label[:2] not in LEADING_ZEROS for label in classes
    )
    return FrozenPredictor(trained.name, lesson.encoder, trained.model, classes, numeric, positive, threshold), trained
