"""Watch a predictor: its RMSE or log loss where the target has arrived."""

import numpy as np
import pandas as pd

from ...metrics.comparison import FEW_UNITS
from ...metrics.measures import mean_of, rmse
from ...predict.method import MIN_PROBABILITY
from ...predict.model import FittedPredictor
from ...tables.values import positions_in, to_numbers, to_text
from .base import Monitor, Quality


class PredictorMonitor(Monitor[FittedPredictor]):
    label_option = "target"

    def quality(
        self, model: FittedPredictor, frame: pd.DataFrame, scores: pd.DataFrame, labels: pd.Series | None
    ) -> Quality:
        if labels is None or not (known := labels.notna().to_numpy()).any():
            return Quality()
        labels, scores = labels[known], scores[known]
        if model.classes:
            places = positions_in(np.array([name.casefold() for name in model.classes]), to_text(labels).str.casefold())
            probabilities = scores.iloc[:, 1:].to_numpy(float)[np.arange(len(places)), places] * (places >= 0)
            measure = mean_of("log loss", -np.log(np.maximum(probabilities, MIN_PROBABILITY)), higher=False)
        else:
            errors = scores["prediction"].to_numpy() - to_numbers(labels)[0]
            measure = rmse(errors[~np.isnan(errors)])
        return Quality((measure,), len(labels) >= FEW_UNITS)
