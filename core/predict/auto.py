"""Try the methods that the table's size allows, and keep the best on validation, or a blend."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from ..numeric.distributed import distributed_map
from ..splitting import validation_folds
from . import boosted_trees, gaussian_svm, linear, log_linear, polynomial
from .blending import blend, blend_counts, calibrate
from .method import TrainingSet, TunedModel

SEARCH_ROWS, KERNEL_ROWS = 50_000, 3000

Method = Callable[[TrainingSet], TunedModel]


def _methods(dataset: TrainingSet) -> list[Method]:
    """The methods that suit the table's size and target, with boosted trees first."""
    rows, width = dataset.matrix.shape
    methods: list[Method] = [boosted_trees.fit, linear.fit]
    if log_linear.has_long_tail(dataset):
        methods += [partial(boosted_trees.fit, exponential=True), log_linear.fit]
    if 0 < width <= 50 and dataset.n_classes <= 2 and rows >= 30:
        methods.append(polynomial.fit)
    if width and 30 <= rows <= KERNEL_ROWS and dataset.n_classes <= 10:
        methods.append(gaussian_svm.fit)
    return methods


def _try(methods: list[Method], dataset: TrainingSet) -> list[TunedModel]:
    """Tune and calibrate each method."""
    return list(distributed_map("try a predictor", lambda method: calibrate(method(dataset), dataset), methods))


def fit(dataset: TrainingSet) -> TunedModel:
    methods, notes = _methods(dataset), []
    if len(dataset.target) > 2 * SEARCH_ROWS:
        sample = dataset.sample(SEARCH_ROWS)
        sample = replace(sample, folds=validation_folds(sample.target, sample.n_classes, sample.seed, sample.units))
        counts = blend_counts(_try(methods, sample), sample)
        # Trees gain the most from more rows, so they are refitted whatever their result on the sample.
        methods = [methods[0], *(method for method, count in zip(methods[1:], counts[1:]) if count >= counts.max() / 2)]
        notes.append(f"Searched on a sample of {SEARCH_ROWS:,} of the {len(dataset.target):,} rows.")
    candidates = _try(methods, dataset)
    losses = [dataset.loss(candidate.held_out) for candidate in candidates]
    shown = ", ".join(
        f"{c.name} {loss if dataset.n_classes else np.sqrt(loss):.4g}" for c, loss in zip(candidates, losses)
    )
    winner = blend(candidates, dataset)
    rows = f"{len(winner.held_out):,} training rows, each held out from its fit"
    return replace(winner, notes=(*notes, f"Validation {dataset.loss_name}, on {rows}: {shown}.", *winner.notes))
