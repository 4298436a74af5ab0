"""What single cells look like, which is all that finding a table needs to know of them."""

import re
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from ..dates import CLOCK, LAYOUTS
from ..missing import MISSING_WORDS
from ..numbers import CURRENCY, SPELLING

EMPTY, MISSING, TEXT, NUMBER, DATE = range(5)
LONGEST_VALUE = 50
_SHAPE = str.maketrans("023456789\xa0\u202f−–", "111111111  --")
_ADORNMENT = re.compile(rf"\s*{CURRENCY}\s*|^\((?=.*\)$)|(?<=\d)\)$|(?<=\d)-$|\s+(?=%$)")
_NUMBER = re.compile("|".join(spelling.removeprefix("(?i)") for spelling in SPELLING.values()) + "|^[+-]?inf$")
_DATE = re.compile("|".join(re.sub(r"\?P<\w+>", "?:", layout + CLOCK) for layout in LAYOUTS))


def cell_kind(text: str) -> int:
    return _kind_of_shape(text.translate(_SHAPE)) if len(text) <= LONGEST_VALUE else TEXT


@lru_cache(10_000)
def _kind_of_shape(shape: str) -> int:
    """Which digits a cell has makes no difference, so a column has few shapes."""
    if not (shape := shape.strip().lower()):
        return EMPTY
    if shape in MISSING_WORDS:
        return MISSING
    return NUMBER if _NUMBER.match(_ADORNMENT.sub("", shape)) else DATE if _DATE.match(shape) else TEXT


def cell_kinds(records: Sequence[Sequence[str]], width: int = 1) -> np.ndarray:
    kinds = np.zeros((len(records), max(width, *map(len, records), 0)), np.int8)
    for row, record in zip(kinds, records):
        row[: len(record)] = list(map(cell_kind, record))
    return kinds


def column_kinds(kinds: np.ndarray) -> np.ndarray:
    """What each column mostly holds. Later records count for more, as they are likelier to be data."""
    weights = np.arange(1, len(kinds) + 1) ** 2
    votes = np.stack([weights @ (kinds == kind) for kind in (NUMBER, DATE, TEXT)])
    return np.where(votes.any(axis=0), np.array([NUMBER, DATE, TEXT])[votes.argmax(axis=0)], EMPTY)


def usual_size(sizes: Sequence[int] | np.ndarray) -> int:
    """The number of cells in a row of the table: that of many records, and of wide ones rather than narrow."""
    size, count = np.unique(sizes, return_counts=True)
    weight = size * (size - 1.0)
    return int(size[np.lexsort((size, count * weight, np.maximum(count - 2, 0) * weight))[-1]]) if len(size) else 0
