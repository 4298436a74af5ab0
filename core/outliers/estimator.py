"""The scikit-learn estimator for outlier detection."""

from typing import Annotated, Any, Self

import numpy as np
import pandas as pd
from pydantic import Field

from ..estimator_base import OutlierEstimator
from ..parameters import Seed
from .detection import detect_outliers


class OutlierDetector(OutlierEstimator):
    """Find the rows that do not belong in a table.

    `scores_` and `flags_` judge the fitted table as a whole, so only they find stuck sensors and values that are
    unusual for their group or time. `anomaly_score` and `predict` use each row alone.

    Parameters
    ----------
    method : str, default="auto"
        One of `sluicegate.core.outliers.METHODS.names`.
    group_by : str, optional
        Also judge each value within its group in this column.
    time : str, optional
        Also judge each value against its neighbours in this column's order. Default for "auto": a sorted date column.
    n_neighbors : int, default=20
        For the methods that use nearest neighbours.
    threshold : float, optional
        The score above which a row is an outlier. Default: from the data, with no expected share of outliers.
    random_state : int, default=0
        Fixes every random choice.

    Attributes
    ----------
    scores_ : ndarray of float
        For each fitted row. Higher is more abnormal.
    flags_ : ndarray of bool
        Which fitted rows are outliers.
    threshold_ : float
        The threshold in use.
    detector_ : Detector
        What scores new rows.
    notes_ : tuple of str
        What the method did that affects the result, such as sampling.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of str
        Their names, if `X` was a frame with text names.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> from sluicegate.core.outliers import OutlierDetector
    >>> table = pd.DataFrame(np.random.default_rng(0).normal(50, 5, (300, 2)), columns=["kg", "cm"])
    >>> table.loc[7, "kg"] = 5000
    >>> OutlierDetector().fit(table).explain().index.tolist()
    [7]
    """

    def __init__(
        self,
        method: str = "auto",
        *,
        group_by: str | None = None,
        time: str | None = None,
        n_neighbors: Annotated[int, Field(ge=1)] = 20,
        threshold: float | None = None,
        random_state: Seed | None = 0,
    ) -> None:
        self.method = method
        self.group_by = group_by
        self.time = time
        self.n_neighbors = n_neighbors
        self.threshold = threshold
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """`y` marks known outliers with 1, and only the method `supervised` reads it."""
        frame = self._learn_columns(X)
        self._learn_labels(y)
        labels = self._flags(y, len(frame)) if self.method == "supervised" and y is not None else None
        self._detection = detect_outliers(
            frame,
            self.method,
            group_by=self.group_by,
            time=self.time,
            n_neighbors=self.n_neighbors,
            threshold=self.threshold,
            labels=labels,
            seed=self.random_state or 0,
        )
        self._index = X.index if isinstance(X, pd.DataFrame) else frame.index
        self.detector_, self.notes_ = self._detection.detector, self._detection.notes
        self.scores_, self.flags_, self.threshold_ = (
            self._detection.scores,
            self._detection.flags,
            self.detector_.threshold,
        )
        return self

    def explain(self) -> pd.DataFrame:
        """The score, kind, likely cause and reason of each flagged row, under its label in the fitted table."""
        found = self._detection.outliers
        rows = [(self.scores_[each.row], each.kind, each.cause, each.reason) for each in found]
        return pd.DataFrame(rows, self._index.take([each.row for each in found]), ["score", "kind", "cause", "reason"])

    def anomaly_score(self, X: Any) -> np.ndarray:
        """A score for each row by itself, which is higher for a more abnormal one."""
        frame = self._known_columns(X)
        return self.detector_.anomaly_score(frame)
