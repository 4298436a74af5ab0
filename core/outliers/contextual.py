"""Contextual and collective outliers: values that are unusual for their group or their time, and stuck sensors."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.ndimage import median_filter

from ..errors import figure
from .feature_space import FeatureSpace
from .fences import REACH, upper_fence

MIN_GROUP = 8
WINDOW = 7
MIN_RUN = 8
# The 75% quantile of a standard normal's absolute value.
NORMAL_ABSOLUTE_Q75 = 1.15


@dataclass(frozen=True)
class ContextOutlier:
    """A cell that is an outlier in its context. `expected` is standardised, and `strength` is above 1."""

    row: int
    column: int
    expected: float
    strength: float
    kind: str
    reason: str
    grouped: bool = False


def group_deviations(values: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each value's deviation from its group's median, in robust standard deviations, and that median.

    The deviation is NaN in a small group.
    """
    grouped = pd.Series(values).groupby(groups)
    median, size = grouped.transform("median").to_numpy(), grouped.transform("count").to_numpy()
    residuals = np.abs(values - median)
    own = pd.Series(residuals).groupby(groups).quantile(0.75).reindex(groups).to_numpy()
    pooled = np.nanquantile(residuals, 0.75) or np.nanmean(residuals) or 1.0
    # A small group's own spread is noisy, so it borrows from the others.
    spread = np.where(own > 0, (size * own + 5 * pooled) / (size + 5), pooled) / NORMAL_ABSOLUTE_Q75
    return np.where(size >= MIN_GROUP, (values - median) / spread, np.nan), median


def group_outliers(
    space: FeatureSpace, observed: np.ndarray, groups: np.ndarray, names: np.ndarray
) -> tuple[list[ContextOutlier], np.ndarray]:
    """The cells that are outliers within their group, and a mask of the rows whose group is large enough to test."""
    found, judged = [], np.zeros(len(observed), bool)
    for column in space.fences.varying.tolist():
        deviations, medians = group_deviations(observed[:, column], groups)
        known = ~np.isnan(deviations)
        judged |= known
        for sign in (1, -1) if known.any() else ():
            limit = max(REACH, _tail_limit(sign * deviations[known]))
            for row in np.flatnonzero(sign * deviations > limit).tolist():
                usual = figure(space.value(column, medians[row]))
                reason = (
                    f"{space.describe(column, observed[row])} is far {'above' if sign > 0 else 'below'} the median "
                    f"{usual} of {names[groups[row]]}"
                )
                found.append(
                    ContextOutlier(row, column, medians[row], sign * deviations[row] / limit, "local", reason, True)
                )
    return found, judged


def _tail_limit(deviations: np.ndarray) -> float:
    """The threshold for deviations. Residuals have long tails, so far out the fence is set on their logarithm."""
    return float(np.sinh(upper_fence(np.arcsinh(deviations / 2), 4.5)) * 2)


def time_outliers(
    space: FeatureSpace, observed: np.ndarray, order: np.ndarray, groups: np.ndarray, times: np.ndarray
) -> Iterator[ContextOutlier]:
    """The spikes and stuck runs in each numeric column. `order` sorts the rows by group, then time."""
    for column in space.fences.varying.tolist():
        rows = order[~np.isnan(observed[:, column][order])]
        if len(rows) < 50:
            continue
        values, breaks = observed[:, column][rows], np.diff(groups[rows]) != 0
        together = (times[rows][1:] == times[rows][:-1]) & ~breaks
        # Rows that share a time may be readings with a coarse clock, if they follow on from each other. Otherwise
        # they are records, such as the lines of an order, and their sequence means nothing.
        if together.mean() > 0.5 and not (
            _is_smooth(values, breaks) and np.diff(values)[together].astype(bool).mean() > 0.2
        ):
            continue
        if _is_smooth(values, breaks):
            yield from _spikes(space, observed, column, rows, values, breaks)
        yield from _stuck_runs(space, observed, column, rows, values, breaks)


def _is_smooth(values: np.ndarray, breaks: np.ndarray) -> bool:
    """Whether the series is autocorrelated: its steps are small beside its spread."""
    steps = np.abs(np.diff(values))[~breaks]
    return bool(len(steps) and np.quantile(steps, 0.8) <= np.quantile(np.abs(values - np.median(values)), 0.8) / 2**0.5)


def _spikes(
    space: FeatureSpace, observed: np.ndarray, column: int, rows: np.ndarray, values: np.ndarray, breaks: np.ndarray
) -> Iterator[ContextOutlier]:
    """The values that are far from the rolling median."""
    steps = np.abs(np.diff(values))[~breaks]
    expected = median_filter(values, WINDOW, mode="mirror")
    residuals = np.abs(values - expected)
    # A value is compared with the steps that the series takes, both overall and locally.
    overall = max(upper_fence(steps, 6.0), 4 * float(steps[steps > 0].min(initial=np.inf)))
    limit = np.maximum(overall, 6 * median_filter(np.append(np.abs(np.diff(values)), 0), 3 * WINDOW, mode="mirror"))
    near_break = np.convolve(np.append(breaks, False), np.ones(WINDOW), "same") > 0
    for position in np.flatnonzero((residuals > limit) & ~near_break).tolist():
        row, usual = int(rows[position]), figure(space.value(column, expected[position]))
        reason = f"{space.describe(column, observed[row])} is far from the median {usual} of the rows around it in time"
        yield ContextOutlier(row, column, expected[position], residuals[position] / limit[position], "local", reason)


def _stuck_runs(
    space: FeatureSpace, observed: np.ndarray, column: int, rows: np.ndarray, values: np.ndarray, breaks: np.ndarray
) -> Iterator[ContextOutlier]:
    """The runs of one value that are far longer than the series' other runs."""
    starts = np.flatnonzero(np.append(True, (np.diff(values) != 0) | breaks))
    lengths = np.diff(starts, append=len(values))
    ordinary = float(np.quantile(lengths, 0.98, method="lower"))
    repeats = max(0.05, 1 - 1 / np.minimum(lengths, ordinary + 1).mean())
    limit = max(MIN_RUN, 4 * ordinary, np.log(1e-4 / len(values)) / np.log(repeats))
    for start, length in zip(starts[lengths > limit], lengths[lengths > limit]) if len(starts) > 20 else ():
        value = values[start]
        others = lengths[(values[starts] == value) & (starts != start)]
        # A value that the series often rests at, such as zero at night, is no fault.
        if (others > length / 4).sum() >= 2 or others.sum() > 0.2 * (len(values) - length):
            continue
        reason = f"{space.describe(column, observed[rows[start]])} does not change for {length:,} rows"
        # The true values are taken to run straight from the last live reading to the next.
        stop = start + length
        after = values[stop] if stop < len(values) and not breaks[stop - 1] else value
        for row, expected in zip(rows[start + 1 : stop].tolist(), np.linspace(value, after, length + 1)[1:].tolist()):
            yield ContextOutlier(row, column, expected, length / limit, "collective", reason)
