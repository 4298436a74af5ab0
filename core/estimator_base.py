"""What the scikit-learn estimators share: they take arrays, or frames with text and missing values."""

import warnings
from functools import cache
from typing import Any, get_type_hints

import numpy as np
import pandas as pd
from pydantic import TypeAdapter, ValidationError
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.exceptions import DataConversionWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .errors import InputError
from .metrics.measures import roc_auc
from .tables.labels import AnomalyLabel, anomaly_label_of, to_flags
from .tables.values import as_frame, with_numbers_read


def check_parameters(estimator: BaseEstimator) -> None:
    """Refuse, by name, a parameter that does not fit its annotation in `__init__`."""
    for name, adapter in _adapters(type(estimator)).items():
        value = getattr(estimator, name)
        try:
            adapter.validate_python(_without_numpy(value), strict=True)
        except ValidationError as error:
            expected = ", or ".join(problem["msg"].removeprefix("Input should be ") for problem in error.errors())
            raise InputError(
                f"The {name!r} parameter of {type(estimator).__name__} must be {expected}, and is {value!r}."
            ) from None


@cache
def _adapters(estimator: type) -> dict[str, TypeAdapter[Any]]:
    hints = get_type_hints(estimator.__init__, include_extras=True)
    return {name: TypeAdapter(hint) for name, hint in hints.items() if name != "return"}


def _without_numpy(value: Any) -> Any:
    """A search over `np.arange` or `np.linspace` sets NumPy's numbers."""
    if isinstance(value, dict):
        return {key: _without_numpy(item) for key, item in value.items()}
    return value.item() if isinstance(value, np.generic) else value


class TableEstimator(BaseEstimator):
    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        return tags

    def _learn_columns(self, X: Any, may_have_none: bool = False) -> pd.DataFrame:
        """Start a fit: check the parameters, and remember the columns."""
        check_parameters(self)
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
        if values.ndim == 2:
            message = "A column-vector y was passed when a 1d array was expected. Give y the shape (n_samples,)."
            warnings.warn(message, DataConversionWarning, stacklevel=3)
        if values.dtype.kind == "f" and np.isinf(values).any():
            raise InputError("Input y contains infinity. Correct it, or make it NaN to leave the row out.")
        return (
            pd.Series(values.reshape(-1) if isinstance(values, np.ndarray) else values)
            .reset_index(drop=True)
            .infer_objects()
        )


class OutlierEstimator(OutlierMixin, TableEstimator):
    """scikit-learn's conventions for outlier detectors, in which a lower score is more abnormal."""

    threshold_: float

    def anomaly_score(self, X: Any) -> np.ndarray:
        raise NotImplementedError

    @property
    def offset_(self) -> float:
        return -self.threshold_

    def score_samples(self, X: Any) -> np.ndarray:
        """The negated `anomaly_score`: lower is more abnormal."""
        return -self.anomaly_score(X)

    def decision_function(self, X: Any) -> np.ndarray:
        """`score_samples` less `offset_`: negative for an outlier."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> np.ndarray:
        """-1 for a row whose score is above `threshold_`, and 1 for any other."""
        return np.where(self.decision_function(X) < 0, -1, 1)

    def score(self, X: Any, y: Any) -> float:
        """The ROC-AUC of `anomaly_score` against labels as `fit` takes them, which is what a search should maximise."""
        scores = self.anomaly_score(X)
        return roc_auc(self._flags(y, len(scores)) == 1, scores).value

    def _learn_labels(self, *given: Any) -> None:
        labels = [np.asarray(y, dtype=object).ravel() for y in given if y is not None]
        self._anomaly_label: AnomalyLabel = anomaly_label_of(pd.Series(np.concatenate(labels))) if labels else None

    def _flags(self, y: Any, rows: int) -> np.ndarray:
        """With -1 and 1 in the meaning that they had in `fit`."""
        return to_flags(self._target(y, rows), self._anomaly_label)

    def fit_predict(self, X: Any, y: Any = None, **kwargs: Any) -> np.ndarray:
        """`fit`, which takes the `kwargs`, and then `predict` on the same rows."""
        return self.fit(X, y, **kwargs).predict(X)  # pyright: ignore[reportAttributeAccessIssue]
