"""Learn how to weigh the signals, from events that they were not fitted to.

The last periods are held out, and so are the last events of some users who were not active in them. They pose two
questions: what a user chooses in the next period, and what they choose next, given all that they did before.
"""

from dataclasses import dataclass, replace

import numpy as np

from ..numeric.sampling import sample_rows
from ..numeric.threads import each_in_parallel, one_blas_thread
from ..splitting import TimeSpan, last_period
from .interactions import Interactions
from .list_network import fit_network
from .method import SCORES_AT_ONCE, RecommenderInput, UserBatch
from .ranking import LIST_LENGTH, ndcg_of
from .reranker import SignalWeights
from .sequences import Sequences, first_touches
from .signals import RankingSignals, as_interactions, fit_signals
from .trending import fit_trends

# The most lists for each question, and the most next choices of one user.
MAX_LISTS, MAX_CHOICES = 5000, 10
# More periods are held out until they give enough lists, up to a share of the events.
MAX_PERIODS, ENOUGH_LISTS, MAX_HELD_OUT = 4, 1000, 0.4
NEXT_CHOICE_SHARES = (1.0, 0.75, 0.5, 0.25, 0.0)
# With no horizon, lists are for each user's next choice, whenever it comes. They give way if that would cost more than
# this share of the next period's score, as where the stock turns over fast.
NEXT_CHOICE_TOLERANCE = 0.3


@dataclass(frozen=True)
class Examples:
    """Shortlists, with the items on them that were chosen, and how many were chosen in all."""

    features: np.ndarray
    is_listed: np.ndarray
    is_chosen: np.ndarray
    counts: np.ndarray

    @staticmethod
    def joined(parts: list[Examples]) -> Examples:
        return Examples(*map(np.concatenate, zip(*(vars(part).values() for part in parts))))

    def ndcg(self, scores: np.ndarray) -> float:
        hits = np.take_along_axis(self.is_chosen, np.argsort(-scores, axis=1, kind="stable")[:, :LIST_LENGTH], axis=1)
        return float(ndcg_of(hits, self.counts).mean())


def _examples(signals: RankingSignals, setup: RecommenderInput, histories: Sequences, chosen: Interactions) -> Examples:
    # With no table of items, one that nobody has chosen yet would not be known.
    absent = signals.trends.counts == 0 if signals.content is None else None
    users = UserBatch(np.full(len(histories), -1), as_interactions(histories, setup.data), histories)

    def listed(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        lists = signals.shortlists(users.rows(rows), absent)
        return lists.items, lists.features

    blocks = np.array_split(np.arange(len(histories)), -(-len(histories) // max(32, SCORES_AT_ONCE // chosen.shape[1])))
    items, features = map(np.concatenate, zip(*each_in_parallel(listed, blocks)))
    return Examples(features, items >= 0, chosen.contains(items), np.diff(chosen.starts))


def _next_choices(sequences: Sequences, held: np.ndarray, seed: int) -> np.ndarray:
    """The positions of a sample of the held-out choices that have some history, the latest few of each user."""
    positions = np.flatnonzero(held)
    positions = positions[
        first_touches(*(each[held] for each in (sequences.user, sequences.item, sequences.is_target)))
    ]
    positions = positions[positions > sequences.starts[sequences.user[positions]]]
    users = sequences.user[positions]
    positions = positions[np.searchsorted(users, users, "right") - np.arange(len(users)) <= MAX_CHOICES]
    return positions[sample_rows(len(positions), MAX_LISTS, seed)]


def _last_events(sequences: Sequences, is_idle: np.ndarray, seed: int) -> np.ndarray:
    """A mask of the last events of a sample of the users in the mask `is_idle`, at most a quarter of each."""
    lengths = np.diff(sequences.starts)
    users = np.flatnonzero(is_idle & (lengths > 2))
    users, counts = users[sample_rows(len(users), MAX_LISTS, seed)], np.zeros(len(lengths), int)
    counts[users] = np.clip(lengths[users] // 4, 1, min(MAX_CHOICES, MAX_LISTS // max(1, len(users))))
    return sequences.steps_back < counts[sequences.user]


def _held_out_periods(sequences: Sequences, last: TimeSpan) -> list[tuple[TimeSpan, np.ndarray]]:
    """Newest first, each with a mask of its target events. Few users make for more periods."""
    periods, lists = [], 0
    for period in map(last.earlier, range(MAX_PERIODS)):
        is_late = sequences.time > period.start
        if periods and (lists >= ENOUGH_LISTS or is_late.mean() > MAX_HELD_OUT):
            break
        periods.append((period, is_late & (sequences.time <= period.end) & sequences.is_target))
        lists += len(np.unique(sequences.user[periods[-1][1]]))
    return [(period, is_wanted) for period, is_wanted in periods if is_wanted.any()]


def tune(setup: RecommenderInput, sequences: Sequences) -> SignalWeights | None:
    """None if the times allow no cut."""
    data, seed, user = setup.data, setup.seed, sequences.user
    last = last_period(sequences.time, np.where(sequences.is_target, user, -1), setup.period)
    if last is None or not (periods := _held_out_periods(sequences, last)):
        return None
    is_late = sequences.time > periods[-1][0].start
    is_last = _last_events(sequences, np.bincount(user, is_late, len(sequences)) == 0, seed)
    signals = fit_signals(sequences.where(~is_late & ~is_last), data, setup.item_features, last.length, seed)

    def choices_in(period: TimeSpan, is_wanted: np.ndarray) -> Examples:
        past, active = sequences.where((sequences.time <= period.start) & ~is_last), np.unique(user[is_wanted])
        active = active[sample_rows(len(active), MAX_LISTS, seed)]
        by_then = replace(signals, trends=fit_trends(past, data.shape[1], last.length))
        return _examples(
            by_then, setup, past.rows(active), as_interactions(sequences.where(is_wanted).rows(active), data)
        )

    with one_blas_thread():
        coming = following = Examples.joined([choices_in(*each) for each in periods])
        if len(positions := np.concatenate([_next_choices(sequences, held, seed) for held in (is_late, is_last)])):
            chosen = as_interactions(sequences.events(positions, np.arange(len(positions) + 1)), data)
            following = _examples(signals, setup, sequences.before(positions), chosen)
        networks = each_in_parallel(
            lambda each: fit_network(each.features, each.is_listed, each.is_chosen, seed), (coming, following)
        )
        weights = SignalWeights(networks[0], networks[1], last.length, 0.0)
        share = _next_choice_share(weights, coming, 0 if setup.period or data.repeats else NEXT_CHOICE_TOLERANCE)
    setup.notes.append(
        f"The blend was tuned on {len(coming.counts):,} lists and {len(following.counts):,} next choices. "
        f"{share:.0%} of a list goes on from the user's last events, and all of it once they post some."
    )
    return replace(weights, next_choice_share=share)


def _next_choice_share(weights: SignalWeights, coming: Examples, tolerance: float) -> float:
    """The largest share whose lists for a period are within `tolerance` of the best."""

    def ndcg(share: float) -> float:
        trial, nobody = replace(weights, next_choice_share=share), np.zeros(len(coming.counts), bool)
        return coming.ndcg(trial.probabilities(coming.features, coming.is_listed, nobody))

    scores = {share: ndcg(share) for share in NEXT_CHOICE_SHARES}
    return max(share for share, score in scores.items() if score >= (1 - tolerance) * max(scores.values()))
