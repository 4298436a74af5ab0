"""What every recommender method takes and gives."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from ..errors import InputError
from ..stored.form import Stored
from .interactions import Interactions
from .sequences import Sequences

SCORES_AT_ONCE = 1 << 20


@dataclass(frozen=True)
class UserBatch:
    """Users to serve: each one's position among the fitted users (-1 for a new one), and a row of history."""

    positions: np.ndarray
    history: Interactions
    # For a ranker that follows order: the same history as events, and for each user whether some were just posted.
    sequences: Sequences | None = None
    is_active: np.ndarray | None = None

    def rows(self, rows: np.ndarray) -> UserBatch:
        sequences = None if self.sequences is None else self.sequences.rows(rows)
        is_active = None if self.is_active is None else self.is_active[rows]
        return UserBatch(self.positions[rows], self.history.rows(rows), sequences, is_active)

    @property
    def events(self) -> Sequences:
        assert self.sequences is not None
        return self.sequences


@dataclass(frozen=True, eq=False)
class RecommenderModel(Stored):
    """The fitted part of a recommender method, which works on positions of users and items."""

    follows_order: ClassVar[bool] = False
    # Whether it scores users with no history and items that nobody has chosen, with no help.
    serves_newcomers: ClassVar[bool] = False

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

    def leads(self, user_batch: UserBatch, items: np.ndarray) -> np.ndarray:
        """For each of `items`, the recent item of one user that most leads to it, or -1."""
        return np.full(len(items), -1)


@dataclass(frozen=True)
class RecommenderInput:
    """The input of a recommender method: the interactions, and any side features."""

    data: Interactions
    seed: int = 0
    # Features with a row for each item or user.
    item_features: Any = None
    user_features: Any = None
    notes: list[str] = field(default_factory=list)
    # The same events in order, if they have times.
    sequences: Sequences | None = None
    # The length of the period that lists are made for, in seconds, if it is not to be found from the times.
    period: float | None = None

    def in_order(self, method: str) -> Sequences:
        if self.sequences is None:
            raise InputError(f"The method {method} needs the time of each row. Name its column with --time.")
        return self.sequences


@dataclass(frozen=True)
class RecommenderFit:
    """The result of a recommender method: `ranker` orders lists, and `rater` predicts ratings, if there are any."""

    name: str
    ranker: RecommenderModel
    rater: RecommenderModel
    # What `auto` chose, which a refit on more rows takes as given.
    choices: dict[str, Any] = field(default_factory=dict)
