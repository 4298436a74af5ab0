"""Ratings and times that cannot be right, and purchases that were returned."""

import numpy as np
import pandas as pd

from ..errors import figure, private
from ..numeric.sampling import sample_rows
from ..tables.encoding import DAY
from ..tables.keys import hash_rows
from ..tables.names import fold
from ..tables.roles import ColumnRoles
from ..tables.values import to_numbers
from .columns import QUANTITIES
from .interactions import seconds_of

STAR_TOPS, USUAL_TOPS = (5, 10), (5, 10, 100)
RARE = 0.01
YEAR = 31_557_600


def likely_scale(ratings: pd.Series) -> tuple[float, float]:
    """Infer the lowest and highest valid rating.

    The scale has the levels that adjoin the middle 90% of the ratings, less rare ones above 5, 10 or 100, or below
    zero.
    """
    values = to_numbers(ratings)[0]
    levels = np.sort(pd.unique(values[~np.isnan(values)]))
    sample = values[sample_rows(len(values), 200_000)]
    sample = sample[~np.isnan(sample)]
    low, high = np.quantile(sample, [0.05, 0.95], method="nearest")
    if low < high:
        step = np.median(np.diff(levels[(levels >= low) & (levels <= high)]))
        runs = np.split(levels, np.flatnonzero(np.diff(levels) > max(2 * step, (high - low) / 2)) + 1)
        near = np.concatenate([run for run in runs if run[-1] >= low and run[0] <= high])
        # Many people give the top or one star, and nothing between.
        bottom = min(near[0], 1) if high in STAR_TOPS else near[0]
        levels = levels[(levels >= bottom) & (levels <= near[-1])]
    if high in USUAL_TOPS and levels[0] < high and np.mean((sample > high) & (sample <= levels[-1])) < RARE:
        levels = levels[levels <= high]
    if low > 0 and np.mean((sample < 0) & (sample >= levels[0])) < RARE:
        levels = levels[levels >= 0]
    return float(levels[0]), float(levels[-1])


def impossible_ratings(ratings: pd.Series, scale: tuple[float, float] | None) -> dict[int, str]:
    """The reason for each rating outside the scale, by index label.

    With no scale the numbers are counts, which cannot be negative.
    """
    values = to_numbers(ratings)[0]
    low, high = scale or (0, np.inf)
    rule = f"outside the scale of {figure(low)} to {figure(high)}" if scale else "a negative count"
    rows = np.flatnonzero((values < low) | (values > high)).tolist()
    return {int(ratings.index[row]): f"{ratings.name} {private(figure(values[row]))} is {rule}" for row in rows}


def returns(frame: pd.DataFrame, roles: ColumnRoles) -> dict[int, str]:
    """The reason for each return, by index label.

    Those are rows with a negative quantity, and the purchases of a user who kept none of the item.
    """
    name = next((name for name in frame.columns if fold(name) in QUANTITIES), None)
    if name is None or not (back := (amounts := to_numbers(frame[name])[0]) < 0).any():
        return {}
    pairs = pd.factorize(hash_rows(frame[[roles.columns["user"], roles.columns["item"]]]))[0]
    undone = (np.bincount(pairs, back) > 0) & (np.bincount(pairs, np.nan_to_num(amounts, nan=1)) <= 0)
    reasons = dict.fromkeys(frame.index[undone[pairs]].tolist(), "the user returned this item")
    return reasons | {
        int(frame.index[row]): f"{name} {private(figure(amounts[row]))} is a return"
        for row in np.flatnonzero(back).tolist()
    }


def implausible_times(times: pd.Series, now: float) -> dict[int, str]:
    """The reason for each implausible time, by index label.

    Such a time is in the future, or decades before the rest, as a zero date is. Only dates and Unix times are checked.
    """
    seconds = seconds_of(times)
    sample = seconds[sample_rows(len(seconds), 200_000)]
    if np.isnan(sample).all() or (middle := np.nanmedian(sample)) < 10 * YEAR:
        return {}
    early = seconds < max(DAY, np.nanquantile(sample, 0.05) - 30 * YEAR)
    late = (seconds > now + 2 * DAY) & (middle <= now)
    return {
        int(
            times.index[row]
        ): f"{times.name} {private(times.iloc[row])} is {'in the future' if late[row] else 'far too early'}"
        for row in np.flatnonzero(early | late).tolist()
    }
