"""What is popular lately, and how each item's popularity has moved."""

from dataclasses import dataclass

import numpy as np

from ..splitting import last_period
from ..stored.form import Stored
from .bias import fit as fit_bias
from .interactions import count_distinct
from .method import RecommenderFit, RecommenderInput
from .popular import non_personalised
from .sequences import Sequences

# In periods. Which of them matter is left to the blend.
HALF_LIVES = (0.25, 1.0, 4.0, 16.0)
ERAS = 48


@dataclass(frozen=True, eq=False)
class Trends(Stored):
    """Each item's popularity over time, as a multiple of the average item's. Ages are logarithms."""

    present: float
    period: float
    # Of target events for each of HALF_LIVES, and last of all events for the shortest.
    recent: np.ndarray
    # In stretches of time with equally many events, and the times between them.
    by_era: np.ndarray
    era_starts: np.ndarray
    first_age: np.ndarray
    mean_age: np.ndarray
    counts: np.ndarray

    def age(self, times: np.ndarray) -> np.ndarray:
        return _age(times, self.present, self.period)


def _age(times: np.ndarray, present: float, period: float) -> np.ndarray:
    """The logarithm of one plus the age, which is in days if the period is a week."""
    return np.log1p(7 * np.maximum(present - times, 0) / period).astype(np.float32)


def _relative(counts: np.ndarray) -> np.ndarray:
    return (counts / np.maximum(counts.mean(axis=-1, keepdims=True), 1e-30)).astype(np.float32)


def period_of(sequences: Sequences) -> float:
    period = last_period(sequences.time, np.where(sequences.is_target, sequences.user, -1))
    return period.length if period else float(np.ptp(sequences.time)) or 1.0


def fit_trends(sequences: Sequences, n_items: int, period: float) -> Trends:
    item, present = sequences.item, sequences.present
    periods_ago, age = np.maximum(present - sequences.time, 0) / period, _age(sequences.time, present, period)
    votes = [(sequences.is_target, life) for life in HALF_LIVES] + [(sequences.weight, HALF_LIVES[0])]
    recent = np.array([np.bincount(item, vote * 0.5 ** (periods_ago / life), n_items) for vote, life in votes])
    era_starts = np.quantile(sequences.time, np.arange(1, ERAS) / ERAS)
    era = np.searchsorted(era_starts, sequences.time)
    counts = np.bincount(era * n_items + item, sequences.weight, ERAS * n_items).reshape(ERAS, n_items)
    nearby = 0.5 ** np.abs(np.arange(ERAS)[:, None] - np.arange(ERAS))
    first_age = np.zeros(n_items, np.float32)
    np.maximum.at(first_age, item, age)
    totals = np.bincount(item, minlength=n_items).astype(np.float32)
    mean_age = np.bincount(item, age, n_items) / np.maximum(totals, 1)
    by_era = _relative(nearby @ counts).clip(max=60_000).astype(np.float16)
    return Trends(
        present, period, _relative(recent), by_era, era_starts, first_age, mean_age.astype(np.float32), totals
    )


def recent_popularity(sequences: Sequences, n_items: int, period: float | None = None) -> np.ndarray:
    """The share of users who chose each item in the last period. Earlier choices only settle ties."""
    is_recent = sequences.is_target & (sequences.time > sequences.present - (period or period_of(sequences)))
    users = count_distinct(sequences.user[is_recent], sequences.item[is_recent], n_items)
    ever = np.bincount(sequences.item, sequences.is_target + 1e-3, n_items)
    return ((users + ever / (ever.max() + 1)) / len(sequences)).astype(np.float32)


def fit(setup: RecommenderInput) -> RecommenderFit:
    data = setup.data
    ranker = non_personalised(data, recent_popularity(setup.in_order("trending"), data.shape[1], setup.period))
    return RecommenderFit("trending", ranker, fit_bias(setup).rater if data.scale else ranker)
