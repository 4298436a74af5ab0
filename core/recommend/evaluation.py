"""Evaluate several recommenders on the same test, whatever users and items each of them knows."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..numeric.sampling import sample_rows
from ..tables.values import to_numbers
from .interactions import is_liked
from .model import FittedRecommender
from .ranking import list_quality
from .reasons import reasons_for
from .top_n import ListOptions, make_lists

LIST_LENGTH = 10
MAX_USERS, MAX_PAIRS, LIST_METRIC_USERS = 5000, 500_000, 50


@dataclass(frozen=True)
class RankingTest:
    """Held-out interactions to evaluate recommenders on.

    `relevant` holds the liked test items and `hidden` the items to leave out of the lists, each with a column `row`
    into `users`. `pairs` are ratings to predict, by `raters`.
    """

    users: pd.Series
    relevant: pd.DataFrame
    hidden: pd.DataFrame
    pairs: pd.DataFrame
    raters: np.ndarray

    def rank(self, model: FittedRecommender) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each user's list over the whole catalogue, with its NDCG and recall."""
        relevant, hidden = (
            model.data.like(part[["item"]], part["row"].to_numpy(), len(self.users))
            for part in (self.relevant, self.hidden)
        )
        lists, _ = make_lists(model, model.user_batch(self.users), ListOptions(LIST_LENGTH, hidden=hidden))
        return lists, *list_quality(lists, relevant, np.bincount(self.relevant["row"], minlength=len(self.users)))

    def errors(self, model: FittedRecommender) -> np.ndarray:
        """The predicted rating minus the true one, for each of `pairs`."""
        return model.predict(self.pairs) - to_numbers(self.pairs["rating"])[0]


def make_ranking_test(
    ratings: pd.DataFrame, is_test: np.ndarray, users: np.ndarray, scale: tuple[float, float] | None, seed: int
) -> RankingTest:
    """Build a test from the rows in the mask `is_test`, for a sample of the users who liked any of them."""
    liked = is_test & (is_liked(to_numbers(ratings["rating"])[0], scale) if scale else True)
    candidates = np.flatnonzero(np.bincount(users[liked]))
    row_of = np.full(users.max() + 1, -1)
    chosen = candidates[sample_rows(len(candidates), MAX_USERS, seed)]
    row_of[chosen] = np.arange(len(chosen))
    rows = row_of[users]
    relevant, hidden = (
        ratings.loc[mask & (rows >= 0), ["user", "item"]].assign(row=rows[mask & (rows >= 0)])
        for mask in (liked, ~is_test)
    )
    relevant = relevant.drop_duplicates(["row", "item"])
    ids = relevant.drop_duplicates("row").sort_values("row")["user"].reset_index(drop=True)
    pairs = np.flatnonzero(is_test)[sample_rows(int(is_test.sum()), MAX_PAIRS, seed)]
    return RankingTest(ids, relevant, hidden, ratings.iloc[pairs], users[pairs])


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
        "explained": float(np.mean(["you " in reason for reason in reasons_for(model, user_batch, lists, None)])),
        "turnover": float(np.mean(~(later[rows] == items[:, None]).any(axis=1))),
    }
