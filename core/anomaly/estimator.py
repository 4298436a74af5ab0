"""The scikit-learn face of anomaly models."""

from typing import Any, Self

import numpy as np
import pandas as pd

from ..errors import InputError
from ..estimator import Detecting
from ..tables.labels import to_flags
from .training import Examples, Goal, learn_features, train


class AnomalyModel(Detecting):
    """Model the normal rows, and flag new rows that depart from them.

    With labels, the threshold maximises F1 on validation rows, or meets the wanted `precision` or `recall`.
    Without, it lets `false_alarm_rate` of the normal rows through. The Gaussian methods score -log p(x), and flag
    p(x) < `epsilon_`. `gaussianize` transforms skewed features, and `ratios` adds those that help on validation.
    """

    def __init__(
        self,
        method: str = "auto",
        *,
        false_alarm_rate: float = 0.01,
        precision: float | None = None,
        recall: float | None = None,
        epsilon: float | None = None,
        gaussianize: bool = False,
        ratios: bool = False,
        random_state: int = 0,
    ) -> None:
        self.method = method
        self.false_alarm_rate = false_alarm_rate
        self.precision = precision
        self.recall = recall
        self.epsilon = epsilon
        self.gaussianize = gaussianize
        self.ratios = ratios
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, *, validation: tuple[Any, Any] | None = None) -> Self:
        """`y` marks anomalies with 1. They and a quarter of the normal rows validate, unless `validation` is given."""
        frame, seed = self._learn_columns(X), self.random_state or 0
        anomalous = np.zeros(len(frame), bool) if y is None else to_flags(self._target(y, len(frame))) == 1
        if anomalous.all():
            raise InputError(
                "Every row is labelled as an anomaly, in one class. A model needs normal rows, labelled 0."
            )
        if validation is not None:
            held_out = self._known_columns(validation[0])
            examples = Examples(frame[~anomalous], held_out, to_flags(self._target(validation[1], len(held_out))) == 1)
        else:
            held = anomalous.copy()
            if anomalous.any():
                normal = np.random.default_rng(seed).permutation(np.flatnonzero(~anomalous))
                held[normal[: len(normal) // 4]] = True
            examples = Examples(frame[~held], frame[held], anomalous[held])
        goal = Goal(self.false_alarm_rate, self.precision, self.recall, self.epsilon)
        features, _ = learn_features(examples, gaussianize=self.gaussianize, ratios=self.ratios)
        self.model_, self.curve_, self.notes_ = train(examples, features, self.method, goal, seed)
        self.threshold_ = self.model_.threshold
        self.epsilon_ = float(np.exp(-max(self.threshold_, -700)))
        return self

    def anomaly_score(self, X: Any) -> np.ndarray:
        """Higher is stranger."""
        frame = self._known_columns(X)
        return self.model_.anomaly_score(frame)

    def explain(self, X: Any) -> pd.DataFrame:
        """Each row's score, verdict and drivers, and for an anomaly the reason in words."""
        frame = self._known_columns(X)
        return self.model_.score(frame.set_axis(X.index) if isinstance(X, pd.DataFrame) else frame)
