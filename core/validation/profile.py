"""What the gate remembers of a batch."""

import numpy as np
import pandas as pd
from pydantic import BaseModel

from ..tables.values import to_labels, to_seconds

LEVELS = (np.arange(50) + 0.5) / 50
MAX_CATEGORIES = 50
SAMPLE_VALUES = 50_000
STRETCHES = 12
RANKED_ROWS, RANKED_COLUMNS = 100, 200


class ColumnProfile(BaseModel):
    count: int
    # The share of missing values.
    gaps: float
    # The share of the commonest value, and of values that equal the one before.
    mode_share: float = 0.0
    repeat_share: float = 0.0
    shares: dict[str, float] = {}
    low: float | None = None
    high: float | None = None
    quantiles: list[float] = []
    rising: bool = False
    # Of the nonzero magnitudes: their number, their upper quartile, its extremes over stretches of rows,
    # their quantiles, and the power of ten of their last digit.
    nonzero: int = 0
    size: float | None = None
    size_span: tuple[float, float] | None = None
    magnitudes: list[float] = []
    grain: int | None = None
    # For some rows, the rank of this column's value among the row's numbers, from 1; 0 if it is missing.
    ranks: list[int] = []


class Profile(BaseModel):
    # Its number in the ledger.
    batch: int = 0
    rows: int
    duplicates: float
    # False for the new rows of a growing source.
    whole: bool
    sets_volume: bool = True
    # Of the whole source: its rows, and the distinct values of each column of users or items.
    source_rows: int = 0
    distinct: dict[str, int] = {}
    columns: dict[str, ColumnProfile]


def profile_batch(frame: pd.DataFrame, whole: bool = True, duplicates: float = 0.0) -> Profile:
    columns = {str(name): _profile_column(column) for name, column in frame.items()}
    numbers = [name for name, column in frame.items() if column.dtype.kind in "iuf"]
    if 2 <= len(numbers) <= RANKED_COLUMNS:
        rows = np.linspace(0, len(frame) - 1, min(len(frame), RANKED_ROWS)).astype(int)
        ranks = frame.iloc[rows][numbers].astype("float64").rank(axis=1, method="min").fillna(0).to_numpy(int)
        for name, own in zip(numbers, ranks.T):
            columns[str(name)].ranks = own.tolist()
    return Profile(rows=len(frame), duplicates=duplicates, whole=whole, columns=columns)


def _profile_column(column: pd.Series) -> ColumnProfile:
    present = column.dropna() if column.hasnans else column
    profile = ColumnProfile(count=len(present), gaps=1 - len(present) / max(1, len(column)))
    if not len(present):
        return profile
    if column.dtype.kind in "iufM":
        values = to_seconds(present.to_numpy()) if column.dtype.kind == "M" else present.to_numpy("float64")
        _describe_numbers(profile, values)
    else:
        values, labels = to_labels(present)
        shares = np.bincount(values) / len(values)
        profile.mode_share = float(shares.max())
        if len(labels) <= min(MAX_CATEGORIES, max(24, len(values) // 4)):
            profile.shares = dict(sorted(zip(labels, shares.tolist())))
    profile.repeat_share = float(np.mean(values[1:] == values[:-1])) if len(values) > 1 else 1.0
    return profile


def _describe_numbers(profile: ColumnProfile, values: np.ndarray) -> None:
    profile.low, profile.high = float(values.min()), float(values.max())
    profile.rising = (
        len(values) >= 5
        and (profile.low, profile.high) != (0, 1)
        and profile.high > profile.low
        and bool(np.mean(values[1:] >= values[:-1]) > 0.99)
    )
    # An irregular stride, so that a daily or weekly rhythm does not bias the sample.
    sample = values if len(values) <= SAMPLE_VALUES else values[_spread(len(values))]
    distinct, counts = np.unique(sample, return_counts=True)
    profile.mode_share = float(counts.max() / len(sample))
    profile.quantiles = _quantiles(np.repeat(distinct, counts))
    if len(distinct) <= 10 and (distinct == np.rint(distinct)).all():
        profile.shares = {f"{value:.0f}": float(count / len(sample)) for value, count in zip(distinct, counts)}
    magnitudes = np.abs(sample[sample != 0])
    if not len(magnitudes):
        return
    profile.nonzero = len(magnitudes)
    profile.size = float(np.quantile(magnitudes, 0.75))
    profile.magnitudes = _quantiles(np.sort(magnitudes))
    profile.grain = _grain(distinct[distinct != 0][:: max(1, len(distinct) // 200)])
    if len(magnitudes) >= 5 * STRETCHES:
        sizes = np.quantile(magnitudes[len(magnitudes) % STRETCHES :].reshape(STRETCHES, -1), 0.75, axis=1)
        profile.size_span = (float(sizes.min()), float(sizes.max()))


def _spread(count: int) -> np.ndarray:
    return np.sort(np.random.default_rng(0).integers(0, count, SAMPLE_VALUES))


def _quantiles(ordered: np.ndarray) -> list[float]:
    return ordered[(LEVELS * len(ordered)).astype(int)].tolist()


def _grain(distinct: np.ndarray) -> int | None:
    """2 if the values are whole hundreds, -1 if they have one decimal; None if they are too few or too fine."""
    if len(distinct) < 4:
        return None
    top = int(np.log10(np.abs(distinct).max()) // 1)
    for power in range(min(top, 290), max(top - 7, -290), -1):
        steps = distinct / 10.0**power
        if (np.abs(steps - np.rint(steps)) <= 1e-9 * np.abs(steps)).all():
            return power
    return None
