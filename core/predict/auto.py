"""Try the methods that the table's size allows, and keep the best on validation, or a blend."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from ..spreading import spread
from . import boosted_trees, gaussian_svm, linear, logarithmic, polynomial
from .blending import blend, blend_counts, calibrate
from .lesson import Lesson, Trained, deal_folds

SEARCH_ROWS, KERNEL_ROWS = 50_000, 3000

Method = Callable[[Lesson], Trained]


def _methods(lesson: Lesson) -> list[Method]:
    """Boosted trees come first."""
    rows, width = lesson.matrix.shape
    methods: list[Method] = [boosted_trees.fit, linear.fit]
    if logarithmic.has_long_tail(lesson):
        methods += [partial(boosted_trees.fit, exponential=True), logarithmic.fit]
    if 0 < width <= 50 and lesson.n_classes <= 2 and rows >= 30:
        methods.append(polynomial.fit)
    if width and 30 <= rows <= KERNEL_ROWS and lesson.n_classes <= 10:
        methods.append(gaussian_svm.fit)
    return methods


def _try(methods: list[Method], lesson: Lesson) -> list[Trained]:
    return list(spread("try a predictor", lambda method: calibrate(method(lesson), lesson), methods))


def fit(lesson: Lesson) -> Trained:
    methods, notes = _methods(lesson), []
    if len(lesson.target) > 2 * SEARCH_ROWS:
        sample = lesson.sample(SEARCH_ROWS)
        sample = replace(sample, folds=deal_folds(sample.target, sample.n_classes, sample.seed, sample.units))
        counts = blend_counts(_try(methods, sample), sample)
        # Trees gain the most from more rows, so they go on whatever the sample says.
        methods = [methods[0], *(method for method, count in zip(methods[1:], counts[1:]) if count >= counts.max() / 2)]
        notes.append(f"Searched on a sample of {SEARCH_ROWS:,} of the {len(lesson.target):,} rows.")
    candidates = _try(methods, lesson)
    losses = [lesson.loss(candidate.held_out) for candidate in candidates]
    shown = ", ".join(
        f"{c.name} {loss if lesson.n_classes else np.sqrt(loss):.4g}" for c, loss in zip(candidates, losses)
    )
    winner = blend(candidates, lesson)
    return replace(winner, notes=(*notes, f"Validation {lesson.loss_name}: {shown}.", *winner.notes))
