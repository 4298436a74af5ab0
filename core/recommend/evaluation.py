"""Evaluate several recommenders on the same test, whatever users and items each of them knows."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from ..metrics.measures import Measure, mean_of, rmse
from ..numeric.sampling import sample_rows
from ..tables.keys import hash_rows, is_among
from ..tables.values import to_numbers
from .event_types import EventTypes
from .interactions import is_liked, seconds_of
from .model import FittedRecommender
from .ranking import LIST_LENGTH, list_quality
from .reasons import is_personal, reasons_for
from .sequences import first_touches
from .top_n import ListOptions, make_lists

MAX_USERS, MAX_PAIRS, LIST_METRIC_USERS = 5000, 500_000, 50


@dataclass(frozen=True)
class RankingTest:
    """Users to make lists for. `relevant` has the items that they went on to choose, with a column `row` into `users`.

    `hidden` has, in the same form, the events that bar items, where models differ in which of them they learned.
    `history` is posted with the request.
    """

    users: pd.Series
    relevant: pd.DataFrame
    hidden: pd.DataFrame | None = None
    history: pd.DataFrame | None = None

    def rank(self, model: FittedRecommender) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each user's list over the whole catalogue, with its NDCG and recall."""
        count, history, types = len(self.users), self.history, model.event_types
        relevant = model.data.like(self.relevant[["item"]], self.relevant["row"].to_numpy(), count)
        hidden = None if self.hidden is None else model.data.like(self.hidden, self.hidden["row"].to_numpy(), count)
        if history is not None and types and "event" in history:
            history = history[types.find(history["event"]) >= 0]
        lists, _ = make_lists(model, model.user_batch(self.users, history), ListOptions(LIST_LENGTH, hidden=hidden))
        return lists, *list_quality(lists, relevant, np.bincount(self.relevant["row"], minlength=count))


@dataclass(frozen=True)
class Holdout:
    """All that held-out events test: lists made beforehand, lists that follow each user, and predicted ratings."""

    lists: RankingTest
    next_choices: RankingTest | None
    ratings: pd.DataFrame | None

    def measure(self, model: FittedRecommender) -> tuple[tuple[Measure, ...], dict[str, float]]:
        """The measures that a model must hold, the primary one first, and all its metrics. Empty if no user chose."""
        if not len(self.lists.users):
            return (), {}
        lists, ndcg, recall = self.lists.rank(model)
        measures = [mean_of("NDCG@10", ndcg, higher=True)]
        others = {"recall_at_10": recall.mean(), "coverage": len(np.unique(lists[lists >= 0])) / len(model.data.items)}
        if self.next_choices:
            measures.append(mean_of("next-item NDCG@10", self.next_choices.rank(model)[1], higher=True))
        if self.ratings is not None and model.data.scale:
            errors = model.predict(self.ratings) - to_numbers(self.ratings["rating"])[0]
            measures.append(rmse(errors, self.ratings["user"].to_numpy()))
            others["mae"] = np.abs(errors).mean()
        return tuple(measures), {each.key: each.value for each in measures} | {k: float(v) for k, v in others.items()}


