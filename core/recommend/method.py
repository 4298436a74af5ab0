"""What every recommender method takes and gives."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..stored.form import Stored
from .interactions import Interactions

SCORES_AT_ONCE = 1 << 20


@dataclass(frozen=True)
class UserBatch:
    """Users to serve: each one's position among the fitted users (-1 for a new one), and a row of history."""

    positions: np.ndarray
    history: Interactions

    def rows(self, rows: np.ndarray) -> UserBatch:
        return UserBatch(self.positions[rows], self.history.rows(rows))


@dataclass(frozen=True, eq=False)
class RecommenderModel(Stored):
    """The fitted part of a recommender method, which works on positions of users and items."""

    def scores(self, user_batch: UserBatch) -> np.ndarray:
        """A float32 matrix of scores, users by items; higher is better."""
        raise NotImplementedError

    def ratings(self, user_batch: UserBatch, rows: np.ndarray, items: np.ndarray) -> np.ndarray:
        """The predicted rating of each pair of a row of `user_batch` and an item, which is -1 if unknown.

        By default it is the pair's score.
        """
        ratings, step = np.zeros(len(rows)), max(1, SCORES_AT_ONCE // user_batch.history.shape[1])
        order = np.argsort(rows, kind="stable")
        for pairs in np.split(order, np.flatnonzero(np.diff(rows[order] // step)) + 1):
            users, places = np.unique(rows[pairs], return_inverse=True)
            ratings[pairs] = self.scores(user_batch.rows(users))[places, items[pairs]] * (items[pairs] >= 0)
        return ratings

    def related(self, items: np.ndarray) -> np.ndarray | None:
        """The similarity of each of `items` to every item; None if the model has no such measure."""
        return None

    def influence(self, history: Interactions, items: np.ndarray) -> np.ndarray | None:
        """How much each entry of one user's history adds to each of `items`; None if scores are not personalised."""
        return None


@dataclass(frozen=True)
class RecommenderInput:
    """The input of a recommender method: the interactions, and any side features."""

    data: Interactions
    seed: int = 0
    # Features with a row for each item or user.
    item_features: Any = None
    user_features: Any = None
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class RecommenderFit:
    """The result of a recommender method: `ranker` orders lists, and `rater` predicts ratings, if there are any."""

    name: str
    ranker: RecommenderModel
    rater: RecommenderModel
    # What `auto` chose, which a refit on more rows takes as given.
    choices: dict[str, Any] = field(default_factory=dict)
