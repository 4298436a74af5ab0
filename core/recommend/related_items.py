"""Item-to-item recommendations: the items most similar to a given one."""

from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from .ranking import top_items

if TYPE_CHECKING:
    from .model import FittedRecommender

SHRINK = 10


def item_similarity(model: FittedRecommender, items: np.ndarray) -> np.ndarray:
    """The similarity of each of `items` to every item.

    It comes from the ranking model, else the rating model, else shared users; and from features for an item that nobody
    has rated.
    """
    near = np.zeros((len(items), len(model.counts)), np.float32)
    for part in (model.ranker, model.rater):
        if (blank := ~near.any(axis=1)).any() and (found := part.related(items[blank])) is not None:
            near[blank] = found
    if (blank := ~near.any(axis=1)).any():
        starts, users, _ = model.data.by_item
        by_item = sparse.csr_array((np.ones(len(users), np.float32), users, starts), shape=model.data.shape[::-1])
        shared = (by_item[items[blank]] @ by_item.T).toarray()
        near[blank] = shared / (np.sqrt(np.outer(model.counts[items[blank]], model.counts)) + SHRINK)
    if model.content is not None and (unrated := model.counts[items] == 0).any():
        near[unrated] = model.content.related(items[unrated])
    return near.astype(np.float32, copy=False)


def related_items(
    model: FittedRecommender, items: np.ndarray, n: int, allowed: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """The `n` allowed items most similar to each of `items`, and their similarities."""
    lists = []
    for part in np.array_split(items, len(items) * len(model.counts) // (1 << 22) + 1):
        near = item_similarity(model, part)
        near[np.arange(len(part)), part] = -np.inf
        if allowed is not None:
            near[:, ~allowed] = -np.inf
        lists.append(top_items(near, n))
    return np.vstack([found for found, _ in lists]), np.vstack([scores for _, scores in lists])
