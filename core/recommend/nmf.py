"""Non-negative factors by multiplicative updates (Lee and Seung, 2001).

For lists, an unobserved pair counts as zero, which suits like-only data. For ratings, only known ones count.
"""

from dataclasses import replace

import numpy as np

from .factors import Factors, assemble
from .interactions import Interactions
from .method import RecommenderFit, RecommenderInput

TINY = np.float32(1e-9)


def _initial_factors(data: Interactions, rank: int, size: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(seed)
    users, items = (
        np.float32(np.sqrt(size / rank)) * rng.uniform(0.5, 1.5, (count, rank)).astype(np.float32)
        for count in data.shape
    )
    return users, items


def _fit_events(data: Interactions, rank: int, sweeps: int, seed: int) -> Factors:
    matrix = data.matrix(data.strength)
    users, items = _initial_factors(data, rank, len(data.item) / np.prod(data.shape), seed)
    for _ in range(2 * sweeps):
        users *= matrix @ items / (users @ (items.T @ items) + TINY)
        items *= matrix.T @ users / (items @ (users.T @ users) + TINY)
    return replace(
        assemble(users, items, np.zeros(len(items)), items.T.astype(float) @ items + 1e-3 * np.eye(rank)),
        confidence=1e-6,
    )


def _fit_ratings(data: Interactions, low: float, high: float, rank: int, sweeps: int, seed: int) -> Factors:
    """Factorise the known ratings.

    Each vector is shrunk toward the flat one that predicts the mean, so a rarely rated item stays near it.
    """
    scaled = (data.value - np.float32(low)) / np.float32(high - low)
    mean, penalty = float(scaled.mean()), np.float32(0.8)
    (users, items), flat = _initial_factors(data, rank, mean, seed), np.float32(np.sqrt(mean / rank))
    known = data.matrix(scaled)
    for _ in range(sweeps):
        for own, other, flip in ((users, items, False), (items, users, True)):
            predicted = data.matrix(np.einsum("ij,ij->i", users[data.user], items[data.item]))
            own *= ((known.T if flip else known) @ other + penalty * flat) / (
                (predicted.T if flip else predicted) @ other + penalty * own + TINY
            )
    model = assemble(users * (high - low), items, np.full(len(items), low), float(penalty), low)
    model.users[-1], model.items[-1] = flat * (high - low), flat
    return model


def fit(setup: RecommenderInput, factors: int = 16, sweeps: int = 40) -> RecommenderFit:
    data, rank = setup.data, max(1, min(int(factors), min(setup.data.shape) // 3))
    ranker = _fit_events(data, rank, int(sweeps), setup.seed)
    return RecommenderFit(
        "nmf", ranker, _fit_ratings(data, *data.scale, rank, int(sweeps), setup.seed) if data.scale else ranker
    )
