"""From a model's scores to lists: filters, then freshness, fading and diversity."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ..numeric.threads import each_in_parallel, one_blas_thread
from .interactions import Interactions
from .method import SCORES_AT_ONCE, UserBatch
from .ranking import top_items
from .related_items import closeness

if TYPE_CHECKING:
    from .model import FittedRecommender

SHORTLIST = 10
FADE = 0.5


@dataclass(frozen=True)
class ListOptions:
    n: int = 10
    allowed: np.ndarray | None = None
    viewing: int | None = None
    diversity: float = 0.0
    freshness: float = 0.0
    # For each user: how often each item was lately shown and ignored; and the items to hide, if not their history.
    faded: Interactions | None = None
    hidden: Interactions | None = None

    @property
    def reranks(self) -> bool:
        return bool(self.diversity or self.freshness) or self.faded is not None


def make_lists(model: "FittedRecommender", audience: UserBatch, options: ListOptions) -> tuple[np.ndarray, np.ndarray]:
    """Each user's items, -1 where too few are left, and their scores."""
    count = len(audience.positions)
    blocks = np.array_split(np.arange(count), -(-count // max(32, SCORES_AT_ONCE // len(model.popularity))) or 1)
    with one_blas_thread(len(blocks) > 1):
        lists = each_in_parallel(lambda rows: _block(model, audience, rows, options), blocks)
    return np.vstack([items for items, _ in lists]), np.vstack([scores for _, scores in lists])


def _block(
    model: "FittedRecommender", everyone: UserBatch, rows: np.ndarray, options: ListOptions
) -> tuple[np.ndarray, np.ndarray]:
    audience = everyone.rows(rows)
    scores = model.ranker.scores(audience)
    scores[np.diff(audience.history.starts) == 0] = model.popularity
    if model.content is not None and (unrated := model.counts == 0).any():
        scores[:, unrated] = _on_scale_of(scores[:, ~unrated], model.content.scores(audience), unrated)
    if options.viewing is not None:
        scores = 0.5 * _standard(scores) + _standard(closeness(model, np.array([options.viewing])))
        scores[:, options.viewing] = -np.inf
    if options.allowed is not None:
        scores[:, ~options.allowed] = -np.inf
    hidden = None if model.data.repeats else audience.history if options.hidden is None else options.hidden.rows(rows)
    if not options.reranks:
        return top_items(scores, options.n, hidden)
    items, best = top_items(scores, SHORTLIST * options.n, hidden)
    floor = np.where(items >= 0, best, np.inf).min(axis=1, keepdims=True)
    relevance = np.where(items >= 0, (best - floor) / np.maximum(best[:, :1] - floor, 1e-12), -np.inf)
    relevance = relevance + options.freshness * model.novelty[items] / max(1 - options.freshness, 0.01)
    if options.faded is not None:
        faded = options.faded.rows(rows)
        times = np.take_along_axis(faded.matrix(faded.value).toarray(), items, axis=1)
        relevance = (relevance + 0.1) * FADE**times - 0.1
    picks = np.array([_pick(model, row, worth, options) for row, worth in zip(items, relevance)], dtype=int).reshape(
        len(items), -1
    )
    return np.take_along_axis(items, picks, axis=1), np.take_along_axis(best, picks, axis=1)


def _standard(scores: np.ndarray) -> np.ndarray:
    """From about 0 for a middling item to 1 for the best."""
    mean = scores.mean(axis=1, keepdims=True)
    return (scores - mean) / np.maximum(
        np.partition(scores, -min(2, scores.shape[1]), axis=1)[:, -min(2, scores.shape[1]), None] - mean, 1e-12
    )


def _on_scale_of(rated: np.ndarray, content: np.ndarray, unrated: np.ndarray) -> np.ndarray:
    """Content scores of unrated items, moved to the ranker's mean and spread. They trail what people have tried."""
    known = content[:, ~unrated]
    standard = (content[:, unrated] - known.mean(axis=1, keepdims=True)) / np.maximum(
        known.std(axis=1, keepdims=True), 1e-9
    )
    return rated.mean(axis=1, keepdims=True) + 0.5 * rated.std(axis=1, keepdims=True) * standard


def _pick(model: "FittedRecommender", items: np.ndarray, relevance: np.ndarray, options: ListOptions) -> np.ndarray:
    """Maximal marginal relevance: each next item trades its merit against its likeness to those already picked."""
    count = min(options.n, len(items))
    if not options.diversity:
        return np.argsort(-relevance, kind="stable")[:count]
    picks, likeness = [], np.zeros(len(items))
    for _ in range(count):
        worth = np.where(items >= 0, (1 - 0.99 * options.diversity) * relevance - options.diversity * likeness, -1e30)
        worth[picks] = -np.inf
        picks.append(int(worth.argmax()))
        near = closeness(model, items[picks[-1:]])[0]
        likeness = np.maximum(likeness, near[items] / max(float(near[items].max()), 1e-12))
    return np.array(picks)
