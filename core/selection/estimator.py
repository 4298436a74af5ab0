"""The scikit-learn face of feature selection."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import TransformerMixin, is_classifier
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ..errors import InputError
from ..estimator import TableEstimator
from ..tables.labels import to_target
from ..tables.names import find_column
from .choosing import choose_columns
from .problem import Options


class FeatureSelector(TransformerMixin, TableEstimator):
    """Choose the columns worth predicting from. A categorical column is kept or dropped whole, and none may be kept.

    `criterion` is "ebic", "bic", "aic", "cv", or the price of a feature in mean squared error or log loss.
    `n_features` fixes the number instead. `threshold` is for `association` and `weights`. With an `estimator`,
    the searches cross-validate that in place of a linear or logistic model.
    """

    def __init__(
        self,
        method: str = "auto",
        *,
        n_features: int | None = None,
        criterion: str | float = "ebic",
        threshold: float | None = None,
        estimator: Any = None,
        task: str = "auto",
        random_state: int = 0,
    ) -> None:
        self.method = method
        self.n_features = n_features
        self.criterion = criterion
        self.threshold = threshold
        self.estimator = estimator
        self.task = task
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def fit(self, X: Any, y: Any) -> Self:
        frame, task = self._learn_columns(X), self.task
        if self.estimator is not None:
            task = "classification" if is_classifier(self.estimator) else "regression"
        target, classes = to_target(self._target(y, len(frame)), task)
        options = Options(self.n_features, self.criterion, self.threshold, self.estimator, self.random_state or 0)
        self._chosen = choose_columns(frame, target, len(classes), self.method, options)
        self.support_ = np.isin(self._columns, self._chosen.kept)
        self.notes_ = self._chosen.choice.notes
        return self

    def get_support(self, indices: bool = False) -> np.ndarray:
        check_is_fitted(self)
        return np.flatnonzero(self.support_) if indices else self.support_

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        support = self.get_support()
        if input_features is not None and len(input_features) != len(support):
            raise InputError(f"input_features should have length equal to number of features ({len(support)}).")
        return np.array(self._columns if input_features is None else input_features, dtype=object)[support]

    def transform(self, X: Any) -> Any:
        """The kept columns, unchanged. A frame stays a frame."""
        frame = self._known_columns(X)
        kept = frame[[find_column(name, frame.columns, "the selection") for name in self.get_feature_names_out()]]
        return kept.set_axis(X.index) if isinstance(X, pd.DataFrame) else kept.to_numpy()

    def explain(self, stability: bool = True) -> pd.DataFrame:
        """For each column: whether it is kept, why, and on what share of resamples it is."""
        check_is_fitted(self)
        return self._chosen.table(stability)
