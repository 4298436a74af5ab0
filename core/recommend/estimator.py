"""The scikit-learn face of recommenders."""

from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from ..errors import InputError
from ..tables.values import as_frame
from .matrix import from_matrix
from .plausibility import returns
from .roles import USUAL, find_roles
from .side import side_table
from .training import Plan, find_scale, train


class Recommender(BaseEstimator):
    """Predict ratings and recommend items, from explicit ratings on any scale or from events.

    Of a repeated pair, the latest rating stands, and events add up. A seen item is recommended only where repeats
    count: with no ratings, when over 5% of the rows repeat a pair. `settings` overrides a method's defaults.
    `user`, `item`, `rating` and `time` name the columns whose names are not usual ones.
    """

    def __init__(
        self,
        method: str = "auto",
        *,
        user: str | None = None,
        item: str | None = None,
        rating: str | None = None,
        time: str | None = None,
        feedback: str = "auto",
        half_life_days: float | None = None,
        settings: dict[str, Any] | None = None,
        random_state: int = 0,
    ) -> None:
        self.method = method
        self.user = user
        self.item = item
        self.rating = rating
        self.time = time
        self.feedback = feedback
        self.half_life_days = half_life_days
        self.settings = settings
        self.random_state = random_state

    def fit(
        self,
        ratings: Any,
        y: Any = None,
        *,
        items: pd.DataFrame | None = None,
        users: pd.DataFrame | None = None,
        matrix: bool = False,
    ) -> Self:
        """`ratings` has the columns user, item, and optionally rating and time; or it is a user-by-item `matrix`.

        `y` holds the ratings, if the table does not. `items` and `users` are tables of ids with features, such as
        genres, text and numbers.
        """
        frame = _long_table(ratings, y, matrix)
        names = {
            "user": self.user,
            "item": self.item,
            "rating": self.rating if y is None else "rating",
            "time": self.time,
        }
        roles = find_roles(frame, **names)
        scale = find_scale(frame[roles.rating] if roles.rating else None, self.feedback)
        if not scale and (returned := returns(frame, roles)):
            frame = frame.drop(index=list(returned))
        tables = {"item": (items, roles.item), "user": (users, roles.user)}
        side = {
            role: side_table(table, role, name, frame[name])
            for role, (table, name) in tables.items()
            if table is not None
        }
        plan = Plan(
            self.method,
            scale,
            None,
            self.half_life_days,
            self.random_state or 0,
            self.settings or {},
            side.get("item"),
            side,
            roles.columns,
        )
        self.model_, _, self.notes_ = train(roles.of(frame), plan)
        return self

    def predict(self, pairs: Any, history: pd.DataFrame | None = None) -> np.ndarray:
        """A finite rating within the scale for each pair, in order. An unknown user is predicted each item's mean."""
        check_is_fitted(self)
        return self.model_.predict(pairs, history)

    def recommend(self, users: Any = None, n: int = 10, **options: Any) -> pd.DataFrame:
        """The columns user, item, rank and score. The options are those of `FrozenRecommender.recommend_in_parts`."""
        check_is_fitted(self)
        return self.model_.recommend(users, n, **options)

    def similar(self, items: Any, n: int = 10, **options: Any) -> pd.DataFrame:
        check_is_fitted(self)
        return self.model_.similar(items, n, **options)


def _long_table(ratings: Any, y: Any, matrix: bool) -> pd.DataFrame:
    if matrix or issparse(ratings) or (y is None and not isinstance(ratings, pd.DataFrame)):
        cells = pd.DataFrame(ratings.toarray() if issparse(ratings) else ratings)
        if not (matrix or issparse(ratings)) and cells.shape[1] <= len(USUAL):
            raise InputError(
                f"An array of {cells.shape[1]} columns may list users and items, or have a column for each item. "
                "Give a DataFrame with the columns user, item and rating, or matrix=True."
            )
        return as_frame(from_matrix(cells))
    frame = as_frame(ratings)
    frame = frame if isinstance(ratings, pd.DataFrame) else frame.rename(columns={"x0": "user", "x1": "item"})
    return frame if y is None else frame.assign(rating=np.ravel(y))
