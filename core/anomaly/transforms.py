"""Make a skewed feature more Gaussian: a logarithm, a root or Yeo-Johnson."""

from dataclasses import dataclass

import numpy as np
from scipy.special import boxcox, ndtri

from ..stored.form import Stored

POWERS = {"log": 0.0, "cube root": 1 / 3, "square root": 0.5}
YEO_JOHNSON_POWERS = (-0.5, 0.0, 0.5, 1.5, 2.0, 2.5)
# From the 5% to the 95% quantile of a normal, in standard deviations.
NORMAL_90_RANGE = 3.29


@dataclass(frozen=True, eq=False)
class Transform(Stored):
    """A power transform of `u = (x - origin) / unit`.

    Below `floor`, where no training value lay, it goes on as a straight line.
    """

    name: str
    power: float
    origin: float
    unit: float
    floor: float = 0.0

    def apply(self, values: np.ndarray) -> np.ndarray:
        scaled = (values - self.origin) / self.unit
        if self.name == "Yeo-Johnson":
            size = np.abs(scaled) + 1
            return np.where(scaled >= 0, boxcox(size, self.power), -boxcox(size, 2 - self.power))
        beneath = np.minimum(scaled - self.floor, 0) * self.floor ** (self.power - 1)
        return boxcox(np.maximum(scaled, self.floor), self.power) + beneath


def _misfit(ordered: np.ndarray) -> float:
    """1 - r² of the normal quantile plot."""
    return 1 - float(np.corrcoef(ordered, ndtri((np.arange(len(ordered)) + 0.5) / len(ordered)))[0, 1]) ** 2


def choose_transform(values: np.ndarray) -> Transform | None:
    """The transform that brings the feature nearest to a normal, if it is skewed and that helps clearly."""
    ordered = np.sort(values)
    if len(ordered) < 30 or np.count_nonzero(np.diff(ordered) > 1e-12 * ordered.std()) < 10:
        return None
    low, median, high = np.quantile(ordered, [0.05, 0.5, 0.95])
    if abs(high + low - 2 * median) <= max(0.1, 3 / np.sqrt(len(ordered))) * (high - low):
        return None
    candidates = [
        Transform("Yeo-Johnson", power, median, (high - low) / NORMAL_90_RANGE) for power in YEO_JOHNSON_POWERS
    ]
    if ordered[0] > -1e-9 * high:
        shift = 0.0 if ordered[0] > 1e-9 * high else float(np.quantile(ordered[ordered > 1e-9 * high], 0.1))
        candidates = [
            Transform(name, power, -shift, high, (ordered[0] + shift) / high) for name, power in POWERS.items()
        ] + candidates
    # The plainer transforms come first, and win a near tie.
    misfits = [
        _misfit(candidate.apply(ordered)) + 0.002 * (candidate.name == "Yeo-Johnson") for candidate in candidates
    ]
    return candidates[int(np.argmin(misfits))] if min(misfits) < 0.7 * _misfit(ordered) else None
