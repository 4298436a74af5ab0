"""Recognise the rows that a stored model learned from, so that it is never tested on them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..splitting import TEST, Split
from ..stored.form import Stored
from ..tables.keys import distinct, hash_rows, is_among
from ..tables.names import match_names

# Values identify rows only if at least this share of the rows differ in them.
MIN_DISTINCT_SHARE = 0.95


@dataclass(frozen=True, eq=False)
class LearnedRows(Stored):
    """Hashes of a model's training rows, in the columns that it reads.

    Keys change when another column comes or goes, and row numbers start again in each file. These hashes do not.
    """

    columns: tuple[str, ...]
    hashes: np.ndarray
    # The hashes of the test rows, if the model that went live was fitted again with them.
    refitted: np.ndarray

    def can_read(self, frame: pd.DataFrame) -> bool:
        return len(match_names(self.columns, frame.columns)) == len(self.columns)

    def contains(self, frame: pd.DataFrame, with_refit: bool = False) -> np.ndarray:
        hashes = hash_rows(frame[list(match_names(self.columns, frame.columns).values())])
        return is_among(hashes, np.append(self.hashes, self.refitted) if with_refit else self.hashes)


def fingerprint_rows(parts: Split, rows: np.ndarray, columns: list[str], refitted: bool = False) -> LearnedRows | None:
    """Hash the rows in the mask `rows`. Returns None if different rows often agree in these columns."""
    hashes = hash_rows(parts.frame[columns])
    known = LearnedRows(tuple(columns), distinct(hashes[rows]), hashes[(parts.part == TEST) & refitted])
    return known if len(known.hashes) >= MIN_DISTINCT_SHARE * len(distinct(parts.keys[rows])) else None
