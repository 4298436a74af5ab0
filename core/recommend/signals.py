"""The evidence for what a user chooses next: a shortlist of items, with a row of features for each."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from ..stored.form import Stored
from .ease import Ease, default_penalty, fit_ease
from .interactions import Interactions, Sparse, count_distinct
from .linalg import truncated_svd
from .method import UserBatch
from .ranking import top_items
from .sequences import Sequences
from .sequential import LEAST_VOTE, SOURCE_DISCOUNT, TARGET_DISCOUNT, Transitions, fading, fit_transitions, item_counts
from .trending import Trends, fit_trends

# Each signal nominates so many items, by reciprocal rank fusion with this offset, for a shortlist of so many.
NOMINEES, RANK_OFFSET, SHORTLIST = 30, 10, 100
# For one signal, an event counts half if it came so many seconds before the last.
MOMENT = 30
FACTORS, EASE_ITEMS = 96, 2500


@dataclass(frozen=True)
class Shortlists:
    """For each user: `items`, -1 where too few are left, their `features`, and `rest`, which orders all others."""

    items: np.ndarray
    features: np.ndarray
    rest: np.ndarray


@dataclass(frozen=True, eq=False)
class RankingSignals(Stored):
    """A stored network reads its features by place, so their order is part of the format."""

    following: Transitions
    nearby: Transitions
    ease: Ease
    # Unit vectors: of the company that each item keeps, and of its features if there are any.
    embedding: np.ndarray
    content: np.ndarray | None
    trends: Trends
    repeat_share: np.ndarray

    def _signals(self, events: Sequences, last_time: np.ndarray) -> Iterator[np.ndarray]:
        """Scores of every item for every user, one signal at a time. A vector is the same for all."""
        shape, trends = (len(events), len(self.trends.counts)), self.trends

        def own(weights: np.ndarray) -> Sparse:
            return sparse.csr_array((weights.astype(np.float32), events.item, events.starts), shape=shape)

        def alike(weights: np.ndarray, vectors: np.ndarray) -> np.ndarray:
            return _unit(own(weights) @ vectors) @ vectors.T

        latest, recent, lasting = (fading(events, memory) for memory in (0.5, 2, 10))
        sessions_back = events.session[events.last] - events.session
        yield self.following.votes(events, recent)
        yield self.following.votes(events, latest)
        yield self.following.votes(events, (lasting * 0.5**sessions_back).astype(np.float32))
        seconds_back = events.time[events.last] - events.time
        yield self.following.votes(events, (lasting / (1 + seconds_back / MOMENT)).astype(np.float32))
        yield self.nearby.votes(events, recent)
        yield self.nearby.votes(events, lasting)
        (whole := own(events.weight).copy()).sum_duplicates()
        yield self.ease.votes(whole.indptr.astype(np.int64), whole.indices, np.log1p(whole.data))
        yield self.ease.votes(events.starts, events.item, recent * (recent > LEAST_VOTE))
        yield alike(recent, self.embedding)
        yield alike(events.weight, self.embedding)
        yield trends.by_era[np.searchsorted(trends.era_starts, last_time)].astype(np.float32)
        yield from (trends.recent[place].copy() for place in (0, 1, 2))
        periods_ago = (np.maximum(last_time, trends.present)[events.user] - events.time) / trends.period
        yield own(events.is_target).toarray()
        yield own(events.is_target * 0.5 ** (periods_ago / 4)).toarray()
        if not events.is_target.all():
            yield own(~events.is_target * events.weight * 0.5**periods_ago).toarray()
        else:
            yield np.zeros(shape[1], np.float32)
        if self.content is not None:
            yield (likeness := alike(lasting, self.content))
            yield (likeness + 1) * (self.trends.counts == 0)

    def shortlists(self, user_batch: UserBatch, absent: np.ndarray | None = None) -> Shortlists:
        """The first feature is the logarithm of an item's fused rank. The items in the mask `absent` are left out."""
        events, trends, barred = user_batch.events, self.trends, user_batch.history.barred
        lengths, rows = np.diff(events.starts), np.arange(len(events))[:, None]
        last_time = np.full(len(events), trends.present)
        last_time[events.user] = events.time[events.last]
        fused = np.zeros((len(events), len(self.trends.counts) + 1), np.float32)
        signals, tops = list(self._signals(events, last_time)), []
        rest = signals[0] + 1e-3 * trends.recent[2] / trends.recent[2].max()
        for scores in signals:
            if absent is not None:
                scores[..., absent] = 0
            nominees, best = top_items(np.atleast_2d(scores), NOMINEES, barred if scores.ndim == 2 else None, above=0)
            fused[rows, nominees] += 1 / (np.arange(nominees.shape[1], dtype=np.float32) + RANK_OFFSET)
            tops.append(np.maximum(best[:, :1], 1e-6))
        items, fusion = top_items(fused[:, :-1], SHORTLIST, barred, above=0)
        columns = [np.log(fusion + 0.01)]
        for scores, top in zip(signals, tops):
            listed = np.maximum(scores[rows, items] if scores.ndim == 2 else scores[items], 0)
            columns += [np.log(listed + 1e-3), np.sqrt(listed / top)]
        away = trends.age(last_time)[:, None]
        in_session = np.bincount(events.user, events.session[events.last] == events.session, len(events))
        columns += [np.log(each[items] + 0.05) for each in (*trends.recent[3:], self.trends.counts)]
        columns += [each[items] for each in (trends.first_age, trends.mean_age, self.repeat_share)]
        columns += [
            np.abs(trends.mean_age[items] - away),
            away,
            np.log1p(lengths)[:, None],
            np.log1p(in_session)[:, None],
        ]
        features = np.empty((*items.shape, len(columns)), np.float32)
        for place, column in enumerate(columns):
            features[:, :, place] = column
        return Shortlists(items, features, rest)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return (vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 0.01)).astype(np.float32)


