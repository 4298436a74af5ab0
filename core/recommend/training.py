"""Fit a recommender on a table of ratings or events."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError, listed
from ..tables.values import to_numbers
from . import METHODS
from .interactions import Interactions, to_interactions
from .method import Fit, Setup
from .model import FrozenRecommender
from .popular import item_means, popularity
from .roles import is_explicit


@dataclass(frozen=True)
class Plan:
    method: str = "auto"
    # The lowest and highest rating, or None for events.
    scale: tuple[float, float] | None = None
    repeats: bool | None = None
    half_life_days: float | None = None
    seed: int = 0
    settings: dict[str, Any] = field(default_factory=dict)


def find_scale(ratings: pd.Series | None, feedback: str = "auto") -> tuple[float, float] | None:
    if ratings is None or feedback == "implicit" or (feedback == "auto" and not is_explicit(ratings)):
        return None
    values = to_numbers(ratings)[0]
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    return (low, high) if high > low else None


def train(ratings: pd.DataFrame, plan: Plan) -> tuple[FrozenRecommender, Fit, list[str]]:
    """`ratings` has the columns user, item, and optionally rating and time."""
    fit = METHODS.load(plan.method)
    data = to_interactions(ratings, plan.scale, repeats=plan.repeats, half_life_days=plan.half_life_days)
    setup = Setup(data, plan.seed)
    try:
        fitted = fit(setup, **plan.settings)
    except TypeError as error:
        if "unexpected keyword" not in str(error):
            raise
        raise InputError(
            f"The method {plan.method} does not take all of the settings {listed(plan.settings)}."
        ) from None
    model = FrozenRecommender(
        fitted.name, data, fitted.ranker, fitted.rater, popularity(data), item_means(data, 0), novelty(data)
    )
    return model, fitted, setup.notes


def novelty(data: Interactions) -> np.ndarray:
    """Half for being little known, and half for having first appeared lately, where there are times."""
    counts = np.bincount(data.item, minlength=data.shape[1])
    obscure = 1 - np.log1p(counts) / np.log1p(counts.max())
    if data.time is None:
        return obscure.astype(np.float32)
    first = np.full(data.shape[1], np.nanmax(data.time))
    np.fmin.at(first, data.item, data.time)
    return ((obscure + (first - first.min()) / (np.ptp(first) or 1)) / 2).astype(np.float32)
