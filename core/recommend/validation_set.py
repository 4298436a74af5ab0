"""A part of the interactions held out, on which `auto` and feature selection choose."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..numeric.sampling import sample_rows
from ..splitting import fifth_of_each_user
from .interactions import Interactions
from .method import RecommenderInput, RecommenderModel, UserBatch
from .ranking import list_quality, top_items

MAX_ENTRIES, MAX_SCORES, MAX_USERS = 400_000, 20_000_000, 2000


@dataclass(frozen=True)
class ValidationSet:
    """The training part of the interactions in `setup`, and the `held` out part."""

    setup: RecommenderInput
    held: Interactions

    @cached_property
    def users(self) -> np.ndarray:
        """A sample of the users who liked a held-out item."""
        users = np.flatnonzero(np.bincount(self.held.user[self.held.liked]))
        return users[
            sample_rows(len(users), int(np.clip(MAX_SCORES // self.held.shape[1], 200, MAX_USERS)), self.setup.seed)
        ]

    @cached_property
    def user_batch(self) -> UserBatch:
        return UserBatch(self.users, self.setup.data.rows(self.users))

    @cached_property
    def relevant(self) -> Interactions:
        """The liked held-out items of `users`."""
        return self.held.where(self.held.liked).rows(self.users)

    def ndcg(self, scores: np.ndarray) -> float:
        """The mean NDCG@20, which is steadier than at 10. Seen items in `scores` are overwritten."""
        lists, _ = top_items(scores, 20, self.user_batch.history.barred)
        return float(list_quality(lists, self.relevant, np.diff(self.relevant.starts))[0].mean())

    def rmse(self, model: RecommenderModel) -> float:
        data = self.setup.data
        ratings = model.ratings(UserBatch(np.arange(data.shape[0]), data), self.held.user, self.held.item)
        return float(np.sqrt(np.mean((np.clip(ratings, *data.scale or (None, None)) - self.held.value) ** 2)))


def hold_out(setup: RecommenderInput) -> ValidationSet:
    """Hold out a random fifth of each user's entries.

    If there are many entries, only a sample of the users is used.
    """
    data = setup.data
    if len(data.item) > MAX_ENTRIES:
        users = sample_rows(data.shape[0], max(100, data.shape[0] * MAX_ENTRIES // len(data.item)), setup.seed)
        setup = replace(setup, user_features=None if setup.user_features is None else setup.user_features[users])
        data = data.rows(users)
    held = fifth_of_each_user(data.user, setup.seed)
    # An entry stands for all of a pair's events. Where they count, one event is held out and the others stay.
    counted = held & data.may_repeat & (data.targets is None)
    rest = replace(data, value=data.value - counted)
    rest = rest.where(np.where(counted, rest.value > 0, ~held))
    return ValidationSet(replace(setup, data=rest, notes=[], sequences=None), data.where(held))
