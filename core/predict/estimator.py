"""The scikit-learn face of predictors."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils import ClassifierTags, RegressorTags, Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from ..estimator import TableEstimator
from ..tables.labels import to_target
from .diagnosis import Diagnosis, diagnose
from .training import Cutoff, pose_lesson, train


class Predictor(TableEstimator):
    """Predict a number or a class from a raw table, with calibrated probabilities.

    `settings` fixes what a method would tune, such as `{"penalty": 1.0}`. With two classes, the rarer one is
    predicted above a probability of one half, or above the threshold for `best_f1`, a `precision` or a `recall`.
    """

    def __init__(
        self,
        method: str = "auto",
        *,
        task: str = "auto",
        settings: dict[str, float] | None = None,
        best_f1: bool = False,
        precision: float | None = None,
        recall: float | None = None,
        random_state: int = 0,
    ) -> None:
        self.method = method
        self.task = task
        self.settings = settings
        self.best_f1 = best_f1
        self.precision = precision
        self.recall = recall
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        if self.task == "classification" or self.method == "logistic" or hasattr(self, "classes_"):
            tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        elif self.task == "regression" or hasattr(self, "model_"):
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        return tags

    def fit(self, X: Any, y: Any) -> Self:
        """Rows with no target are left out."""
        frame = self._learn_columns(X, may_have_none=isinstance(X, pd.DataFrame))  # a selector may keep no column
        given = self._target(y, len(frame))
        target, classes = to_target(given, self.task)
        known = ~np.isnan(target)
        self._lesson = pose_lesson(frame[known], target[known], len(classes), self.random_state or 0)
        cutoff = Cutoff(self.best_f1, self.precision, self.recall)
        self.model_, self._trained = train(self._lesson, classes, self.method, cutoff, self.settings or {})
        self.notes_ = self._trained.notes
        vars(self).pop("classes_", None)
        if classes:
            self.classes_ = np.array([given[target == index].iloc[0] for index in range(len(classes))])
        return self

    def predict(self, X: Any) -> np.ndarray:
        frame = self._known_columns(X)
        estimates = self.model_.estimate(frame)
        return self.classes_[self.model_.choose(estimates)] if self.model_.classes else estimates[:, 0]

    @available_if(lambda self: hasattr(self, "classes_") or (self.task != "regression" and not hasattr(self, "model_")))
    def predict_proba(self, X: Any) -> np.ndarray:
        frame = self._known_columns(X)
        return self.model_.estimate(frame)

    def diagnose(self) -> Diagnosis | None:
        """Whether it underfits or overfits, with the curves and the measured effect of each remedy."""
        check_is_fitted(self)
        return diagnose(self._lesson, self._trained)

    def score(self, X: Any, y: Any) -> float:
        """Accuracy or R², as scikit-learn expects."""
        from sklearn.metrics import accuracy_score, r2_score

        predictions = self.predict(X)
        known = (given := self._target(y, len(predictions))).notna().to_numpy()
        return float(
            (accuracy_score if self.model_.classes else r2_score)(given[known].infer_objects(), predictions[known])
        )
