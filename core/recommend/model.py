"""A fitted recommender: plain arrays, queried with the user's own ids."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError, listed, private
from ..numeric.distributed import distributed_map
from ..splitting import EARLIEST_DATE, present_of
from ..stored.form import Stored
from ..tables.encoding import SourceFormat
from ..tables.names import match_names
from .columns import find_roles
from .event_types import EventTypes
from .interactions import Interactions, number_ids, oldest_first, seconds_of
from .method import RecommenderModel, UserBatch
from .reasons import reasons_for
from .related_items import related_items
from .sequences import Sequences, to_sequences
from .top_n import ListOptions, make_lists

USERS_AT_ONCE = 20_000
OPTIONAL_ROLES = ("rating", "time", "event", "session")


def as_ids(ids: Any) -> pd.Series:
    """One id, or any collection of ids, as a series."""
    many = list(ids) if isinstance(ids, set) else ids if pd.api.types.is_list_like(ids) else [ids]
    return many.reset_index(drop=True) if isinstance(many, pd.Series) else pd.Series(many)


@dataclass(frozen=True)
class ListRequest:
    """The parameters of `Recommender.recommend`, apart from the users."""

    n: int = 10
    history: pd.DataFrame | None = None
    viewing: Any = None
    exclude: Any = None
    in_stock: Any = None
    diversity: float = 0.0
    freshness: float = 0.0
    shown: pd.DataFrame | None = None
    now: Any = None
    return_after_days: float = 14.0
    reasons: bool = False

    def __post_init__(self) -> None:
        if self.n < 1 or not (0 <= self.diversity <= 1 and 0 <= self.freshness <= 1):
            raise InputError("n must be at least 1, and diversity and freshness between 0 and 1.")


@dataclass(frozen=True, eq=False)
class FittedRecommender(Stored):
    """A ranking model and a rating model, with the interactions that they were fitted to."""

    method: str
    data: Interactions
    ranker: RecommenderModel
    rater: RecommenderModel
    popularity: np.ndarray
    # Each item's mean rating, which is what an unknown user is predicted; the last is for an unknown item.
    item_means: np.ndarray
    # From 0 to 1: how new or little known each item is.
    novelty: np.ndarray
    titles: np.ndarray | None = None
    # Scores items by their features, for those that nobody has rated.
    content: RecommenderModel | None = None
    content_rater: RecommenderModel | None = None
    # By role, the name that the table it learned from gave the column.
    columns: dict[str, str] = field(default_factory=dict)
    event_types: EventTypes | None = None
    # Its users' events in order, if the ranker follows that.
    sequences: Sequences | None = None
    # If `popularity` is that of the last period, how long that is.
    period: float | None = None
    # What `auto` chose, and by role the columns of the side tables. With those it can be fitted again to other rows.
    choices: dict[str, Any] = field(default_factory=dict)
    side_columns: dict[str, tuple[str, ...]] = field(default_factory=dict)

    @cached_property
    def counts(self) -> np.ndarray:
        """The number of users who rated or chose each item."""
        return np.bincount(self.data.item, minlength=self.data.shape[1])

    @cached_property
    def present(self) -> float | None:
        """The time that it learned up to."""
        return None if self.data.time is None else present_of(self.data.time)

    def user_batch(self, users: pd.Series, history: pd.DataFrame | None = None) -> UserBatch:
        """Look up these users and their histories.

        A user with rows in `history` is served from those and their fitted ones, with no retraining.
        """
        positions = self.data.users.find(users)
        known, past = self.data.rows(positions), None if self.sequences is None else self.sequences.rows(positions)
        if history is None or history.empty:
            return UserBatch(positions, known, past)
        rows, events = _rows_for(users, self._with_role_names(history, OPTIONAL_ROLES))
        if not len(rows):
            return UserBatch(positions, known, past)
        events = self.event_types.weigh(events, posted=True) if self.event_types else events
        if "time" in events:  # of two ratings of one item, the later row stands
            order = oldest_first(seconds_of(events["time"]))
            rows, events = rows[order], events.iloc[order]
        old = pd.DataFrame({"item": self.data.items.values[known.item], "rating": known.value})
        old = old if known.targets is None else old.assign(is_target=known.targets)
        merged = self.data.like(pd.concat([old, events], ignore_index=True), np.append(known.user, rows), len(users))
        is_active = np.isin(np.arange(len(users)), rows)
        if past is not None and self.sequences is not None:
            past = past.joined(to_sequences(events, self.data, rows, len(users), self.sequences.present))
        return UserBatch(np.where(is_active, -1, positions), merged, past, is_active)

    def predict(self, pairs: pd.DataFrame, history: pd.DataFrame | None = None) -> np.ndarray:
        """A finite rating within the scale for each pair, in order. With no ratings, the ranking score."""
        pairs = self._with_role_names(pairs)
        rows, users = pd.factorize(pairs["user"], use_na_sentinel=False)
        user_batch, items = self.user_batch(pd.Series(users), history), self.data.items.find(pairs["item"])
        ratings = self.rater.ratings(user_batch, rows, items)
        if (
            self.content_rater is not None
            and self.data.scale
            and (unrated := (items >= 0) & (self.counts[items] == 0)).any()
        ):
            ratings[unrated] = self.content_rater.ratings(user_batch, rows[unrated], items[unrated])
        is_unknown = (np.diff(user_batch.history.starts) == 0)[rows]
        usual = self.item_means if self.data.scale else np.append(self.popularity, 0)
        ratings = np.where(is_unknown, usual[items], ratings)
        return np.clip(ratings, *self.data.scale) if self.data.scale else ratings

    def score(self, data: pd.DataFrame) -> pd.DataFrame:
        """Each pair's prediction, and whether its user and its item are known."""
        pairs = self._with_role_names(data)
        known = {
            f"known_{role}": ids.find(pairs[role]) >= 0
            for role, ids in (("user", self.data.users), ("item", self.data.items))
        }
        return pd.DataFrame({"prediction": self.predict(pairs)} | known, index=pairs.index)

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
        """The best items for these users, or all. `Recommender.recommend` describes the parameters."""
        request = ListRequest(
            n, history, viewing, exclude, in_stock, diversity, freshness, shown, now, return_after_days, reasons
        )
        return pd.concat(self.recommend_in_parts(users, request), ignore_index=True)

    def recommend_in_parts(
        self, users: Any, request: ListRequest, shape: Callable[[dict[str, Any]], Any] = pd.DataFrame
    ) -> Iterator[Any]:
        """Lists for a block of users at a time, in bounded memory. `shape` makes each block from its columns."""
        ids = pd.Series(self.data.users.values) if users is None else as_ids(users)
        viewed = None if request.viewing is None else int(self.known_items(as_ids(request.viewing))[0])
        allowed = self._allowed(request.exclude, request.in_stock)
        options = ListOptions(request.n, allowed, viewed, request.diversity, request.freshness)

        def lists_for(part: pd.Series) -> Any:
            user_batch, shown = self.user_batch(part, request.history), request.shown
            impressions = (
                None if shown is None else self._impressions(part, shown, request.now, request.return_after_days)
            )
            items, scores = make_lists(self, user_batch, replace(options, impressions=impressions))
            why = {"reason": reasons_for(self, user_batch, items, viewed)} if request.reasons else {}
            return shape(self._columns({"user": part.to_numpy()}, "item", items, scores) | why)

        step = max(1, USERS_AT_ONCE * 10 // request.n)
        blocks = (as_ids(ids.iloc[at : at + step]) for at in range(0, len(ids), step))
        return distributed_map("recommend", lists_for, [ids] if len(ids) <= step else blocks)

    def similar(self, items: Any, n: int = 10, *, exclude: Any = None, in_stock: Any = None) -> pd.DataFrame:
        """The items most related to each of `items`, in the columns item, similar, rank and score."""
        ids = as_ids(items)
        found, scores = related_items(self, self.known_items(ids), n, self._allowed(exclude, in_stock))
        return pd.DataFrame(self._columns({"item": ids.to_numpy()}, "similar", found, scores))

    def unknown_users(self, users: Any, history: pd.DataFrame | None = None) -> list[Any]:
        """The users with no fitted or given history, who are therefore offered the most liked items."""
        ids = as_ids(users)
        return ids[np.diff(self.user_batch(ids, history).history.starts) == 0].tolist()

    def known_items(self, ids: pd.Series) -> np.ndarray:
        """The positions of these items. An unknown one is an `InputError`."""
        positions = self.data.items.find(ids)
        if (positions < 0).any():
            raise InputError(
                f"Unknown item {listed(ids[positions < 0], 5, private)}. "
                f"Known items look like {listed(self.data.items.values[:3], spell=private)}."
            )
        return positions

    def typed_items(self, typed: list[Any]) -> list[Any]:
        """Split the items of a flag or a query string at commas: `A,B` is two items, unless one has that id."""
        known = self.data.items.find(typed) >= 0 if typed else []
        return [one for each, is_id in zip(typed, known) for one in ([each] if is_id else str(each).split(","))]

    def _allowed(self, exclude: Any, in_stock: Any) -> np.ndarray | None:
        if exclude is None and in_stock is None:
            return None
        allowed = np.full(len(self.data.items) + 1, in_stock is None)
        for ids, value in ((in_stock, True), (exclude, False)):
            if ids is not None:
                allowed[self.data.items.find(as_ids(ids))] = value
        return allowed[:-1]

    def _impressions(self, users: pd.Series, shown: pd.DataFrame, now: Any, days: float) -> Interactions:
        """How often each item was shown to each user in the last `days`."""
        rows, events = _rows_for(users, shown := self._with_role_names(shown, ("time",)))
        recent = np.ones(len(events), bool)
        if "time" in events:
            times = seconds_of(events["time"])
            present = np.nanmax(seconds_of(shown["time"])) if now is None else seconds_of(pd.Series([now]))[0]
            recent = ~(present - times >= days * 86_400) | (times < EARLIEST_DATE)
        return replace(self.data, scale=None).like(events[recent].assign(rating=1), rows[recent], len(users))

    def _columns(
        self, asked: dict[str, np.ndarray], column: str, items: np.ndarray, scores: np.ndarray
    ) -> dict[str, Any]:
        rows, ranks = np.nonzero(items >= 0)
        found = items[rows, ranks]
        table = {name: ids[rows] for name, ids in asked.items()}
        table |= {column: self.data.items.values[found], "rank": ranks + 1, "score": scores[rows, ranks].astype(float)}
        return table | ({} if self.titles is None else {"title": self.titles[found]})

    def _with_role_names(self, pairs: Any, optional: tuple[str, ...] = ()) -> pd.DataFrame:
        """The table with its columns named user, item and any `optional` roles.

        They are found under those names, the names that the model was trained with, or any usual ones.
        """
        frame = pairs if isinstance(pairs, pd.DataFrame) else pd.DataFrame(list(pairs), columns=["user", "item"])
        frame = frame.rename(columns=str)
        spelled = match_names(self.columns.values(), frame.columns)
        learned = {role: spelled[name] for role, name in self.columns.items() if name in spelled}
        learned |= {role: role for role in ("user", "item", *optional) if role in frame and role not in learned}
        if {"user", "item"} <= set(frame) <= {role for role, name in learned.items() if role == name}:
            return frame
        unwanted = {role: "none" for role in OPTIONAL_ROLES if role not in optional}
        unwanted |= {} if self.event_types else {"event": "none"}
        return find_roles(frame, **learned | unwanted).by_role(frame)

    @property
    def input_columns(self) -> list[str]:
        return list(dict.fromkeys(self.columns.values()))

    def warm_up(self) -> None:
        self.recommend(self.data.users.values[:1], viewing=self.data.items.values[0], reasons=True)

    def for_source(self, source: SourceFormat) -> FittedRecommender:
        return self


def _rows_for(users: pd.Series, events: pd.DataFrame) -> tuple[np.ndarray, pd.DataFrame]:
    """The events of these users, and for each the row of the user that it belongs to."""
    codes, ids = number_ids(users)
    pairs = pd.DataFrame({"code": ids.find(events["user"]), "event": np.arange(len(events))})
    pairs = pairs.merge(pd.DataFrame({"code": codes, "row": np.arange(len(users))}), on="code")
    return pairs["row"].to_numpy(), events.iloc[pairs["event"]].reset_index(drop=True)
