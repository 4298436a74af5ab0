"""A fitted anomaly model: plain arrays, from the raw columns to the score and its reasons."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..outliers.method import Scorer
from ..outliers.reasons import MAX_NAMED, explain
from ..stored.form import Stored
from ..tables.encoding import SourceFormat
from ..tables.values import as_frame, index_of
from .features import Features

DENSITIES = ("gaussian", "multivariate_gaussian")
# Beyond about this, `exp` overflows or underflows a float64.
MAX_EXPONENT = 700


@dataclass(frozen=True, eq=False)
class FittedAnomalyModel(Stored):
    """Features, a scorer and a threshold. A row that scores above the threshold is an anomaly."""

    method: str
    features: Features
    scorer: Scorer
    threshold: float
    # Turns -log p of standardised features into -log p in the user's units.
    offset: float = 0.0

    @property
    def epsilon(self) -> float | None:
        """The density below which a row is flagged. None unless the method is Gaussian and a float can hold it."""
        return (
            float(np.exp(-self.threshold)) if self.method in DENSITIES and abs(self.threshold) < MAX_EXPONENT else None
        )

    def score_points(self, points: np.ndarray) -> np.ndarray:
        """The anomaly scores of rows that are already in the feature space."""
        return self.scorer.score(self.features.expand(points)) + self.offset

    def anomaly_score(self, data: pd.DataFrame) -> np.ndarray:
        """A score for each row, which is higher for a more abnormal one."""
        return self.score_points(self.features.space.points(as_frame(data)))

    def predict(self, data: pd.DataFrame) -> np.ndarray:
        """-1 for an anomaly and 1 for a normal row."""
        return np.where(self.anomaly_score(data) > self.threshold, -1, 1)

    def score(self, data: pd.DataFrame) -> pd.DataFrame:
        """Each row's score, its verdict, the features that drove it, and for an anomaly the reason in words."""
        space = self.features.space
        points, missing = space.points_and_missing(as_frame(data))
        scores = self.score_points(points)
        flagged = scores > self.threshold
        names = np.array([space.name(index) for index in range(points.shape[1])], dtype=object)
        # Probing the model for every row would cost many times the scoring, so a normal row names its farthest value.
        offsets = np.abs(points - space.quantiles[2])
        drivers = names[(offsets if missing is None else np.where(missing, -1, offsets)).argmax(axis=1)]
        reasons = np.full(len(points), "", dtype=object)
        attributions = explain(space, self.score_points, points[flagged], None if missing is None else missing[flagged])
        for row, attribution in zip(np.flatnonzero(flagged), attributions):
            drivers[row], reasons[row] = ", ".join(names[attribution.columns[:MAX_NAMED]]), attribution.reason
        columns = {"anomaly_score": scores, "is_anomaly": flagged, "drivers": drivers, "reason": reasons}
        return pd.DataFrame(columns, index=index_of(data))

    @property
    def input_columns(self) -> list[str]:
        return self.features.space.encoder.columns

    def with_threshold(self, threshold: float) -> FittedAnomalyModel:
        """It gives the same scores."""
        return replace(self, threshold=threshold)

    def warm_up(self) -> None:
        self.score(pd.DataFrame(np.nan, index=[0], columns=self.input_columns))

    def for_source(self, source: SourceFormat) -> FittedAnomalyModel:
        space = replace(self.features.space, encoder=self.features.space.encoder.for_source(source))
        return replace(self, features=replace(self.features, space=space))
