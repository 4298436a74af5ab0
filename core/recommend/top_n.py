"""From a model's scores to top-n lists: filters, then reranking for freshness, past impressions and diversity."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ..numeric.threads import each_in_parallel, one_blas_thread
from .interactions import Interactions
from .method import SCORES_AT_ONCE, UserBatch
from .ranking import top_items
from .related_items import item_similarity

if TYPE_CHECKING:
    from .model import FittedRecommender

# Reranking considers this many times the length of the list.
SHORTLIST = 10
# Each ignored impression multiplies an item's relevance by this.
IMPRESSION_DISCOUNT = 0.5


@dataclass(frozen=True)
class ListOptions:
    """How to filter and rerank lists, with items given by position."""

    n: int = 10
    allowed: np.ndarray | None = None
    viewing: int | None = None
    diversity: float = 0.0
    freshness: float = 0.0
    # For each user: how often each item was lately shown and ignored; and the items to hide, if not their history.
    impressions: Interactions | None = None
    hidden: Interactions | None = None

    @property
    def reranks(self) -> bool:
        return bool(self.diversity or self.freshness) or self.impressions is not None


def make_lists(model: FittedRecommender, user_batch: UserBatch, options: ListOptions) -> tuple[np.ndarray, np.ndarray]:
    """Each user's items, -1 where too few are left, and their scores."""
    count = len(user_batch.positions)
    blocks = np.array_split(np.arange(count), -(-count // max(32, SCORES_AT_ONCE // len(model.popularity))) or 1)
    with one_blas_thread(len(blocks) > 1):
        lists = each_in_parallel(lambda rows: _block_lists(model, user_batch, rows, options), blocks)
    return np.vstack([items for items, _ in lists]), np.vstack([scores for _, scores in lists])


def _block_lists(
    model: FittedRecommender, everyone: UserBatch, rows: np.ndarray, options: ListOptions
) -> tuple[np.ndarray, np.ndarray]:
    """The lists of one block of users."""
    user_batch = everyone.rows(rows)
    scores = model.ranker.scores(user_batch)
    if not model.ranker.serves_newcomers:
        scores[np.diff(user_batch.history.starts) == 0] = model.popularity
        if model.content is not None and (unrated := model.counts == 0).any():
            scores[:, unrated] = _on_scale_of(scores[:, ~unrated], model.content.scores(user_batch), unrated)
    if options.viewing is not None:
        scores = 0.5 * _rescale(scores) + _rescale(item_similarity(model, np.array([options.viewing])))
        scores[:, options.viewing] = -np.inf
    if options.allowed is not None:
        scores[:, ~options.allowed] = -np.inf
    hidden = (user_batch.history if options.hidden is None else options.hidden.rows(rows)).barred
    if not options.reranks:
        return top_items(scores, options.n, hidden)
    items, best = top_items(scores, SHORTLIST * options.n, hidden)
    floor = np.where(items >= 0, best, np.inf).min(axis=1, keepdims=True)
    relevance = np.where(items >= 0, (best - floor) / np.maximum(best[:, :1] - floor, 1e-12), -np.inf)
    relevance = relevance + options.freshness * model.novelty[items] / max(1 - options.freshness, 0.01)
    if options.impressions is not None:
        impressions = options.impressions.rows(rows)
        times = np.take_along_axis(impressions.matrix(impressions.value).toarray(), items, axis=1)
        relevance = (relevance + 0.1) * IMPRESSION_DISCOUNT**times - 0.1
    picks = np.array(
        [_rerank(model, row, values, options) for row, values in zip(items, relevance)], dtype=int
    ).reshape(len(items), -1)
    return np.take_along_axis(items, picks, axis=1), np.take_along_axis(best, picks, axis=1)


def _rescale(scores: np.ndarray) -> np.ndarray:
    """Rescale each row, from about 0 for an average item to 1 for the best."""
    mean = scores.mean(axis=1, keepdims=True)
    return (scores - mean) / np.maximum(
        np.partition(scores, -min(2, scores.shape[1]), axis=1)[:, -min(2, scores.shape[1]), None] - mean, 1e-12
    )


def _on_scale_of(rated: np.ndarray, content: np.ndarray, unrated: np.ndarray) -> np.ndarray:
    """Content scores of unrated items, moved to the ranker's mean and half its spread, so they trail rated items."""
    known = content[:, ~unrated]
    standard = (content[:, unrated] - known.mean(axis=1, keepdims=True)) / np.maximum(
        known.std(axis=1, keepdims=True), 1e-9
    )
    return rated.mean(axis=1, keepdims=True) + 0.5 * rated.std(axis=1, keepdims=True) * standard


def _rerank(model: FittedRecommender, items: np.ndarray, relevance: np.ndarray, options: ListOptions) -> np.ndarray:
    """Rerank by maximal marginal relevance: each next item trades relevance against similarity to those picked."""
    count = min(options.n, len(items))
    if not options.diversity:
        return np.argsort(-relevance, kind="stable")[:count]
    picks, similarity = [], np.zeros(len(items))
    for _ in range(count):
        marginal = np.where(
            items >= 0, (1 - 0.99 * options.diversity) * relevance - options.diversity * similarity, -1e30
        )
        marginal[picks] = -np.inf
        picks.append(int(marginal.argmax()))
        near = item_similarity(model, items[picks[-1:]])[0]
        similarity = np.maximum(similarity, near[items] / max(float(near[items].max()), 1e-12))
    return np.array(picks)
