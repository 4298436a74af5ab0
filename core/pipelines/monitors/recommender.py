"""Watch a recommender: unknown users and items, and how well it ranks what users chose since."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ...metrics.comparison import FEW_UNITS
from ...metrics.measures import Measure
from ...recommend.evaluation import Feedback
from ...recommend.interactions import seconds_of
from ...recommend.model import FittedRecommender
from .base import UNKNOWN_SHARE, Monitor, ScoredBatch, Signals, Watched


class RecommenderMonitor(Monitor[FittedRecommender]):
    def watches_drift(self, model: FittedRecommender) -> bool:
        return False

    def signals(self, model: FittedRecommender, version: Watched, batch: ScoredBatch) -> Signals:
        scores = model.score(batch.frame).reset_index(drop=True)
        found = Signals(scores, realised=self._quality(model, batch.frame[batch.is_passed]))
        if not len(new := scores[batch.is_new & batch.is_passed]):
            return found
        share = 1 - float((new["known_user"] & new["known_item"]).mean())
        trigger = f"{share:.0%} of the new rows have a user or an item that it does not know"
        is_stale = share > UNKNOWN_SHARE and len(new) >= FEW_UNITS
        return replace(found, metrics={"unknown_ids": share}, triggers=(trigger,) * is_stale)

    def _quality(self, model: FittedRecommender, frame: pd.DataFrame) -> tuple[Measure, ...]:
        """Measure the model on the interactions that are new to it, which are their own labels.

        NDCG depends on how long a time the batch covers, so it is recorded and is never conclusive.
        """
        data, events = model.data, pd.DataFrame({role: frame[name] for role, name in model.columns.items()})
        users, items = data.users.find(events["user"]), data.items.find(events["item"])
        is_new = ~(data.matrix(np.ones(len(data.item), bool))[users.clip(0), items.clip(0)] & (items >= 0)) & (
            users >= 0
        )
        if "time" in events and model.present is not None:
            is_later = seconds_of(events["time"]) > model.present
            is_new = is_later if is_later.any() else is_new
        is_new &= events[["user", "item", *["rating"] * bool(data.scale)]].notna().all(axis=1).to_numpy()
        holdout = Feedback(events, data.scale, model.event_types).holdout(is_new, None, 0)
        return replace(holdout, lists=replace(holdout.lists, hidden=None)).measure(model)[0]
