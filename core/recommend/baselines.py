"""The simple rules that a recommender must match."""

from dataclasses import replace

import pandas as pd

from . import bias
from .method import RecommenderInput
from .mixture import BuyAgain
from .model import FittedRecommender
from .training import TrainingOptions, train


def fit_baselines(events: pd.DataFrame, plan: TrainingOptions) -> dict[str, FittedRecommender]:
    """By name: popularity, which is that of the last period if `plan` has one, and buy again where people do."""
    method, name = ("trending", "recent popularity") if plan.period else ("popular", "popularity")
    model = train(events, replace(plan, method=method, settings={}, features={}, half_life_days=None))[0]
    model = replace(model, rater=bias.fit(RecommenderInput(model.data)).rater)
    return {name: model} | (
        {"buy again": replace(model, ranker=BuyAgain(model.popularity, 1e-3))} if model.data.repeats else {}
    )
