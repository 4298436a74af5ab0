"""Logistic regression with a penalty: `linear`, for classes only."""

from ..errors import InputError
from . import linear
from .method import TrainingSet, TunedModel


def fit(dataset: TrainingSet, penalty: float | None = None) -> TunedModel:
    if not dataset.n_classes:
        raise InputError(
            "The method logistic predicts classes, and the target is a number. Use linear, or --task classification."
        )
    return linear.fit(dataset, penalty)
