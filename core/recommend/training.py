"""Fit a recommender on a table of ratings or events."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError, listed
from ..tables.keys import hash_rows
from ..tables.values import to_numbers
from . import METHODS, content
from .columns import is_explicit
from .event_types import EventTypes, find_event_types
from .interactions import Interactions, decay, to_interactions
from .method import RecommenderFit, RecommenderInput
from .model import FittedRecommender
from .popular import item_means, popularity
from .repeats import repeatable_items
from .sequences import Sequences, to_sequences
from .side_tables import SideTable, features_of
from .trending import period_of, recent_popularity


@dataclass(frozen=True)
class TrainingOptions:
    """The method to fit, and how to read the interactions and side tables."""

    method: str = "auto"
    # The lowest and highest rating, or None for events.
    scale: tuple[float, float] | None = None
    half_life_days: float | None = None
    seed: int = 0
    settings: dict[str, Any] = field(default_factory=dict)
    # The table of items, and by role the columns of the side tables to learn from.
    catalogue: SideTable | None = None
    features: dict[str, SideTable] = field(default_factory=dict)
    # By role, the name that the user's table gave the column.
    columns: dict[str, str] = field(default_factory=dict)
    target_event: str | None = None
    event_weights: dict[str, float] = field(default_factory=dict)
    # Each item's category, by its id.
    categories: pd.Series | None = None
    # The seconds that lists are made for, if they are not to be found from the times.
    period: float | None = None
    # The types of event in the whole log, if only a part of it is fitted.
    event_names: tuple[str, ...] = ()

    def event_types(self, ratings: pd.DataFrame) -> EventTypes | None:
        if "event" in ratings:
            return find_event_types(ratings, self.target_event, self.event_weights, self.event_names)
        if self.target_event or self.event_weights:
            raise InputError("target_event and event_weights need a column of events. Name it with --event.")
        return None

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
        return to_interactions(ratings, self.scale, more_items=more, half_life_days=self.half_life_days)


def find_scale(ratings: pd.Series | None, feedback: str = "auto") -> tuple[float, float] | None:
    """The lowest and highest rating, or None if the feedback is implicit."""
    if ratings is None or feedback == "implicit" or (feedback == "auto" and not is_explicit(ratings)):
        return None
    values = to_numbers(ratings)[0]
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    return (low, high) if high > low else None


def train(ratings: pd.DataFrame, plan: TrainingOptions) -> tuple[FittedRecommender, RecommenderFit, list[str]]:
    """Fit a recommender to the columns user, item, and optionally rating, time, event and session.

    Returns the model, the method's own result, and notes.
    """
    fit, types = METHODS.load(plan.method), plan.event_types(ratings)
    data, sequences = _prepared(types.weigh(ratings) if types else ratings, plan)
    item_features, user_features = [
        features_of(plan.features.get(role), ids, plan.seed)
        for role, ids in (("item", data.items), ("user", data.users))
    ]
    setup = RecommenderInput(data, plan.seed, item_features, user_features, [], sequences, plan.period)
    try:
        fitted = fit(setup, **plan.settings)
    except TypeError as error:
        if "unexpected keyword" not in str(error):
            raise
        raise InputError(
            f"The method {plan.method} does not take all of the settings {listed(plan.settings)}."
        ) from None
    titles = plan.catalogue and plan.catalogue.titles(data.items)
    popular, period = popularity(data), None
    if sequences is not None and fitted.name not in ("popular", "bias"):
        popular = recent_popularity(sequences, data.shape[1], period := plan.period or period_of(sequences))
    model = FittedRecommender(
        fitted.name,
        data,
        fitted.ranker,
        fitted.rater,
        popular,
        item_means(data, 0),
        novelty(data),
        titles,
        columns=plan.columns,
        event_types=types,
        sequences=sequences if fitted.ranker.follows_order else None,
        period=period,
        choices=fitted.choices,
        side_columns={role: tuple(table.columns.columns) for role, table in plan.features.items()},
    )
    if setup.item_features is not None and plan.method == "auto" and not model.counts.all():
        by_features = content.fit(setup)
        model = replace(model, content=by_features.ranker, content_rater=by_features.rater)
    return model, fitted, setup.notes


def fit_again(model: FittedRecommender, events: pd.DataFrame, plan: TrainingOptions) -> FittedRecommender:
    """Fit what a model chose to other events."""
    return train(events, replace(plan, settings=plan.settings | model.choices))[0]


def _prepared(events: pd.DataFrame, plan: TrainingOptions) -> tuple[Interactions, Sequences | None]:
    """The events as interactions, which know what is chosen again, and in order if they have times."""
    data, sequences = plan.interactions(events), None
    if data.time is not None and (plan.period or np.nanmin(data.time) < np.nanmax(data.time)):
        usable = events[events["rating"].notna()] if data.scale else events
        sequences = to_sequences(usable, data, data.users.find(usable["user"]), data.shape[0])
        if plan.half_life_days:
            sequences = replace(sequences, weight=sequences.weight * decay(sequences.time, plan.half_life_days))
    if data.scale or len(data.item) == len(events):
        return data, sequences
    if sequences is None:
        user, item = data.users.find(events["user"]), data.items.find(events["item"])
        occasion = (
            pd.factorize(hash_rows(events[["user", "session"]]))[0] if "session" in events else np.arange(len(user))
        )
        chosen = (user >= 0) & (item >= 0) & (events["is_target"].to_numpy() if "is_target" in events else True)
    else:
        user, item, occasion, chosen = sequences.user, sequences.item, sequences.session, sequences.is_target
    categories = np.zeros(data.shape[1] + 1, int)
    if plan.categories is not None:
        categories[data.items.find(plan.categories.index.to_series())] = pd.factorize(plan.categories)[0] + 1
    repeatable = repeatable_items(user[chosen], item[chosen], occasion[chosen], categories[:-1])
    return replace(data, repeats=bool(repeatable.any()), repeatable=repeatable), sequences


def novelty(data: Interactions) -> np.ndarray:
    """Each item's novelty from 0 to 1: half for being little known, and half for being recent, if there are times."""
    counts = np.bincount(data.item, minlength=data.shape[1])
    obscure = 1 - np.log1p(counts) / np.log1p(counts.max())
    if data.time is None:
        return obscure.astype(np.float32)
    first = np.full(data.shape[1], np.nanmax(data.time))
    np.fmin.at(first, data.item, data.time)
    return ((obscure + (first - first.min()) / (np.ptp(first) or 1)) / 2).astype(np.float32)
