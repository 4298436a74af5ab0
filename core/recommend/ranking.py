"""Top-n selection from rows of scores, and the NDCG and recall of the lists."""

import numpy as np

from ..numeric.threads import kernel
from .interactions import Interactions

STRIDE = 64
# The length of the lists that are measured.
LIST_LENGTH = 10


def top_items(
    scores: np.ndarray, n: int, hidden: Interactions | None = None, above: float = -np.inf
) -> tuple[np.ndarray, np.ndarray]:
    """The top `n` items of each row and their scores, best first, leaving out the `hidden` ones and any not `above`.

    Ties go to the lower position, and the item is -1 where too few are left. `scores` is changed in place.
    """
    if hidden is not None:
        scores[hidden.user, hidden.item] = -np.inf
    n = min(n, scores.shape[1])
    items, best = np.full((len(scores), n), -1, np.int32), np.full((len(scores), n), above, np.float32)
    _select(np.ascontiguousarray(scores, np.float32), items, best)
    return items, best


@kernel
def _select(scores: np.ndarray, items: np.ndarray, best: np.ndarray) -> None:
    """Fill each row's top list by insertion.

    Few blocks of a row hold anything above the worst of the list so far, and counting finds them fast.
    """
    last = items.shape[1] - 1
    for row in range(len(scores)):
        for first in range(0, scores.shape[1], STRIDE):
            block, worst, above = scores[row, first : first + STRIDE], best[row, last], np.int32(0)
            for index in range(len(block)):
                above += np.int32(block[index] > worst)
            for index in range(len(block) if above else 0):
                score, place = block[index], last
                if score > best[row, last]:
                    while place and best[row, place - 1] < score:
                        best[row, place], items[row, place] = best[row, place - 1], items[row, place - 1]
                        place -= 1
                    best[row, place], items[row, place] = score, first + index


def ndcg_of(hits: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Each list's NDCG, from its hits by place and the number of relevant items."""
    discounts = 1 / np.log2(np.arange(hits.shape[1]) + 2)
    return hits @ discounts / np.cumsum(discounts)[np.clip(counts, 1, hits.shape[1]) - 1]


def list_quality(lists: np.ndarray, relevant: Interactions, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """NDCG and recall of each row's list. `counts` are the relevant items, those outside the catalogue included."""
    hits = relevant.contains(lists)
    return ndcg_of(hits, counts), hits.sum(axis=1) / np.maximum(counts, 1)
