"""Clip or impute the cells that make rows outliers."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..tables.values import to_numbers
from .detection import Outlier


def repairs(frame: pd.DataFrame, outliers: Sequence[Outlier], action: str) -> pd.DataFrame:
    """List the cells to change, in the columns row, column, old, new and reason.

    `impute` puts in the median, or what the context expects. `clip` moves a value to the nearest end of the range
    of the other rows; one that is already within it, and an outlier only in its context, is imputed.
    New values have no more decimals than the rest of their column.
    """
    numbers = {name: to_numbers(frame[name])[0] for name in {c.column for outlier in outliers for c in outlier.cells}}
    rows = [outlier.row for outlier in outliers]
    usual = {name: _range_and_decimals(np.delete(values, rows)) for name, values in numbers.items()}
    changes = []
    for outlier in outliers:
        for cell in outlier.cells:
            old, (low, high, decimals) = float(numbers[cell.column][outlier.row]), usual[cell.column]
            clips = action == "clip" and not cell.local and not low <= old <= high
            new = min(max(old, low), high) if clips else cell.typical
            new = new if decimals is None else round(new, decimals)
            if not np.isnan(old) and new != old:
                changes.append((int(frame.index[outlier.row]), cell.column, old, new, outlier.sentence))
    return pd.DataFrame(changes, columns=["row", "column", "old", "new", "reason"])


def _range_and_decimals(values: np.ndarray) -> tuple[float, float, int | None]:
    values = values[~np.isnan(values)]
    if not len(values):
        return -np.inf, np.inf, None
    decimals = next((count for count in range(7) if (values.round(count) == values).all()), None)
    return float(values.min()), float(values.max()), decimals
