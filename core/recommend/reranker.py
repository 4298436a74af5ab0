"""The ranker of `auto` for events in time: a network orders the shortlist that the signals nominate."""

from dataclasses import dataclass

import numpy as np

from ..stored.form import Stored
from .interactions import Interactions
from .list_network import ListNetwork
from .method import RecommenderModel, UserBatch
from .signals import RankingSignals


@dataclass(frozen=True, eq=False)
class SignalWeights(Stored):
    """What was tuned, which holds for signals that are fitted to other events too."""

    # One for what a user chooses in the next period, and one for their very next choice.
    coming: ListNetwork
    following: ListNetwork
    period: float
    # For a user who has posted no events, the share of the list that is about their very next choice.
    next_choice_share: float

    def probabilities(self, features: np.ndarray, is_listed: np.ndarray, is_active: np.ndarray) -> np.ndarray:
        shares = np.where(is_active, 1, self.next_choice_share)[:, None]
        parts = (self.following, shares), (self.coming, 1 - shares)
        return np.sum(
            [share * network.probabilities(features, is_listed) for network, share in parts if share.any()], axis=0
        )


@dataclass(frozen=True, eq=False)
class Reranker(RecommenderModel):
    """A shortlisted item scores its share of the user's choices. The others follow, below the least of those."""

    follows_order = serves_newcomers = True

    signals: RankingSignals
    weights: SignalWeights

    def scores(self, user_batch: UserBatch) -> np.ndarray:
        lists = self.signals.shortlists(user_batch)
        is_active = np.zeros(len(lists.items), bool) if user_batch.is_active is None else user_batch.is_active
        shares = np.maximum(self.weights.probabilities(lists.features, is_listed := lists.items >= 0, is_active), 1e-20)
        scores, least = lists.rest, np.where(is_listed, shares, 1).min(axis=1, keepdims=True)
        scores *= 0.5 * least / scores.max(axis=1, keepdims=True)
        scores[np.nonzero(is_listed)[0], lists.items[is_listed]] = shares[is_listed]
        return scores

    def related(self, items: np.ndarray) -> np.ndarray:
        near = self.signals.nearby.related(items)
        near /= np.maximum(near.max(axis=1, keepdims=True), 1e-9)
        return near + 0.5 * self.signals.embedding[items] @ self.signals.embedding.T

    def influence(self, history: Interactions, items: np.ndarray) -> np.ndarray:
        return self.signals.ease.influence(history, items)

    def leads(self, user_batch: UserBatch, items: np.ndarray) -> np.ndarray:
        return self.signals.following.leads(user_batch, items)