def as_interactions(sequences: Sequences, data: Interactions) -> Interactions:
    """The events merged by user and item, over the catalogue of `data`. They bar what `data` would."""
    targets = None if data.targets is None else sequences.is_target * 1.0
    return replace(data, scale=None).of(sequences.user, sequences.item, sequences.weight * 1.0, targets, len(sequences))


def _embed(nearby: Transitions, counts: np.ndarray, seed: int) -> np.ndarray:
    """A truncated SVD of the damped counts of pairs, which links items that keep the same company."""
    pairs = sparse.diags_array(counts**SOURCE_DISCOUNT) @ nearby.matrix @ sparse.diags_array(counts**TARGET_DISCOUNT)
    pairs = pairs.maximum(pairs.T).log1p()
    scale = sparse.diags_array((pairs.sum(axis=1) + 10) ** -0.5)
    _, values, vectors = truncated_svd((scale @ pairs @ scale).tocsr().astype(np.float32), FACTORS, seed)
    return _unit(vectors * values)


def fit_signals(
    sequences: Sequences, data: Interactions, item_features: np.ndarray | None, period: float, seed: int
) -> RankingSignals:
    n_items, merged = data.shape[1], as_interactions(sequences, data)
    merged = replace(merged, reference=float(np.log1p(merged.value).mean()))
    nearby = fit_transitions(sequences, n_items, span=10, backward=1)
    chosen = sequences.is_target
    visits, users = (
        count_distinct(key[chosen], sequences.item[chosen], n_items) for key in (sequences.session, sequences.user)
    )
    return RankingSignals(
        fit_transitions(sequences, n_items),
        nearby,
        fit_ease(merged, default_penalty(merged), EASE_ITEMS),
        _embed(nearby, item_counts(sequences, n_items), seed),
        None if item_features is None else _unit(item_features - item_features.mean(axis=0)),
        fit_trends(sequences, n_items, period),
        ((visits - users) / (visits + 3)).astype(np.float32),
    )
