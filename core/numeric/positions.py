"""Sets of rows as sorted positions. A set that does not change is not copied, as it may have all of a large table."""

import numpy as np


def rows_in(mask: np.ndarray) -> np.ndarray:
    """In half the room that `np.flatnonzero` takes."""
    return np.flatnonzero(mask).astype(np.int32 if len(mask) < 2**31 else np.int64, copy=False)


def without(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    if rows is others or not len(rows):
        return rows[:0]
    places = np.searchsorted(rows, others.astype(rows.dtype, copy=False)).clip(max=len(rows) - 1)
    return np.delete(rows, shared) if len(shared := places[rows[places] == others]) else rows


def together(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    many, few = sorted((rows, others), key=len, reverse=True)
    return np.insert(many, np.searchsorted(many, few), few) if len(few := without(few, many)) else many


def values_at(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return values if len(rows) == len(values) else values[rows]
