"""Fit an anomaly model on normal rows, and set its threshold on validation rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..errors import InputError, listed
from ..metrics.thresholds import PrecisionRecallCurve, class_weights, sweep
from ..outliers.feature_space import learn_space
from ..outliers.fences import learn_fences
from ..outliers.method import DetectorFit, DetectorInput
from ..splitting import anomaly_folds
from . import METHODS
from .auto import AMPLE_ROWS
from .features import Features, with_ratios, with_transforms
from .model import DENSITIES, FittedAnomalyModel

LEARN_FROM_LABELS = ("auto", "supervised")
# A classifier's best F1 out of fold is at too strict a threshold, so each anomaly counts this much when it is sought.
F1_LEAN = 2.0
NEEDS_LABELS = "A wanted precision or recall needs labelled anomalies to measure it by, and there are none."


@dataclass(frozen=True)
class AnomalyData:
    """Normal rows to fit, and validation rows with their `truth`, which is all false when there are no labels."""

    normal: pd.DataFrame
    validation: pd.DataFrame
    truth: np.ndarray
    # For the normal rows, then the validation rows: rows with the same number are too alike to test each other.
    time_blocks: np.ndarray | None = None
    # The share of anomalies among all rows, if that among the validation rows is another.
    real_share: float | None = None

    def weights(self, truth: np.ndarray) -> np.ndarray:
        """For rows with this `truth`, the weights that give the anomalies their real share."""
        return class_weights(truth, self.real_share or float(self.truth.mean()))


@dataclass(frozen=True)
class ThresholdTarget:
    """How to set the threshold. With labels and nothing else given, it maximises F1."""

    false_alarm_rate: float = 0.01
    precision: float | None = None
    recall: float | None = None
    epsilon: float | None = None
    # Otherwise a precision or recall that no labelled anomaly can measure gives way to the false-alarm rate.
    needs_labels: bool = True

    def __post_init__(self) -> None:
        if sum(wanted is not None for wanted in (self.precision, self.recall, self.epsilon)) > 1:
            raise InputError("Give only one of precision, recall and epsilon: each sets the threshold.")


def learn_features(examples: AnomalyData, *, gaussianize: bool, ratios: bool) -> tuple[Features, dict[str, str]]:
    """Learn the features from the normal rows. Also returns why each dropped column was left out."""
    space, normal, _, dropped = learn_space(examples.normal)
    if not space.encoder.features:
        raise InputError(
            f"No column is left to learn from: {listed(f'{name} {why}' for name, why in dropped.items())}."
        )
    features = with_transforms(Features(space), normal) if gaussianize else Features(space)
    if ratios and examples.truth.any():
        features = with_ratios(features, normal, space.points(examples.validation), examples.truth)
    return features, dropped


def train(
    examples: AnomalyData, features: Features, method: str, goal: ThresholdTarget, seed: int
) -> tuple[FittedAnomalyModel, PrecisionRecallCurve | None, list[str]]:
    """Fit a model and set its threshold.

    Returns the model, its validation precision-recall curve if there are labels, and notes on what was done.
    """
    fit, space, truth = METHODS.load(method), features.space, examples.truth
    normal, validation = (features.expand(space.points(part)) for part in (examples.normal, examples.validation))
    numeric = np.append(space.numeric, np.ones(len(features.ratios), bool))
    fences = learn_fences(normal, numeric) if features.transforms or features.ratios else space.fences
    if method in LEARN_FROM_LABELS and truth.any():
        labels = np.append(np.zeros(len(normal)), truth)
        setup = DetectorInput(
            np.vstack([normal, validation]), numeric, fences, seed=seed, labels=labels, time_blocks=examples.time_blocks
        )
        fitted = fit(setup)
        # Every row has a score from models that did not see it.
        truth, scores = labels == 1, fitted.scores
    else:
        time_blocks = None if examples.time_blocks is None else examples.time_blocks[: len(normal)]
        setup = DetectorInput(normal, numeric, fences, seed=seed, time_blocks=time_blocks)
        fitted = fit(setup)
        scores = fitted.scorer.score(validation) if len(validation) else fitted.scores
    untouched = np.setdiff1d(np.arange(len(space.numeric)), [feature.top for feature in features.transforms])
    offset = float(np.log(space.dense.scale[untouched]).sum()) if method in DENSITIES else 0.0
    curve = sweep(truth, scores + offset, examples.weights(truth)) if truth.any() else None
    if goal.epsilon is not None:
        if method not in DENSITIES:
            raise InputError(f"epsilon is a density, so it needs one of the methods {listed(DENSITIES)}.")
        threshold, basis = -float(np.log(goal.epsilon)), "as given"
    elif curve:
        lean = F1_LEAN if method in LEARN_FROM_LABELS else 1
        leaning = sweep(truth, scores + offset, examples.weights(truth) * np.where(truth, lean, 1))
        threshold = (curve if goal.precision or goal.recall else leaning).choose(goal.precision, goal.recall)
        basis = threshold_basis(curve, goal, int(truth.sum()))
    elif goal.needs_labels and (goal.precision or goal.recall):
        raise InputError(NEEDS_LABELS)
    else:
        pool = scores if len(validation) else np.empty(0)
        # Few validation rows cannot place a rare quantile, so then the fitted rows help.
        if len(pool) * goal.false_alarm_rate < 10:
            pool = np.append(pool, fitted.scores if method == "auto" else _out_of_fold_scores(fit, setup, fitted))
        threshold = float(np.quantile(pool, 1 - goal.false_alarm_rate, method="higher")) + offset
        basis = f"for a false-alarm rate of {100 * goal.false_alarm_rate:g}%, as there are no labelled anomalies"
    model = FittedAnomalyModel(method, features, fitted.scorer.at_threshold(threshold), threshold, offset)
    epsilon = f" (epsilon {model.epsilon:.3g})" if model.epsilon else ""
    notes = [*setup.notes, f"The threshold is {threshold:.4g}{epsilon}, set {basis}."]
    return model, curve, notes


def threshold_basis(curve: PrecisionRecallCurve, goal: ThresholdTarget, anomalies: int) -> str:
    """How the threshold was chosen, in words."""
    evidence = f"on {anomalies:,} validation {'anomaly' if anomalies == 1 else 'anomalies'}"
    if goal.precision and (best := curve.precision.max()) < goal.precision:
        return f"for the highest precision {evidence}, {best:.3g}, as the wanted {goal.precision:g} is out of reach"
    return (
        f"for the {'wanted precision' if goal.precision else 'wanted recall' if goal.recall else 'best F1'} {evidence}"
    )


def _out_of_fold_scores(
    fit: Callable[[DetectorInput], DetectorFit], setup: DetectorInput, fitted: DetectorFit
) -> np.ndarray:
    """The scores of the training rows: out of fold, where rows are so few that in-sample scores are optimistic."""
    rows, width = setup.points.shape
    if not 10 <= rows < AMPLE_ROWS * width:
        return fitted.scores
    folds, scores = anomaly_folds(np.zeros(rows, bool), setup.time_blocks, setup.seed), np.empty(rows)
    try:
        for held in (folds == fold for fold in np.unique(folds)):
            scores[held] = fit(replace(setup, points=setup.points[~held], notes=[])).scorer.score(setup.points[held])
    except InputError:
        return fitted.scores  # the method needs more rows than a fold leaves
    return scores
