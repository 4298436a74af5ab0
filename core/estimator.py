"""What the scikit-learn estimators share: they take arrays, or frames with text, categories and gaps."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .errors import InputError
from .evaluate.measures import roc_auc
from .tables.labels import to_flags
from .tables.values import as_frame, with_numbers_read


class TableEstimator(BaseEstimator):
    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        return tags

    def _learn_columns(self, X: Any, may_have_none: bool = False) -> pd.DataFrame:
        frame = as_frame(X)
        if frame.empty and not (may_have_none and len(frame)):
            what = "feature" if len(frame) else "sample"
            raise InputError(f"Found 0 {what}(s) (shape={frame.shape}) while a minimum of 1 is required.")
        self._columns = list(frame.columns)
        self.n_features_in_ = frame.shape[1]
        vars(self).pop("feature_names_in_", None)
        if isinstance(X, pd.DataFrame) and all(isinstance(name, str) for name in X.columns):
            self.feature_names_in_ = np.array(self._columns, dtype=object)
        return with_numbers_read(frame)

    def _known_columns(self, X: Any) -> pd.DataFrame:
        """Frames are matched by name, and anything else by position."""
        check_is_fitted(self, "n_features_in_")
        frame = as_frame(X)
        if isinstance(X, pd.DataFrame) and hasattr(self, "feature_names_in_"):
            return frame
        if frame.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {frame.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        return frame.set_axis(self._columns, axis=1)

    def _target(self, y: Any, n_rows: int) -> pd.Series:
        if y is None:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        values = y if isinstance(y, pd.Series) else np.asarray(y)
        if values.shape not in ((n_rows,), (n_rows, 1)):
            raise InputError(f"y must hold one value for each of the {n_rows} rows; its shape is {values.shape}.")
        return (
            pd.Series(values.reshape(-1) if isinstance(values, np.ndarray) else values)
            .reset_index(drop=True)
            .infer_objects()
        )


class Detecting(OutlierMixin, TableEstimator):
    """scikit-learn's conventions for outlier detectors, in which lower is stranger."""

    threshold_: float

    def anomaly_score(self, X: Any) -> np.ndarray:
        raise NotImplementedError

    @property
    def offset_(self) -> float:
        return -self.threshold_

    def score_samples(self, X: Any) -> np.ndarray:
        return -self.anomaly_score(X)

    def decision_function(self, X: Any) -> np.ndarray:
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> np.ndarray:
        """-1 for a row whose score is above `threshold_`, and 1 for any other."""
        return np.where(self.decision_function(X) < 0, -1, 1)

    def score(self, X: Any, y: Any) -> float:
        """The ROC-AUC of `anomaly_score` against labels as `fit` takes them, which is what a search should maximise."""
        scores = self.anomaly_score(X)
        return roc_auc(to_flags(self._target(y, len(scores))) == 1, scores).value

    def fit_predict(self, X: Any, y: Any = None, **kwargs: Any) -> np.ndarray:
        return self.fit(X, y, **kwargs).predict(X)  # pyright: ignore[reportAttributeAccessIssue]
