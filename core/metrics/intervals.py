"""The interval in which a score is expected on the next period's rows."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri, stdtrit

from .measures import Measure

# It is to hold nine times in ten. The level is higher, as the world also moves in ways that no test shows.
LEVEL = 0.95
# The least standard deviation of a share's arcsine root for one case. A bootstrap of a perfect score has none.
LEAST_ANGLE = 0.35


def _angle(shares: np.ndarray | float) -> np.ndarray:
    return np.arcsin(np.sqrt(np.clip(shares, 0, 1)))


def next_interval(measure: Measure, next_size: float = 1.0) -> tuple[float, float]:
    """It has the noise of the test, and that of a next period which is `next_size` times as large."""
    widening = float(stdtrit(max(2, measure.n_units - 1), (1 + LEVEL) / 2) * np.sqrt(1 + 1 / min(next_size, 1)))
    if not measure.cases:
        reach = widening * measure.standard_error
        return max(0.0, measure.value - reach), measure.value + reach
    drawn = _angle(measure.resampled())
    error = max(np.nanstd(drawn) if np.isfinite(drawn).any() else 0, LEAST_ANGLE / np.sqrt(measure.cases))
    low, high = np.sin(np.clip(_angle(measure.value) + np.array([-widening, widening]) * error, 0, np.pi / 2)) ** 2
    half_a_case = min(0.5 / (measure.cases * min(next_size, 1)), 1 - LEVEL)
    return max(0.0, float(low) - half_a_case), min(1.0, float(high) + half_a_case)


def with_drift(interval: tuple[float, float], backtest: Sequence[Measure], least_drift: float) -> tuple[float, float]:
    """The interval of the last of a `backtest` of periods, widened by how far the score moves from one to the next.

    A few periods may be calm by chance, so it moves by at least the share `least_drift`.
    """
    value, errors = backtest[-1].value, np.array([each.standard_error for each in backtest])
    excess = np.diff([each.value for each in backtest]) ** 2 - errors[1:] ** 2 - errors[:-1] ** 2
    drift = ndtri((1 + LEVEL) / 2) * np.sqrt(max(excess.mean() if len(excess) else 0, (least_drift * value) ** 2))
    low, high = np.hypot(np.subtract(interval, value), drift)
    return max(0.0, float(value - low)), float(value + high)
