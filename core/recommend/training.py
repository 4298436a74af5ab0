"""Fit a recommender on a table of ratings or events."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError, listed
from ..tables.values import to_numbers
from . import METHODS, content
from .columns import is_explicit
from .interactions import Interactions, to_interactions
from .method import RecommenderFit, RecommenderInput
from .model import FittedRecommender
from .popular import item_means, popularity
from .side_tables import SideTable, features_of


@dataclass(frozen=True)
class TrainingOptions:
    """The method to fit, and how to read the interactions and side tables."""

    method: str = "auto"
    # The lowest and highest rating, or None for events.
    scale: tuple[float, float] | None = None
    repeats: bool | None = None
    half_life_days: float | None = None
    seed: int = 0
    settings: dict[str, Any] = field(default_factory=dict)
    # The table of items, and by role the columns of the side tables to learn from.
    catalogue: SideTable | None = None
    features: dict[str, SideTable] = field(default_factory=dict)
    # By role, the name that the user's table gave the column.
    columns: dict[str, str] = field(default_factory=dict)

    def interactions(self, ratings: pd.DataFrame) -> Interactions:
        """The table as interactions.

        Items that nobody has rated are in the catalogue only where features can serve them.
        """
        serves_new = (
            self.method in ("auto", "content")
            and "item" in self.features
            and self.features["item"].columns.shape[1] > 0
        )
        more = self.features["item"].ids if serves_new else None
        return to_interactions(
            ratings, self.scale, repeats=self.repeats, more_items=more, half_life_days=self.half_life_days
        )


def find_scale(ratings: pd.Series | None, feedback: str = "auto") -> tuple[float, float] | None:
    """The lowest and highest rating, or None if the feedback is implicit."""
    if ratings is None or feedback == "implicit" or (feedback == "auto" and not is_explicit(ratings)):
        return None
    values = to_numbers(ratings)[0]
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    return (low, high) if high > low else None


def train(ratings: pd.DataFrame, plan: TrainingOptions) -> tuple[FittedRecommender, RecommenderFit, list[str]]:
    """Fit a recommender to the columns user, item, and optionally rating and time.

    Returns the model, the method's own result, and notes.
    """
    fit, data = METHODS.load(plan.method), plan.interactions(ratings)
    item_features, user_features = [
        features_of(plan.features.get(role), ids, plan.seed)
        for role, ids in (("item", data.items), ("user", data.users))
    ]
    setup = RecommenderInput(data, plan.seed, item_features, user_features)
    try:
        fitted = fit(setup, **plan.settings)
    except TypeError as error:
        if "unexpected keyword" not in str(error):
            raise
        raise InputError(
            f"The method {plan.method} does not take all of the settings {listed(plan.settings)}."
        ) from None
    titles = plan.catalogue and plan.catalogue.titles(data.items)
    model = FittedRecommender(
        fitted.name,
        data,
        fitted.ranker,
        fitted.rater,
        popularity(data),
        item_means(data, 0),
        novelty(data),
        titles,
        columns=plan.columns,
    )
    if setup.item_features is not None and plan.method == "auto" and not model.counts.all():
        by_features = content.fit(setup)
        model = replace(model, content=by_features.ranker, content_rater=by_features.rater)
    return model, fitted, setup.notes


def novelty(data: Interactions) -> np.ndarray:
    """Each item's novelty from 0 to 1: half for being little known, and half for being recent, if there are times."""
    counts = np.bincount(data.item, minlength=data.shape[1])
    obscure = 1 - np.log1p(counts) / np.log1p(counts.max())
    if data.time is None:
        return obscure.astype(np.float32)
    first = np.full(data.shape[1], np.nanmax(data.time))
    np.fmin.at(first, data.item, data.time)
    return ((obscure + (first - first.min()) / (np.ptp(first) or 1)) / 2).astype(np.float32)
