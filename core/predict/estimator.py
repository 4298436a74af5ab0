"""The scikit-learn estimator for predictors."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils import ClassifierTags, RegressorTags, Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from ..estimator_base import TableEstimator
from ..parameters import Seed, Share, Task
from ..tables.labels import to_target
from ..tables.sheet import cell_text
from .diagnosis import Diagnosis, diagnose
from .training import ThresholdGoal, make_training_set, train


class Predictor(TableEstimator):
    """Predict a number or a class from a raw table, with calibrated probabilities.

    Parameters
    ----------
    method : str, default="auto"
        "linear", "logistic", "polynomial", "linear_svm", "gaussian_svm" or "boosted_trees". "auto" takes the best of
        them on validation, or a blend.
    task : {"auto", "regression", "classification"}, default="auto"
        Under "auto", text, two values, or up to ten whole numbers that count from 0 or 1 are classes.
    settings : dict, optional
        Fixes what the method would tune, such as `{"penalty": 1.0}`.
    positive : str, number or bool, optional
        Of two classes, the one that the threshold is about. Default: the rarer.
    best_f1 : bool, default=False
        Set the threshold for the best F1, not at a probability of one half.
    precision, recall : float, optional
        Set the threshold to meet one of these.
    random_state : int, default=0
        Fixes every random choice.

    Attributes
    ----------
    model_ : FittedPredictor
        The fitted model, as a retraining run would store it.
    classes_ : ndarray
        For classification, the classes in the order of the columns of `predict_proba`.
    notes_ : tuple of str
        What was tried, and how it validated.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of str
        Their names, if `X` was a frame with text names.

    Examples
    --------
    >>> import pandas as pd
    >>> from sluicegate.core.predict import Predictor
    >>> table = pd.DataFrame({"size": range(60), "shop": ["north", "south"] * 30})
    >>> price = 2.5 * table["size"] + 10 * (table["shop"] == "north")
    >>> table["size"] += 0.5
    >>> Predictor("linear").fit(table, price).predict(table.head(2)).round(1).tolist()
    [10.0, 2.5]
    """

    def __init__(
        self,
        method: str = "auto",
        *,
        task: Task = "auto",
        settings: dict[str, float] | None = None,
        positive: str | int | float | bool | None = None,
        best_f1: bool = False,
        precision: Share | None = None,
        recall: Share | None = None,
        random_state: Seed | None = 0,
    ) -> None:
        self.method = method
        self.task = task
        self.settings = settings
        self.positive = positive
        self.best_f1 = best_f1
        self.precision = precision
        self.recall = recall
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.classifier_tags = ClassifierTags() if hasattr(self, "predict_proba") else None
        if self.task == "classification" or self.method == "logistic" or hasattr(self, "classes_"):
            tags.estimator_type = "classifier"
        elif self.task == "regression" or hasattr(self, "model_"):
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        return tags

    def fit(self, X: Any, y: Any) -> Self:
        """Rows with no target are left out."""
        frame = self._learn_columns(X, may_have_none=isinstance(X, pd.DataFrame))  # a selector may keep no column
        given = self._target(y, len(frame))
        target, classes = to_target(given, self.task)
        known = ~np.isnan(target)
        self._dataset = make_training_set(frame[known], target[known], len(classes), self.random_state or 0)
        cutoff = ThresholdGoal(self.best_f1, self.precision, self.recall, cell_text(self.positive))
        self.model_, self._trained = train(self._dataset, classes, self.method, cutoff, self.settings or {})
        self.notes_ = self._trained.notes
        vars(self).pop("classes_", None)
        if classes:
            self.classes_ = np.array([given[target == index].iloc[0] for index in range(len(classes))])
        return self

    def predict(self, X: Any) -> np.ndarray:
        """A number or a class for each row."""
        frame = self._known_columns(X)
        estimates = self.model_.estimate(frame)
        return self.classes_[self.model_.choose(estimates)] if self.model_.classes else estimates[:, 0]

    @available_if(lambda self: hasattr(self, "classes_") or (self.task != "regression" and not hasattr(self, "model_")))
    def predict_proba(self, X: Any) -> np.ndarray:
        """For each row, the probability of each of `classes_`."""
        frame = self._known_columns(X)
        return self.model_.estimate(frame)

    def diagnose(self) -> Diagnosis | None:
        """Whether it underfits or overfits, with the curves and the measured effect of each remedy."""
        check_is_fitted(self)
        return diagnose(self._dataset, self._trained)

    def score(self, X: Any, y: Any) -> float:
        """Accuracy or R², as scikit-learn expects."""
        from sklearn.metrics import accuracy_score, r2_score

        predictions = self.predict(X)
        known = (given := self._target(y, len(predictions))).notna().to_numpy()
        return float(
            (accuracy_score if self.model_.classes else r2_score)(given[known].infer_objects(), predictions[known])
        )
