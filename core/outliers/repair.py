"""Clip or impute the cells that make rows outliers."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from .survey import Outlier


def repairs(frame: pd.DataFrame, outliers: Sequence[Outlier], action: str) -> pd.DataFrame:
    """The columns row, column, old, new and reason, for each cell to change.

    `impute` puts in the median, or what the context expects. `clip` moves a value to the nearest end of the range
    of the other rows; one that is already within it, and odd only for its context, is imputed.
    """
    ordinary = frame.drop(index=frame.index[[outlier.row for outlier in outliers]])
    names = {cell.column for outlier in outliers for cell in outlier.cells}
    ranges = {
        name: (ordinary[name].min(), ordinary[name].max(), bool((ordinary[name].dropna() % 1 == 0).all()))
        for name in names
    }
    changes = []
    for outlier in outliers:
        for cell in outlier.cells:
            old, (low, high, whole) = frame[cell.column].iloc[outlier.row], ranges[cell.column]
            new = float(np.clip(old, low, high)) if action == "clip" and not low <= old <= high else cell.typical
            if not np.isnan(old) and (new := round(new) if whole else new) != old:
                changes.append((int(frame.index[outlier.row]), cell.column, old, new, outlier.sentence))
    return pd.DataFrame(changes, columns=["row", "column", "old", "new", "reason"])
