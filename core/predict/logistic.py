"""Logistic regression with a penalty: `linear`, for classes only."""

from ..errors import InputError
from . import linear
from .lesson import Lesson, Trained


def fit(lesson: Lesson, penalty: float | None = None) -> Trained:
    if not lesson.n_classes:
        raise InputError(
            "The method logistic predicts classes, and the target is a number. Use linear, or --task classification."
        )
    return linear.fit(lesson, penalty)
