"""Watch a recommender: unknown users and items, and how well it ranks what known users chose since."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ...metrics.comparison import FEW_UNITS
from ...metrics.measures import Measure, mean_of, rmse
from ...recommend.evaluation import LIST_LENGTH, MAX_USERS
from ...recommend.interactions import is_liked, seconds_of
from ...recommend.model import FittedRecommender
from ...recommend.ranking import list_quality
from ...recommend.top_n import ListOptions, make_lists
from ...tables.values import to_numbers
from .base import UNKNOWN_SHARE, Monitor, ScoredBatch, Signals, Watched


class RecommenderMonitor(Monitor[FittedRecommender]):
    def watches_drift(self, model: FittedRecommender) -> bool:
        return False

    def signals(self, model: FittedRecommender, version: Watched, batch: ScoredBatch) -> Signals:
        scores = model.score(batch.frame).reset_index(drop=True)
        found = Signals(scores, realised=self._quality(model, batch.frame[batch.is_passed], scores[batch.is_passed]))
        if not len(new := scores[batch.is_new & batch.is_passed]):
            return found
        share = 1 - float((new["known_user"] & new["known_item"]).mean())
        trigger = f"{share:.0%} of the new rows have a user or an item that it does not know"
        is_stale = share > UNKNOWN_SHARE and len(new) >= FEW_UNITS
        return replace(found, metrics={"unknown_ids": share}, triggers=(trigger,) * is_stale)

    def _quality(self, model: FittedRecommender, frame: pd.DataFrame, scores: pd.DataFrame) -> tuple[Measure, ...]:
        """Measure the model on the new interactions of known users, which are their own labels.

        NDCG depends on how many items each user has in the batch, so it is recorded and is never conclusive.
        """
        data, events = model.data, frame[model.input_columns].set_axis(list(model.columns), axis=1)
        users, items = data.users.find(events["user"]), data.items.find(events["item"])
        learned = data.matrix(np.ones(len(data.item), bool))[users.clip(0), items.clip(0)] & (items >= 0)
        if "time" in events and data.repeats and data.time is not None:
            learned &= ~(seconds_of(events["time"]) > np.nanmax(data.time))
        unseen = (users >= 0) & ~learned
        values = to_numbers(events["rating"])[0] if data.scale else np.ones(len(events))
        liked = unseen & is_liked(values, data.scale)
        if not len(asked := np.unique(users[liked])[:MAX_USERS]):
            return ()
        rows = np.where(liked & np.isin(users, asked), np.searchsorted(asked, users), -1)
        relevant = data.like(events[["item"]], rows, len(asked))
        lists, _ = make_lists(model, model.user_batch(pd.Series(data.users.values[asked])), ListOptions(LIST_LENGTH))
        ndcg = mean_of("NDCG@10", list_quality(lists, relevant, np.diff(relevant.starts))[0], higher=True)
        errors = (scores["prediction"].to_numpy() - values)[unseen]
        return (ndcg, rmse(errors[~np.isnan(errors)])) if data.scale else (ndcg,)
