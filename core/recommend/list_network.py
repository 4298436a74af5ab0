"""A small network that scores the items of a shortlist, trained so that a softmax over the list picks the chosen."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from ..stored.form import Stored

HIDDEN, LISTS_A_STEP, RATE = 24, 48, 0.015
# Training passes over the lists so often, within these numbers of steps.
EPOCHS, STEPS = 12, (120, 600)
# The precision of the prior on the weights. With few lists, the first feature therefore decides.
PENALTY = 50.0


@dataclass(frozen=True, eq=False)
class ListNetwork(Stored):
    """score = the first feature + a linear term + one hidden layer, on standardised features."""

    mean: np.ndarray
    spread: np.ndarray
    inner: np.ndarray
    bias: np.ndarray
    outer: np.ndarray
    linear: np.ndarray

    def _forward(self, features: np.ndarray, is_listed: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        rows = (features.reshape(-1, len(self.mean)) - self.mean) / self.spread
        hidden = np.maximum(rows @ self.inner + self.bias, 0)
        scores = (hidden @ self.outer + rows @ self.linear).reshape(is_listed.shape) + features[:, :, 0]
        return rows, hidden, softmax(np.where(is_listed, scores, np.float32(-1e9)), axis=1)

    def probabilities(self, features: np.ndarray, is_listed: np.ndarray) -> np.ndarray:
        """From features by list, place and feature."""
        return self._forward(features, is_listed)[2]

    def gradients(self, features: np.ndarray, is_listed: np.ndarray, wanted: np.ndarray) -> list[np.ndarray]:
        """Of the mean cross-entropy against the shares in `wanted`, for each of `parameters`."""
        rows, hidden, probabilities = self._forward(features, is_listed)
        errors = ((probabilities - wanted) / len(wanted)).ravel()
        through = (hidden > 0) * np.outer(errors, self.outer)
        return [rows.T @ through, through.sum(axis=0), errors @ hidden, errors @ rows]

    @property
    def parameters(self) -> list[np.ndarray]:
        return [self.inner, self.bias, self.outer, self.linear]


def fit_network(
    features: np.ndarray, is_listed: np.ndarray, is_chosen: np.ndarray, seed: int, prior: ListNetwork | None = None
) -> ListNetwork:
    """By Adam, on the lists that have a chosen item. The weights are drawn toward those of `prior`, or else zero."""
    rng, width, useful = np.random.default_rng(seed), features.shape[2], np.flatnonzero(is_chosen.any(axis=1))
    if prior is None:
        sample = features[:: max(1, len(features) // 1000)].reshape(-1, width)
        mean, spread = sample.mean(axis=0, dtype=float), sample.std(axis=0, dtype=float)
        # A feature that never varied teaches nothing, and must not swamp the others when it does.
        parts = mean, np.where(spread > 1e-3, spread, 1e9), rng.normal(0, width**-0.5, (width, HIDDEN))
        parts = *parts, np.zeros(HIDDEN), np.zeros(HIDDEN), np.zeros(width)
    else:
        parts = prior.mean, prior.spread, *prior.parameters
    network = ListNetwork(*(part.astype(np.float32) for part in parts))
    if not len(useful):
        return network
    wanted = (is_chosen / np.maximum(is_chosen.sum(axis=1, keepdims=True), 1)).astype(np.float32)
    steps = int(np.clip(EPOCHS * len(useful) // LISTS_A_STEP, *STEPS))
    zeros, means, squares = ([np.zeros_like(part) for part in network.parameters] for _ in range(3))
    for step, lists in enumerate(rng.choice(useful, (steps, LISTS_A_STEP)), 1):
        gradients = network.gradients(features[lists], is_listed[lists], wanted[lists])
        rate = RATE * (1 - step / steps) * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step)
        for part, gradient, centre, moving, square in zip(
            network.parameters, gradients, prior.parameters if prior else zeros, means, squares
        ):
            gradient += PENALTY / len(useful) * (part - centre)
            moving += 0.1 * (gradient - moving)
            square += 0.01 * (gradient**2 - square)
            part -= rate * moving / (np.sqrt(square) + 1e-8)
    return network
