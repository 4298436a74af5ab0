"""Alternating least squares: solve for the users, then the items, in turn.

Ratings are mean-normalised first. Events use the weighted form of Hu, Koren and Volinsky (2008).
"""

from dataclasses import replace

import numpy as np

from ..numeric.simd import LANES
from ..numeric.threads import in_parallel, one_blas_thread
from .bias import fit_biases
from .factors import Factors, assemble
from .interactions import Interactions
from .method import RecommenderFit, RecommenderInput
from .solvers import refine_implicit, solve_rows

ROWS_PER_PIECE = 200


def fit_ratings(data: Interactions, seed: int, penalty: float = 12.0, sweeps: int = 10) -> Factors:
    """Explicit ALS: factorise the residuals of the bias model."""
    biases = fit_biases(data)
    residuals = biases.residuals(data)
    spread = float(residuals.std()) or 1.0
    targets, (item_starts, raters, order) = residuals / np.float32(spread), data.by_item
    users = np.zeros((data.shape[0], LANES), np.float32)
    items = np.random.default_rng(seed).normal(0, 0.1, (data.shape[1], LANES)).astype(np.float32)
    sides = [(data.starts, data.item, targets, items, users), (item_starts, raters, targets[order], users, items)]
    precision, zeros = penalty * np.eye(LANES, dtype=np.float32), np.zeros((max(data.shape), LANES), np.float32)
    for starts, others, values, fixed, solved in sides * int(sweeps):
        solved[:] = 0
        arguments = starts, others, values, fixed, zeros.ravel(), precision, 0.02, solved, zeros
        in_parallel(solve_rows, len(solved), *arguments, least=ROWS_PER_PIECE)
    users = np.column_stack([biases.users, spread * users])
    return assemble(users, items, biases.mean + biases.items, penalty, biases.mean, biased=True)


def default_penalty(data: Interactions) -> float:
    """The default ridge penalty, which grows with the number of interactions."""
    return float(np.sqrt(len(data.item)) / 10)


def fit_events(
    data: Interactions,
    seed: int,
    factors: int = 48,
    penalty: float | None = None,
    confidence: float = 4.0,
    sweeps: int = 10,
) -> Factors:
    """Implicit ALS, in which an entry has the weight `1 + confidence * strength`."""
    extra, (item_starts, raters, order) = np.float32(confidence) * data.strength, data.by_item
    rng, width = np.random.default_rng(seed), -(-int(factors) // LANES) * LANES
    users, items = (0.05 * rng.standard_normal((count, width), np.float32) for count in data.shape)
    ridge = (penalty or default_penalty(data)) * np.eye(width, dtype=np.float32)
    sides = [(data.starts, data.item, extra, items, users), (item_starts, raters, extra[order], users, items)]
    for starts, others, weights, fixed, solved in [*sides * int(sweeps), sides[0]]:
        gram = (fixed.T @ fixed + ridge).astype(np.float32)
        in_parallel(refine_implicit, len(solved), starts, others, weights, fixed, gram, 3, solved, least=ROWS_PER_PIECE)
    return replace(
        assemble(users, items, np.zeros(len(items)), items.T.astype(float) @ items + ridge), confidence=confidence
    )


def fit(setup: RecommenderInput, **settings: float) -> RecommenderFit:
    with one_blas_thread():
        model = (fit_ratings if setup.data.scale else fit_events)(setup.data, setup.seed, **settings)  # pyright: ignore[reportArgumentType]
    return RecommenderFit("als", model, model)
