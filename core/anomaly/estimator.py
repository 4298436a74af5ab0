"""The scikit-learn estimator for anomaly models."""

from typing import Any, Self

import numpy as np
import pandas as pd

from ..errors import InputError, quoted
from ..estimator_base import OutlierEstimator
from ..parameters import Positive, Seed, Share
from ..splitting import random_holdout
from ..tables.roles import ColumnRoles
from .series.columns import time_feature
from .series.model import FittedSeriesModel
from .series.training import SeriesData, train_series
from .training import AnomalyData, ThresholdTarget, learn_features, train


class AnomalyModel(OutlierEstimator):
    """Model the normal rows of a table, and flag new rows that depart from them.

    Parameters
    ----------
    method : str, default="auto"
        "auto", "gaussian", "multivariate_gaussian", or any method of `OutlierDetector`.
    time : str, optional
        The column of dates or numbers that orders the rows. With it, a row is scored against the rows before it and
        its season. This needs the method "auto".
    group_by : str, optional
        With `time`, the column that names each series, such as a host. Each has its own level, season and spread.
    false_alarm_rate : float, default=0.01
        With no labels, the share of normal rows that the threshold flags.
    precision, recall : float, optional
        With labels, set the threshold to meet one of these. Default: the best F1.
    epsilon : float, optional
        For the two Gaussian methods, flag rows whose density is below this. It is the density of the features after
        `gaussianize` and `ratios`.
    gaussianize : bool, default=True
        Transform skewed features toward a normal distribution.
    ratios : bool, default=True
        Add up to three ratios of columns that separate the labelled anomalies better.
    random_state : int, default=0
        Fixes every random choice.

    Attributes
    ----------
    model_ : FittedAnomalyModel or FittedSeriesModel
        The fitted model, as a retraining run would store it.
    threshold_ : float
        The `anomaly_score` above which a row is flagged.
    epsilon_ : float
        For the Gaussian methods, that threshold as a density.
    curve_ : PrecisionRecallCurve or None
        Precision and recall at every threshold on the validation rows, if there were labels.
    notes_ : list of str
        Which model was made, and how its threshold was set.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of str
        Their names, if `X` was a frame with text names.

    Examples
    --------
    >>> import numpy as np
    >>> from sluicegate.core.anomaly import AnomalyModel
    >>> normal = np.random.default_rng(0).normal(size=(500, 2))
    >>> AnomalyModel().fit(normal).predict([[0.1, -0.2], [9.0, 9.0]])
    array([ 1, -1])
    """

    def __init__(
        self,
        method: str = "auto",
        *,
        time: str | None = None,
        group_by: str | None = None,
        false_alarm_rate: Share = 0.01,
        precision: Share | None = None,
        recall: Share | None = None,
        epsilon: Positive | None = None,
        gaussianize: bool = True,
        ratios: bool = True,
        random_state: Seed | None = 0,
    ) -> None:
        self.method = method
        self.time = time
        self.group_by = group_by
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
        self._learn_labels(y, validation and validation[1])
        flags = np.full(len(frame), np.nan) if y is None else self._flags(y, len(frame))
        if (anomalous := flags == 1).all():
            raise InputError(
                "Every row is labelled as an anomaly, in one class. A model needs normal rows, labelled 0."
            )
        goal = ThresholdTarget(self.false_alarm_rate, self.precision, self.recall, self.epsilon)
        if self.group_by or self.time not in (None, "none"):
            fit = train_series(self._series(frame, flags, validation), goal, seed)
            self.model_, self.curve_, self.notes_ = fit.model, fit.curve, fit.notes
        else:
            if validation is not None:
                held_out = self._known_columns(validation[0])
                examples = AnomalyData(frame[~anomalous], held_out, self._flags(validation[1], len(held_out)) == 1)
            else:
                held = anomalous | random_holdout(~anomalous, 4, seed) if anomalous.any() else anomalous
                examples = AnomalyData(frame[~held], frame[held], anomalous[held], real_share=float(anomalous.mean()))
            features, _ = learn_features(examples, gaussianize=self.gaussianize, ratios=self.ratios)
            self.model_, self.curve_, self.notes_ = train(examples, features, self.method, goal, seed)
        self.threshold_ = self.model_.threshold
        self.epsilon_ = float(np.exp(-max(self.threshold_, -700)))
        return self

    def _series(self, frame: pd.DataFrame, flags: np.ndarray, validation: object) -> SeriesData:
        if self.time in (None, "none"):
            raise InputError("group_by names the series, so it needs a time too.")
        if self.method != "auto" or self.epsilon or validation is not None:
            raise InputError(
                "With a time, the method is auto and validates on stretches of time. "
                "Leave out method, epsilon and validation, or leave out time."
            )
        roles = ColumnRoles.named(frame.columns, time=self.time, group=self.group_by)
        if not (time := time_feature(frame[roles.time])):
            raise InputError(f"The time {quoted(roles.time)} must hold dates or numbers.")
        return SeriesData(frame, time, roles.group, flags == 1, flags == 0)

    def _ask(self, question: str, X: Any, history: Any) -> Any:
        frame = self._known_columns(X)
        frame = frame.set_axis(X.index) if isinstance(X, pd.DataFrame) else frame
        if isinstance(self.model_, FittedSeriesModel):
            return getattr(self.model_, question)(frame, None if history is None else self._known_columns(history))
        if history is not None or question == "episodes":
            raise InputError("This model scores each row alone. For history and episodes, fit it with a time.")
        return getattr(self.model_, question)(frame)

    def anomaly_score(self, X: Any, history: Any = None) -> np.ndarray:
        """A score for each row, which is higher for a more abnormal one.

        With a time, `history` has the rows between those of the fit and these.
        """
        return self._ask("anomaly_score", X, history)

    def explain(self, X: Any, history: Any = None) -> pd.DataFrame:
        """Each row's score, verdict and drivers, and for an anomaly the reason in words."""
        return self._ask("score", X, history)

    def episodes(self, X: Any, history: Any = None) -> pd.DataFrame:
        """With a time: the entity, start, end and drivers of each run of flags that is more than false alarms make."""
        return self._ask("episodes", X, history)
