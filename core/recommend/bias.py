"""rating = mean + user's offset + item's offset, by ridge regression."""

from dataclasses import dataclass

import numpy as np

from . import popular
from .factors import assemble
from .interactions import Interactions
from .method import RecommenderFit, RecommenderInput

USER_DAMPING, ITEM_DAMPING, SWEEPS = 8.0, 5.0, 6


@dataclass(frozen=True)
class Biases:
    """The global mean rating, and an offset for each user and item."""

    mean: float
    users: np.ndarray
    items: np.ndarray

    def residuals(self, data: Interactions) -> np.ndarray:
        return (data.value - self.mean - self.users[data.user] - self.items[data.item]).astype(np.float32)


def fit_biases(data: Interactions) -> Biases:
    """Fit damped user and item offsets by alternating updates."""
    mean, (n_users, n_items) = float(data.value.mean(dtype=float)), data.shape
    offsets, users, items = data.value - mean, np.zeros(n_users), np.zeros(n_items)
    user_counts = np.diff(data.starts) + USER_DAMPING
    item_counts = np.bincount(data.item, minlength=n_items) + ITEM_DAMPING
    rated = data.matrix(np.ones(len(offsets)))
    user_sums, item_sums = np.bincount(data.user, offsets, n_users), np.bincount(data.item, offsets, n_items)
    for _ in range(SWEEPS):
        items = (item_sums - users @ rated) / item_counts
        users = (user_sums - rated @ items) / user_counts
    return Biases(mean, users, items)


def fit(setup: RecommenderInput) -> RecommenderFit:
    data = setup.data
    if not data.scale:
        return popular.fit(setup)  # with no ratings, an item's offset is its popularity
    biases = fit_biases(data)
    model = assemble(
        biases.users[:, None],
        np.zeros((data.shape[1], 0)),
        biases.mean + biases.items,
        USER_DAMPING,
        biases.mean,
        biased=True,
    )
    return RecommenderFit("bias", model, model)
