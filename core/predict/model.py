"""A fitted predictor: plain arrays, from the raw columns to the prediction."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..stored.form import Stored
from ..tables.encoding import Encoder, SourceFormat
from ..tables.values import as_frame, index_of
from .method import PredictionModel


@dataclass(frozen=True, eq=False)
class FittedPredictor(Stored):
    """An encoder and a model.

    With two classes, the one at `positive` is predicted when its probability is above `threshold`.
    """

    method: str
    encoder: Encoder
    model: PredictionModel
    classes: tuple[str, ...]
    numeric_classes: bool = False
    positive: int = 1
    threshold: float = 0.5

    def estimate(self, data: pd.DataFrame) -> np.ndarray:
        """One column of predictions, or a column of probabilities for each class."""
        return self.model.estimate(self.encoder.transform(as_frame(data)))

    def choose(self, probabilities: np.ndarray) -> np.ndarray:
        """The position of each row's class."""
        if len(self.classes) == 2:
            return np.where(probabilities[:, self.positive] > self.threshold, self.positive, 1 - self.positive)
        return probabilities.argmax(axis=1)

    def _predictions(self, estimates: np.ndarray) -> np.ndarray:
        if not self.classes:
            return estimates[:, 0]
        labels = np.array(self.classes, dtype=object)
        return np.asarray(pd.to_numeric(labels) if self.numeric_classes else labels)[self.choose(estimates)]

    def predict(self, data: pd.DataFrame) -> np.ndarray:
        return self._predictions(self.estimate(data))

    def predict_proba(self, data: pd.DataFrame) -> np.ndarray:
        return self.estimate(data)

    def score(self, data: pd.DataFrame) -> pd.DataFrame:
        """Each row's prediction, and the probability of each class."""
        estimates = self.estimate(data)
        probabilities = {f"probability_{label}": estimates[:, index] for index, label in enumerate(self.classes)}
        return pd.DataFrame({"prediction": self._predictions(estimates)} | probabilities, index=index_of(data))

    @property
    def input_columns(self) -> list[str]:
        return self.encoder.columns

    def with_threshold(self, threshold: float) -> FittedPredictor:
        return replace(self, threshold=threshold)

    def warm_up(self) -> None:
        self.score(pd.DataFrame(np.nan, index=[0], columns=self.input_columns))

    def for_source(self, source: SourceFormat) -> FittedPredictor:
        return replace(self, encoder=self.encoder.for_source(source))
