"""The scorer of every latent-factor method: a user's vector times an item's."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .interactions import Interactions
from .method import RecommenderModel, UserBatch

PAIRS_AT_ONCE = 1 << 18


@dataclass(frozen=True, eq=False)
class Factors(RecommenderModel):
    """score = offsets[item] + users[user] . items[item]. The last row of each stands for an unknown one.

    A new user's vector solves (precision + sum of w v v') (u - usual) = sum of w (target - score for usual) v
    over the item vectors v of their history. With `confidence` the target is 1, as in implicit ALS.
    The first `n_biases` columns are biases, and play no part in which items are related.
    """

    users: np.ndarray
    items: np.ndarray
    offsets: np.ndarray
    precision: np.ndarray
    n_biases: int = 0
    confidence: float = 0.0

    def _system(self, history: Interactions, row: int) -> tuple[np.ndarray, np.ndarray]:
        """The matrix of the fold-in equation for one user, and each entry's term of its right side."""
        entries = slice(history.starts[row], history.starts[row + 1])
        vectors = self.items[history.item[entries]].astype(float)
        if self.confidence:
            extra = self.confidence * history.strength[entries]
            return self.precision + (vectors.T * extra) @ vectors, vectors * (1 + extra)[:, None]
        targets = history.value[entries] if history.scale else history.strength[entries]
        residuals = targets - self.offsets[history.item[entries]] - vectors @ self.users[-1]
        return self.precision + vectors.T @ vectors, vectors * residuals[:, None]

    def vectors(self, user_batch: UserBatch) -> np.ndarray:
        """Each user's vector: the fitted one, or for a new user one folded in from their history."""
        vectors = self.users[user_batch.positions]
        for row in np.flatnonzero((user_batch.positions < 0) & (np.diff(user_batch.history.starts) > 0)).tolist():
            matrix, terms = self._system(user_batch.history, row)
            vectors[row] += np.linalg.solve(matrix, terms.sum(axis=0))
        return vectors

    @cached_property
    def _has_offsets(self) -> bool:
        return bool(self.offsets.any())

    def scores(self, user_batch: UserBatch) -> np.ndarray:
        scores = self.vectors(user_batch) @ self.items[:-1].T
        return np.add(scores, self.offsets[:-1], out=scores) if self._has_offsets else scores

    def ratings(self, user_batch: UserBatch, rows: np.ndarray, items: np.ndarray) -> np.ndarray:
        vectors, ratings = self.vectors(user_batch), self.offsets[items].astype(float)
        for start in range(0, len(rows), PAIRS_AT_ONCE):
            part = slice(start, start + PAIRS_AT_ONCE)
            ratings[part] += np.einsum("ij,ij->i", vectors[rows[part]], self.items[items[part]], dtype=float)
        return ratings

    @cached_property
    def _directions(self) -> np.ndarray:
        """Item vectors scaled to about unit length.

        A short one stays shorter, as few ratings leave its direction noisy.
        """
        factors = self.items[:-1, self.n_biases :]
        lengths = np.linalg.norm(factors, axis=1, keepdims=True)
        return factors / np.sqrt(lengths**2 + 0.5 * np.quantile(lengths, 0.75) ** 2 + 1e-12).astype(np.float32)

    def related(self, items: np.ndarray) -> np.ndarray | None:
        return self._directions[items] @ self._directions.T if self.items.shape[1] > self.n_biases else None

    def influence(self, history: Interactions, items: np.ndarray) -> np.ndarray | None:
        """The score is linear in the history, so each entry's part in it is exact (Hu, Koren and Volinsky, 2008)."""
        if self.items.shape[1] == self.n_biases:
            return None
        matrix, terms = self._system(history, 0)
        return np.linalg.solve(matrix, self.items[items].T).T[:, self.n_biases :] @ terms[:, self.n_biases :].T


def assemble(
    users: np.ndarray,
    items: np.ndarray,
    offsets: np.ndarray,
    penalty: float | np.ndarray,
    cold_offset: float = 0.0,
    biased: bool = False,
) -> Factors:
    """Build `Factors`, adding the rows for an unknown user and item.

    If `biased`, the first column of `users` is their bias, and `items` lacks it.
    """
    users, items = (np.vstack([side, np.zeros(side.shape[1])]) for side in (users, items))
    items = np.column_stack([np.ones(len(items)), items]) if biased else items
    precision = penalty if isinstance(penalty, np.ndarray) else penalty * np.eye(items.shape[1])
    users, items, offsets = (
        np.ascontiguousarray(part, np.float32) for part in (users, items, np.append(offsets, cold_offset))
    )
    return Factors(users, items, offsets, precision, int(biased))
