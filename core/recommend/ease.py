"""EASE (Steck, 2019): a ridge regression of each item on all the others, in closed form.

It inverts a matrix as wide as the catalogue, so only the most chosen items take part.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import cholesky, lapack, solve_triangular

from ..numeric.threads import kernel
from .bias import fit as fit_bias
from .interactions import Interactions, Sparse
from .item_similarities import tie_break
from .method import RecommenderFit, RecommenderInput, RecommenderModel, UserBatch

MAX_ITEMS = 4000
# Scores are divided by this power of an item's count: a ridge shrinks the rarer items' scores the most.
POPULARITY_DISCOUNT = 0.05


@dataclass(frozen=True, eq=False)
class Ease(RecommenderModel):
    """A fitted EASE model over the most chosen items, `head`.

    `weights[a, b]` is the weight from item `head[a]` to item `head[b]`, stored at half precision.
    """

    head: np.ndarray
    weights: np.ndarray
    tie_break: np.ndarray

    @cached_property
    def _weights(self) -> np.ndarray:
        return self.weights.astype(np.float32, order="C")

    def scores(self, user_batch: UserBatch) -> np.ndarray:
        history = user_batch.history
        return self.votes(history.starts, history.item, history.strength)

    def votes(self, starts: np.ndarray, item: np.ndarray, strength: np.ndarray) -> np.ndarray:
        """The scores for histories in CSR form."""
        scores = np.tile(self.tie_break, (len(starts) - 1, 1))
        places, is_linked = self._places(item)
        _add_rows(starts, places, (strength * is_linked).astype(np.float32), self._weights, self.head, scores)
        return scores

    def _places(self, items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each item's place in the head, and whether it is there at all."""
        places = np.searchsorted(self.head, items).clip(max=len(self.head) - 1)
        return places, self.head[places] == items

    def related(self, items: np.ndarray) -> np.ndarray:
        places, is_linked = self._places(items)
        near = np.zeros((len(items), len(self.tie_break)), np.float32)
        votes = np.maximum(self.weights[places], 0).astype(np.float32) * np.maximum(self.weights[:, places].T, 0)
        near[:, self.head] = np.sqrt(votes) * is_linked[:, None]
        return near

    def influence(self, history: Interactions, items: np.ndarray) -> np.ndarray:
        (sources, votes), (targets, is_linked) = self._places(history.item), self._places(items)
        return self.weights[np.ix_(sources, targets)].T * is_linked[:, None] * votes * history.strength


@kernel
def _add_rows(
    starts: np.ndarray, rows: np.ndarray, votes: np.ndarray, weights: np.ndarray, head: np.ndarray, scores: np.ndarray
) -> None:
    total = np.empty(len(head), np.float32)
    for user in range(len(scores)):
        total[:] = 0
        for entry in range(starts[user], starts[user + 1]):
            vote, row = votes[entry], weights[rows[entry]]
            for place in range(len(head) if vote else 0):
                total[place] += vote * row[place]
        for place in range(len(head)):
            scores[user, head[place]] += total[place]


def _hat(matrix: Sparse, gram: np.ndarray, penalty: float) -> np.ndarray:
    """I - penalty * (X'X + penalty I)⁻¹, through whichever side of X is shorter."""
    factor = cholesky(
        gram + np.float32(penalty) * np.eye(len(gram), dtype=np.float32),
        lower=True,
        overwrite_a=True,
        check_finite=False,
    )
    if len(gram) < matrix.shape[1]:
        half = solve_triangular(factor, matrix.toarray(), lower=True, check_finite=False)
        return half.T @ half
    inverse, _ = lapack.spotri(factor, lower=True, overwrite_c=True)  # pyright: ignore
    hat = (inverse + np.tril(inverse, -1).T) * np.float32(-penalty)
    hat[np.diag_indices(len(hat))] += 1
    return hat


def fit_ease(data: Interactions, penalty: float, max_items: int = MAX_ITEMS) -> Ease:
    """Fit EASE to the most chosen items."""
    counts = np.bincount(data.item, minlength=data.shape[1])
    head = np.sort(np.argsort(-counts, kind="stable")[:max_items])
    matrix = data.matrix(data.strength)[:, head]
    side = matrix.T.tocsr() if matrix.shape[0] < len(head) else matrix
    if side.nnz > 0.02 * np.prod(side.shape):  # a dense product does more sums, and many times as many a second
        gram = np.zeros((side.shape[1],) * 2, np.float32)
        for start in range(0, side.shape[0], 4096):
            gram += (dense := side[start : start + 4096].toarray()).T @ dense
    else:
        gram = (side.T @ side).toarray()
    weights = _hat(matrix, gram, penalty)
    weights /= np.maximum(1 - weights.diagonal(), 1e-6) * (np.maximum(counts[head], 1) ** POPULARITY_DISCOUNT).astype(
        np.float32
    )
    np.fill_diagonal(weights, 0)
    return Ease(head, weights.astype(np.float16, order="C"), tie_break(data))


def default_penalty(data: Interactions) -> float:
    """The default ridge penalty, which grows with the number of interactions."""
    return float(np.sqrt(len(data.item)))


def fit(setup: RecommenderInput, penalty: float | None = None) -> RecommenderFit:
    data = setup.data
    if data.shape[1] > MAX_ITEMS:
        setup.notes.append(f"EASE links the {MAX_ITEMS:,} most chosen of the {data.shape[1]:,} items.")
    ranker = fit_ease(data, penalty or default_penalty(data))
    return RecommenderFit("ease", ranker, fit_bias(setup).rater if data.scale else ranker)
