"""From a model's scores to lists: filters, then freshness, fading and diversity."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ..threads import each_in_parallel, one_blas_thread
from .interactions import Interactions
from .method import SCORES_AT_ONCE, Audience
from .ranking import top_items
from .relations import closeness

if TYPE_CHECKING:
    from .model import FrozenRecommender

SHORTLIST = 10
FADE = 0.5


@dataclass(frozen=True)
class Wishes:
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


def make_lists(model: "FrozenRecommender", audience: Audience, wishes: Wishes) -> tuple[np.ndarray, np.ndarray]:
    """Each user's items, -1 where too few are left, and their scores."""
    count = len(audience.positions)
    blocks = np.array_split(np.arange(count), -(-count // max(32, SCORES_AT_ONCE // len(model.popularity))) or 1)
    with one_blas_thread(len(blocks) > 1):
        lists = each_in_parallel(lambda rows: _block(model, audience, rows, wishes), blocks)
    return np.vstack([items for items, _ in lists]), np.vstack([scores for _, scores in lists])


def _block(
    model: "FrozenRecommender", everyone: Audience, rows: np.ndarray, wishes: Wishes
) -> tuple[np.ndarray, np.ndarray]:
    audience = everyone.rows(rows)
    scores = model.ranker.scores(audience)
    scores[np.diff(audience.history.starts) == 0] = model.popularity
    if model.content is not None and (unrated := model.counts == 0).any():
        scores[:, unrated] = _on_scale_of(scores[:, ~unrated], model.content.scores(audience), unrated)
    if wishes.viewing is not None:
        scores = 0.5 * _standard(scores) + _standard(closeness(model, np.array([wishes.viewing])))
        scores[:, wishes.viewing] = -np.inf
    if wishes.allowed is not None:
        scores[:, ~wishes.allowed] = -np.inf
    hidden = None if model.data.repeats else audience.history if wishes.hidden is None else wishes.hidden.rows(rows)
    if not wishes.reranks:
        return top_items(scores, wishes.n, hidden)
    items, best = top_items(scores, SHORTLIST * wishes.n, hidden)
    floor = np.where(items >= 0, best, np.inf).min(axis=1, keepdims=True)
    merit = np.where(items >= 0, (best - floor) / np.maximum(best[:, :1] - floor, 1e-12), -np.inf)
    merit = merit + wishes.freshness * model.novelty[items] / max(1 - wishes.freshness, 0.01)
    if wishes.faded is not None:
        faded = wishes.faded.rows(rows)
        times = np.take_along_axis(faded.matrix(faded.value).toarray(), items, axis=1)
        merit = (merit + 0.1) * FADE**times - 0.1
    picks = np.array([_pick(model, row, worth, wishes) for row, worth in zip(items, merit)], dtype=int).reshape(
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


def _pick(model: "FrozenRecommender", items: np.ndarray, merit: np.ndarray, wishes: Wishes) -> np.ndarray:
    """Maximal marginal relevance: each next item trades its merit against its likeness to those already picked."""
    count = min(wishes.n, len(items))
    if not wishes.diversity:
        return np.argsort(-merit, kind="stable")[:count]
    picks, likeness = [], np.zeros(len(items))
    for _ in range(count):
        worth = np.where(items >= 0, (1 - 0.99 * wishes.diversity) * merit - wishes.diversity * likeness, -1e30)
        worth[picks] = -np.inf
        picks.append(int(worth.argmax()))
        near = closeness(model, items[picks[-1:]])[0]
        likeness = np.maximum(likeness, near[items] / max(float(near[items].max()), 1e-12))
    return np.array(picks)
