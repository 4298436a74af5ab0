"""The scikit-learn estimator for recommenders."""

from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from ..errors import InputError
from ..estimator_base import check_parameters
from ..parameters import Feedback, Positive, Seed
from ..tables.encoding import DAY
from ..tables.values import as_frame
from .columns import USUAL, find_roles
from .invalid_rows import returns
from .model import ListRequest
from .side_tables import categories_in, side_table
from .training import TrainingOptions, find_scale, train
from .unpivot import from_matrix


class Recommender(BaseEstimator):
    """Predict ratings and recommend items, from explicit ratings on any scale or from events.

    Of a repeated pair, the latest rating stands, and events add up. What a user rated or bought is offered again only
    if it is of a kind that people do buy again. With times, `auto` follows the order of events and the trend.

    Parameters
    ----------
    method : str, default="auto"
        One of `sluicegate.core.recommend.METHODS.names`.
    user, item, rating, time, event, session : str, optional
        The columns, if their names are not usual ones. Give "none" to go without any but the first two.
    target_event : str, optional
        The type of event to recommend for. Default: one with a name such as purchase, or else the rarest.
    event_weights : dict, optional
        What each type of event counts for, such as `{"view": 1, "purchase": 5}`. Default: learned.
    feedback : {"auto", "explicit", "implicit"}, default="auto"
        Whether the numbers are ratings or counts of events.
    half_life_days : float, optional
        Count an interaction for half after this many days.
    horizon_days : float, optional
        Make lists for all that users choose in the next so many days. Default: for each user's next choice, as far
        as that suits the next week too.
    settings : dict, optional
        Overrides the method's defaults, such as `{"factors": 32}`.
    random_state : int, default=0
        Fixes every random choice.

    Attributes
    ----------
    model_ : FittedRecommender
        The fitted model, as a retraining run would store it.
    notes_ : list of str
        What was tried, and how it validated.

    Examples
    --------
    >>> import pandas as pd
    >>> from sluicegate.core.recommend import Recommender
    >>> baskets = {"Al": ["tea", "milk"], "Bo": ["tea", "milk"], "Cy": ["beer", "nuts"], "Di": ["tea"]}
    >>> events = pd.DataFrame([(u, i) for u, items in baskets.items() for i in items], columns=["user", "item"])
    >>> Recommender("item_knn").fit(events).recommend(["Di"], n=1)["item"].tolist()
    ['milk']
    """

    def __init__(
        self,
        method: str = "auto",
        *,
        user: str | None = None,
        item: str | None = None,
        rating: str | None = None,
        time: str | None = None,
        event: str | None = None,
        session: str | None = None,
        target_event: str | None = None,
        event_weights: dict[str, float] | None = None,
        feedback: Feedback = "auto",
        half_life_days: Positive | None = None,
        horizon_days: Positive | None = None,
        settings: dict[str, Any] | None = None,
        random_state: Seed | None = 0,
    ) -> None:
        self.method = method
        self.user = user
        self.item = item
        self.rating = rating
        self.time = time
        self.event = event
        self.session = session
        self.target_event = target_event
        self.event_weights = event_weights
        self.feedback = feedback
        self.half_life_days = half_life_days
        self.horizon_days = horizon_days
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
        """`ratings` has the columns user, item, and any others with a role; or it is a user-by-item `matrix`.

        `y` holds the ratings, if the table does not. `items` and `users` are tables of ids with features, such as
        genres, text and numbers.
        """
        check_parameters(self)
        frame = _long_table(ratings, y, matrix)
        names = {
            "user": self.user,
            "item": self.item,
            "rating": self.rating if y is None else "rating",
            "time": self.time,
            "event": self.event or ("none" if self.feedback == "explicit" else None),
            "session": self.session,
        }
        roles = find_roles(frame, **names)
        scale = find_scale(frame[roles.rating] if roles.rating and not roles.event else None, self.feedback)
        if not scale and (returned := returns(frame, roles)):
            frame = frame.drop(index=list(returned))
        tables = {"item": (items, roles.columns["item"]), "user": (users, roles.columns["user"])}
        side = {
            role: side_table(table, role, name, frame[name])
            for role, (table, name) in tables.items()
            if table is not None
        }
        plan = TrainingOptions(
            self.method,
            scale,
            self.half_life_days,
            self.random_state or 0,
            self.settings or {},
            side.get("item"),
            side,
            roles.columns,
            self.target_event,
            self.event_weights or {},
            categories_in(frame, roles.columns["item"], side.get("item")),
            self.horizon_days and self.horizon_days * DAY,
        )
        self.model_, _, self.notes_ = train(roles.by_role(frame), plan)
        return self

    def predict(self, pairs: Any, history: pd.DataFrame | None = None) -> np.ndarray:
        """A finite rating within the scale for each pair, in order. An unknown user is predicted each item's mean."""
        check_is_fitted(self)
        return self.model_.predict(pairs, history)

    def recommend(
        self,
        users: Any = None,
        n: int = 10,
        *,
        history: pd.DataFrame | None = None,
        viewing: Any = None,
        exclude: Any = None,
        in_stock: Any = None,
        diversity: float = 0.0,
        freshness: float = 0.0,
        shown: pd.DataFrame | None = None,
        now: Any = None,
        return_after_days: float = 14.0,
        reasons: bool = False,
    ) -> pd.DataFrame:
        """The best items for each user.

        Parameters
        ----------
        users : id or list of ids, optional
            Default: every known user. An unknown one is offered the most liked items.
        n : int, default=10
            The length of each list.
        history : DataFrame, optional
            Recent ratings or events of new or known users, which count with no refit. It may have times, types of
            event and sessions. Otherwise its rows are target events that happen now, in their order.
        viewing : id, optional
            An item that the users are looking at.
        exclude, in_stock : list of ids, optional
            Items to leave out, and the only items to offer.
        diversity, freshness : float, default=0
            From 0 to 1: vary the list, and favour new or little known items.
        shown : DataFrame, optional
            The user, item and time of earlier recommendations, which fade.
        now : datetime, optional
            What the age of those is counted up to. Default: the newest of them.
        return_after_days : float, default=14
            When a faded item is back.
        reasons : bool, default=False
            Add the column reason.

        Returns
        -------
        DataFrame
            The columns user, item, rank and score, and title if the items have one.
        """
        check_is_fitted(self)
        request = ListRequest(
            n, history, viewing, exclude, in_stock, diversity, freshness, shown, now, return_after_days, reasons
        )
        return pd.concat(self.model_.recommend_in_parts(users, request), ignore_index=True)

    def similar(self, items: Any, n: int = 10, *, exclude: Any = None, in_stock: Any = None) -> pd.DataFrame:
        """The `n` items most related to each of `items`, in the columns item, similar, rank and score."""
        check_is_fitted(self)
        return self.model_.similar(items, n, exclude=exclude, in_stock=in_stock)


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