@dataclass(frozen=True)
class Feedback:
    """A table with its columns named by role, and what its rows mean."""

    events: pd.DataFrame
    scale: tuple[float, float] | None
    types: EventTypes | None

    @property
    def weighed(self) -> pd.DataFrame:
        return self.types.weigh(self.events) if self.types else self.events

    @cached_property
    def is_wanted(self) -> np.ndarray:
        """A mask of the rows that a list should foresee: target events, or liked ratings."""
        if self.types:
            return self.types.find(self.events["event"]) == self.types.target
        if "rating" not in self.events:
            return np.ones(len(self.events), bool)
        return is_liked(np.nan_to_num(to_numbers(self.events["rating"])[0], nan=1), self.scale)

    def holdout(self, is_test: np.ndarray, is_earlier: np.ndarray | None, seed: int) -> Holdout:
        """Test on the rows in the mask `is_test`, for a sample of the users who chose anything in them.

        After a cut in time, `is_earlier` masks the rows before it. With None, all other rows bar their items.
        """
        events, is_chosen = self.events, self.is_wanted
        users, wanted = pd.factorize(events["user"])[0], is_test & is_chosen
        if self.scale and is_earlier is not None:  # what was rated before is never offered
            pairs = hash_rows(events[["user", "item"]])
            wanted &= ~is_among(pairs, pairs[is_earlier])
        asked, firsts = np.unique(users[wanted], return_index=True)
        sample, row_of = sample_rows(len(asked), MAX_USERS, seed), np.full(users.max(initial=0) + 1, -1)
        row_of[asked[sample]] = np.arange(len(asked[sample]))
        rows = row_of[users]
        ids = events["user"].iloc[np.flatnonzero(wanted)[firsts[sample]]].reset_index(drop=True)
        listed = events[["item"]].assign(row=rows)
        relevant, hidden, following = listed[wanted & (rows >= 0)].drop_duplicates(), None, None
        if is_earlier is None:
            hidden = listed[~is_test & (rows >= 0) & (is_chosen if self.types else True)]
        elif len(ids):
            following = self._next_choices(ids, rows, np.flatnonzero(is_test & (rows >= 0)), wanted)
        rated = np.flatnonzero(is_test)[sample_rows(int(is_test.sum()), MAX_PAIRS, seed)]
        return Holdout(RankingTest(ids, relevant, hidden), following, events.iloc[rated] if self.scale else None)

    def _next_choices(self, ids: pd.Series, rows: np.ndarray, tested: np.ndarray, wanted: np.ndarray) -> RankingTest:
        """Each user's last choice among the positions `tested`, with their events before it as history."""
        tested = tested[np.lexsort((seconds_of(self.events["time"])[tested], rows[tested]))]
        events, rows, last = self.events.iloc[tested], rows[tested], np.zeros(len(ids), int)
        choices = np.flatnonzero(first_touches(rows, pd.factorize(events["item"])[0], wanted[tested]))
        last[rows[choices]] = choices
        relevant = events[["item"]].iloc[last].assign(row=np.arange(len(ids)))
        return RankingTest(ids, relevant, history=events[np.arange(len(rows)) < last[rows]])


def list_metrics(model: FittedRecommender, users: pd.Series) -> dict[str, float]:
    """Beyond-accuracy metrics of the lists of a sample of users, each from 0 to 1.

    diversity: one less the mean cosine between the user sets of two items in a list. freshness: their mean novelty.
    explained: the share with a reason from the user's own history. turnover: the share replaced once ignored.
    """
    user_batch = model.user_batch(users.iloc[sample_rows(len(users), LIST_METRIC_USERS)])
    lists, _ = make_lists(model, user_batch, ListOptions(LIST_LENGTH))
    rows, places = np.nonzero(lists >= 0)
    if not len(rows):
        return {}
    items = lists[rows, places]
    listed, columns = np.unique(items, return_inverse=True)
    chosen = model.data.rows(sample_rows(model.data.shape[0], 5000))
    by_user = chosen.matrix(np.ones(len(chosen.item), np.float32))[:, listed]
    shared = (by_user.T @ by_user).toarray()
    cosines = shared / np.maximum(np.sqrt(np.outer(shared.diagonal(), shared.diagonal())), 1)
    pairs = cosines[np.ix_(columns, columns)][(rows[:, None] == rows) & (places[:, None] < places)]
    shown = pd.DataFrame({"item": model.data.items.values[items], "rating": 1})
    impressions = replace(model.data, scale=None).like(shown, rows, len(lists))
    later, _ = make_lists(model, user_batch, ListOptions(LIST_LENGTH, impressions=impressions))
    return {
        "diversity": 1 - float(pairs.mean()) if len(pairs) else 0.0,
        "freshness": float(model.novelty[items].mean()),
        "explained": float(np.mean([is_personal(reason) for reason in reasons_for(model, user_batch, lists, None)])),
        "turnover": float(np.mean(~(later[rows] == items[:, None]).any(axis=1))),
    }
