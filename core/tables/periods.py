"""The order in time of a column's values, which may be dates, numbers or names of periods."""

import re

import numpy as np
import pandas as pd

from ..errors import InputError, listed, private, quoted
from .dates import MONTHS
from .values import kind_of, to_labels, to_measure

PART = re.compile(rf"\d+|(?<![a-z])(?:{'|'.join(MONTHS)})[a-z]*")


def to_order(column: pd.Series) -> np.ndarray:
    """Numbers that sort as the column does in time. A missing value comes first."""
    if (kind := kind_of(column)) != "text":
        return np.nan_to_num(to_measure(column, kind)[0], nan=-np.inf)
    codes, labels = to_labels(column)
    texts = pd.Series(labels, dtype="str")
    readings = (to_measure(texts, kind) for kind in ("number", "date"))
    if (places := next((values for values, unreadable in readings if not unreadable.any()), None)) is None:
        if (periods := _periods([label.casefold() for label in labels])) is None:
            raise InputError(
                f"Column {quoted(column.name)} has no clear order in time: it holds {listed(labels, 4, private)}. "
                "A time must be a date, a number, or a period such as Jan 2024, Q1 2024 or Week 7."
            )
        places = np.unique(periods, axis=0, return_inverse=True)[1].ravel()
    return np.nan_to_num(np.append(places, np.nan), nan=-np.inf)[codes]


def _periods(labels: list[str]) -> np.ndarray | None:
    """The numbers of each label, the largest unit first; None if that cannot be told."""
    if len(forms := {PART.sub("#", label) for label in labels}) > 1:
        return None
    found = [PART.findall(label) for label in labels]
    numbers = np.array([[float(p) if p.isdecimal() else MONTHS.index(p[:3]) + 1 for p in parts] for parts in found])
    low, high = numbers.min(axis=0), numbers.max(axis=0)
    if (is_year := (low >= 1000) & (high < 3000)).any():
        return numbers[:, np.argsort(~is_year, kind="stable")]
    if (low < high).sum() < 2 or ":" in forms.pop():
        return numbers
    if numbers.shape[1] == 2 and high.min() <= 12:
        month, other = np.argsort(high)
        if low[other] <= 7 and 28 <= high[other] <= 31:  # its days
            return numbers[:, [month, other]]
        if low[other] > 12:  # its year, in two digits
            return numbers[:, [other, month]]
    return None
