"""What people choose soon after each item: counts of transitions, which a user's latest events vote with."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from ..numeric.threads import each_in_parallel, kernel
from .bias import fit as fit_bias
from .interactions import Sparse, starts_of
from .method import SCORES_AT_ONCE, RecommenderFit, RecommenderInput, RecommenderModel, UserBatch
from .ranking import top_items
from .sequences import Sequences
from .trending import recent_popularity

# Events are paired up to so many steps apart, and each item keeps so many links.
REACH, LINKS = 20, 150
# A count is divided by these powers of its two items' counts, or the best sellers would follow everything.
SOURCE_DISCOUNT, TARGET_DISCOUNT = 0.5, 0.2
# An event with a smaller weight is not worth the time of its votes.
LEAST_VOTE = 0.02


@dataclass(frozen=True, eq=False)
class Transitions(RecommenderModel):
    """Sparse weights from each item to those that follow it. An event's vote falls by e in `memory` steps."""

    follows_order = True

    starts: np.ndarray
    targets: np.ndarray
    weights: np.ndarray
    memory: float
    tie_break: np.ndarray

    @cached_property
    def matrix(self) -> Sparse:
        return sparse.csr_array((self.weights, self.targets, self.starts), shape=(len(self.tie_break),) * 2)

    def votes(self, events: Sequences, weights: np.ndarray) -> np.ndarray:
        """For each user, the sum of the links of their events, each times its weight."""
        scores = np.zeros((len(events), len(self.tie_break)), np.float32)
        _add_links(events.user, events.item, weights, self.starts, self.targets, self.weights, scores)
        return scores

    def scores(self, user_batch: UserBatch) -> np.ndarray:
        return self.votes(user_batch.events, fading(user_batch.events, self.memory)) + self.tie_break

    def related(self, items: np.ndarray) -> np.ndarray:
        return self.matrix[items].toarray()

    def leads(self, user_batch: UserBatch, items: np.ndarray) -> np.ndarray:
        events, leads, best = user_batch.events, np.full(len(items), -1), np.zeros(len(items))
        votes, links = fading(events, self.memory), np.empty(len(self.tie_break), np.float32)
        for event in np.flatnonzero(votes > LEAST_VOTE):
            own = slice(*self.starts[events.item[event] : events.item[event] + 2])
            links[:] = 0
            links[self.targets[own]] = votes[event] * self.weights[own]
            leads, best = np.where(links[items] > best, events.item[event], leads), np.maximum(links[items], best)
        return leads


def fading(events: Sequences, memory: float) -> np.ndarray:
    """Each event's weight, which falls by e for each `memory` events that its user has had since."""
    return (np.sqrt(events.weight) * np.exp(-events.steps_back / memory)).astype(np.float32)


@kernel
def _add_links(
    user: np.ndarray,
    item: np.ndarray,
    votes: np.ndarray,
    starts: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    scores: np.ndarray,
) -> None:
    for event in range(len(item)):
        if votes[event] > LEAST_VOTE:
            row = scores[user[event]]
            for link in range(starts[item[event]], starts[item[event] + 1]):
                row[targets[link]] += votes[event] * weights[link]


@kernel
def _count_neighbours(
    events: np.ndarray,
    first: int,
    user: np.ndarray,
    item: np.ndarray,
    weight: np.ndarray,
    by_distance: np.ndarray,
    discount: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Add the other items around each of `events` to the row of its item, where row 0 is item `first`."""
    for event in events:
        row = counts[item[event] - first]
        for other in range(max(0, event - REACH), min(len(item), event + REACH + 1)):
            if user[other] == user[event] and item[other] != item[event]:
                pair = weight[event] * weight[other] * by_distance[other - event + REACH]
                row[item[other]] += pair * discount[item[other]]


def item_counts(sequences: Sequences, n_items: int) -> np.ndarray:
    return (np.bincount(sequences.item, sequences.weight, n_items) + 1).astype(np.float32)


def fit_transitions(
    sequences: Sequences, n_items: int, span: float = 3.0, backward: float = 0.3, memory: float = 2.0
) -> Transitions:
    """A pair's weight falls by e in `span` steps, and is times `backward` from the later item to the earlier."""
    distance, counts = np.arange(-REACH, REACH + 1), item_counts(sequences, n_items)
    by_distance = (np.exp(-(np.abs(distance) - 1) / span) * np.where(distance < 0, backward, 1)).astype(np.float32)
    order = np.argsort(sequences.item, kind="stable")
    bounds, step = starts_of(sequences.item, n_items), max(1, SCORES_AT_ONCE // n_items)
    shared = sequences.user, sequences.item, sequences.weight, by_distance, counts**-TARGET_DISCOUNT

    def strongest(first: int) -> tuple[np.ndarray, np.ndarray]:
        block = np.zeros((min(step, n_items - first), n_items), np.float32)
        _count_neighbours(order[bounds[first] : bounds[first + len(block)]], first, *shared, block)
        return top_items(block, LINKS, above=0)

    targets, weights = map(np.vstack, zip(*each_in_parallel(strongest, range(0, n_items, step))))
    is_link, weights = targets >= 0, weights * counts[:, None] ** -SOURCE_DISCOUNT
    starts, popular = np.append(0, np.cumsum(is_link.sum(axis=1))), recent_popularity(sequences, n_items)
    return Transitions(starts, targets[is_link], weights[is_link], memory, 1e-5 * popular / popular.max())


def fit(setup: RecommenderInput, span: float = 3.0, backward: float = 0.3, memory: float = 2.0) -> RecommenderFit:
    ranker = fit_transitions(setup.in_order("sequential"), setup.data.shape[1], span, backward, memory)
    return RecommenderFit("sequential", ranker, fit_bias(setup).rater if setup.data.scale else ranker)
