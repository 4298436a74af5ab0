"""Watch an anomaly model: its alarm rate, and ROC-AUC and F1 where there are labels."""

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from ...anomaly.model import FittedAnomalyModel
from ...metrics.comparison import FEW_OF_A_CLASS, FEW_UNITS
from ...metrics.measures import f1, roc_auc
from ...tables.labels import to_flags
from ...tables.names import match_names
from .base import Monitor, Quality, Signals, TrainingProfile

# Warn of an alarm rate this many times the usual one, if its p-value is this low.
ALARM_SURGE, SURGE_P_VALUE = 3, 1e-3


class AnomalyMonitor(Monitor[FittedAnomalyModel]):
    label_option = "label"

    def alarm_rate(self, model: FittedAnomalyModel, frame: pd.DataFrame) -> float:
        return float(np.mean(model.anomaly_score(frame) > model.threshold))

    def threshold(self, model: FittedAnomalyModel) -> float:
        return model.threshold

    def as_learned(self, training: TrainingProfile, labels: pd.Series) -> pd.Series:
        name = match_names([str(labels.name)], training.anomaly_labels).get(str(labels.name), "")
        return pd.Series(to_flags(labels, training.anomaly_labels.get(name)))

    def signals(self, training: TrainingProfile, new_scores: pd.DataFrame) -> Signals:
        alarms, usual = int(new_scores["is_anomaly"].sum()), max(training.alarm_rate or 0, 1 / training.profile.rows)
        rate = alarms / len(new_scores)
        surged = rate > ALARM_SURGE * usual and bdtrc(alarms - 1, len(new_scores), usual) < SURGE_P_VALUE
        warning = f"it flags {rate:.1%} of the new rows, and flagged {usual:.1%} when it learned"
        return Signals({"alarm_rate": rate}, warnings=(warning,) if surged else ())

    def quality(
        self, model: FittedAnomalyModel, frame: pd.DataFrame, scores: pd.DataFrame, labels: pd.Series | None
    ) -> Quality:
        flags = np.full(len(scores), np.nan) if labels is None else labels.to_numpy()
        truth, scores = flags[~np.isnan(flags)] == 1, scores[~np.isnan(flags)]
        if truth.all() or not truth.any():
            return Quality()
        measures = roc_auc(truth, scores["anomaly_score"].to_numpy()), f1(truth, scores["is_anomaly"].to_numpy())
        return Quality(measures, bool(len(truth) >= FEW_UNITS and truth.sum() >= FEW_OF_A_CLASS))
