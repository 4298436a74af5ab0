"""The scikit-learn face of outlier detection."""

from typing import Any, Self

import numpy as np
import pandas as pd

from ..estimator import Detecting
from ..tables.labels import to_flags
from .survey import survey_table


class OutlierDetector(Detecting):
    """Find the rows that do not belong in a table.

    `scores_` and `flags_` judge the fitted table as a whole, so only they find stuck sensors and values that are
    odd for their `group_by` group or their `time`. `anomaly_score` and `predict` use each row alone.
    There is no expected share of outliers: `threshold`, unless given, comes from the data.
    """

    def __init__(
        self,
        method: str = "auto",
        *,
        group_by: str | None = None,
        time: str | None = None,
        n_neighbors: int = 20,
        threshold: float | None = None,
        random_state: int = 0,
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
        labels = to_flags(self._target(y, len(frame))) if self.method == "supervised" and y is not None else None
        self._survey = survey_table(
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
        self.detector_, self.notes_ = self._survey.detector, self._survey.notes
        self.scores_, self.flags_, self.threshold_ = self._survey.scores, self._survey.flags, self.detector_.threshold
        return self

    def explain(self) -> pd.DataFrame:
        """The score, kind, likely cause and reason of each flagged row, under its label in the fitted table."""
        found = self._survey.outliers
        rows = [(self.scores_[each.row], each.kind, each.cause, each.reason) for each in found]
        return pd.DataFrame(rows, self._index.take([each.row for each in found]), ["score", "kind", "cause", "reason"])

    def anomaly_score(self, X: Any) -> np.ndarray:
        """Higher is stranger."""
        frame = self._known_columns(X)
        return self.detector_.anomaly_score(frame)
