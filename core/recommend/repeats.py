"""Which items people really choose again. Any other is never offered to a user who has it."""

import numpy as np
from scipy.special import betainc

from .interactions import REPEAT_SHARE, count_distinct

# How sure it must be that an item's share of repeats is above REPEAT_SHARE.
CONFIDENCE = 0.8
# The fewest and the most purchases of its own that an item's category may count for.
PRIOR_PURCHASES = 1.0, 200.0


def repeatable_items(user: np.ndarray, item: np.ndarray, occasion: np.ndarray, categories: np.ndarray) -> np.ndarray:
    """A mask over the catalogue, from each purchase's user, item and occasion, and each item's category code.

    Purchases on one occasion are one. An item's share of repeats is drawn toward its category's, by as much as the
    items of a category are alike (a beta-binomial model, fitted by moments).
    """
    size = len(categories)
    purchases, buyers = (count_distinct(key, item, size) for key in (occasion, user))
    again = purchases - buyers
    if not again.any():
        return np.zeros(size, bool)
    overall = again.sum() / purchases.sum()
    usual = ((np.bincount(categories, again) + overall) / (np.bincount(categories, purchases) + 1))[categories]
    # Each item counts once, or the best sellers would speak for all.
    several = purchases > 1
    count, share = purchases[several], usual[several]
    excess = ((again[several] - count * share) ** 2 - count * share * (1 - share)) / (count * (count - 1))
    correlation = np.average(excess, weights=np.minimum(count, 20)) / np.mean(share * (1 - share))
    prior = np.clip(1 / max(correlation, 1e-9) - 1, *PRIOR_PURCHASES)
    return betainc(again + prior * usual, buyers + prior * (1 - usual), REPEAT_SHARE) < 1 - CONFIDENCE
