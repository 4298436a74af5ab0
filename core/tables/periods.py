"""The order in time of a column's values, which may be dates, numbers or names of periods."""

import re

import numpy as np
import pandas as pd

from ..errors import InputError, listed, quoted
from .dates import MONTHS
from .values import kind_of, to_labels, to_measure

PART = re.compile(rf"\d+|(?<![a-z])(?:{'|'.join(MONTHS)})[a-z]*")


def to_order(column: pd.Series) -> np.ndarray:
    """Numbers that sort as the column does in time. A gap comes first."""
    if (kind := kind_of(column)) != "text":
        return np.nan_to_num(to_measure(column, kind)[0], nan=-np.inf)
    codes, labels = to_labels(column)
    texts = pd.Series(labels, dtype="str")
    readings = (to_measure(texts, kind) for kind in ("number", "date"))
    if (places := next((values for values, unreadable in readings if not unreadable.any()), None)) is None:
        spelt = [label.casefold() for label in labels]
        if len({PART.sub("#", label) for label in spelt}) > 1:
            raise InputError(
                f"Column {quoted(column.name)} has no order in time: it holds {listed(labels, 4)}. "
                "A time must be a date, a number, or a period such as Jan 2024, Q1 2024 or Week 7."
            )
        places = np.unique([_period(label) for label in spelt], axis=0, return_inverse=True)[1].ravel()
    return np.nan_to_num(np.append(places, np.nan), nan=-np.inf)[codes]


def _period(label: str) -> list[float]:
    """Its numbers, the largest unit first: a year of four digits, else any number that comes with a month."""
    parts = PART.findall(label)
    is_year = [
        part.isdecimal() and (len(part) == 4 or (len(parts) == 2 and not "".join(parts).isdecimal())) for part in parts
    ]
    ordered = [part for _, part in sorted(zip(is_year, parts), key=lambda pair: not pair[0])]
    return [float(part) if part.isdecimal() else MONTHS.index(part[:3]) for part in ordered]
