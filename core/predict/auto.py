"""Try the methods that the table's size allows, and keep the best on validation, or a blend."""

from dataclasses import replace

import numpy as np

from . import boosted_trees, linear
from .blending import blend, calibrate
from .lesson import Lesson, Trained


def fit(lesson: Lesson) -> Trained:
    candidates = [linear.fit(lesson), boosted_trees.fit(lesson)]
    candidates = [calibrate(candidate, lesson) for candidate in candidates]
    losses = [lesson.loss(candidate.held_out) for candidate in candidates]
    shown = ", ".join(
        f"{c.name} {loss if lesson.n_classes else np.sqrt(loss):.4g}" for c, loss in zip(candidates, losses)
    )
    winner = blend(candidates, lesson)
    return replace(winner, notes=(f"Validation {'log loss' if lesson.n_classes else 'RMSE'}: {shown}.", *winner.notes))
