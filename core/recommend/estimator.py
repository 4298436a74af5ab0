"""The scikit-learn face of recommenders."""

from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from ..tables.values import as_frame
from .matrix import from_matrix
from .roles import find_roles
from .side import side_table
from .training import Plan, find_scale, train


class Recommender(BaseEstimator):
    """Predict ratings and recommend items, from explicit ratings on any scale or from events.

    Of a repeated pair, the latest rating stands, and events add up. A seen item is recommended only where repeats
    count: with no ratings, when over 5% of the rows repeat a pair. `settings` overrides a method's defaults.
    """

    def __init__(
        self,
        method: str = "auto",
        *,
        feedback: str = "auto",
        half_life_days: float | None = None,
        settings: dict[str, Any] | None = None,
        random_state: int = 0,
    ) -> None:
        self.method = method
        self.feedback = feedback
        self.half_life_days = half_life_days
        self.settings = settings
        self.random_state = random_state

    def fit(
        self,
        ratings: Any,
        y: None = None,
        *,
        items: pd.DataFrame | None = None,
        users: pd.DataFrame | None = None,
        matrix: bool = False,
    ) -> Self:
        """`ratings` has the columns user, item, and optionally rating and time; or it is a user-by-item `matrix`.

        `items` and `users` are tables of ids with features, such as genres, text and numbers.
        """
        given: Any = ratings.toarray() if issparse(ratings) else ratings
        is_long = isinstance(ratings, pd.DataFrame) and not matrix
        frame = as_frame(ratings if is_long else from_matrix(pd.DataFrame(given)))
        roles = find_roles(frame)
        scale = find_scale(frame[roles.rating] if roles.rating else None, self.feedback)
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
