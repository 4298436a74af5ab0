"""Which rows are held out. A row's key fixes its part, so it stays on its side from run to run."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from ..frozen import Frozen
from ..tables.keys import distinct, find_key, hash_rows, is_among, number_repeats, unit_interval
from ..tables.names import match_names

TRAIN, VALIDATION, TEST = 0, 1, 2
FIFTHS = 5
TELLING = 0.95


@dataclass(frozen=True)
class Parts:
    """The rows that passed the gate. The index of `frame` is their position in the source."""

    frame: pd.DataFrame
    keys: np.ndarray
    part: np.ndarray
    # Rows with the same number here rise and fall together, so the bootstrap draws them together.
    units: np.ndarray | None = None
    # Why a row is not learned from, by position in the source.
    removed: dict[int, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    @cached_property
    def kept(self) -> np.ndarray:
        return ~self.frame.index.isin(list(self.removed))

    def mask(self, *parts: int) -> np.ndarray:
        """Test rows are never cleaned away."""
        return np.isin(self.part, parts) & (self.kept | (self.part == TEST))


@dataclass(frozen=True, eq=False)
class Acquaintance(Frozen):
    """The rows that a model learned from, by the values that it reads.

    Keys change when another column comes or goes, and row numbers start again in each file. These values stay.
    """

    columns: tuple[str, ...]
    hashes: np.ndarray
    # Of the test rows, if the model that went live was fitted again with them.
    refitted: np.ndarray

    def knows(self, frame: pd.DataFrame, as_live: bool = False) -> np.ndarray:
        hashes = hash_rows(frame[list(match_names(self.columns, frame.columns).values())])
        return is_among(hashes, np.append(self.hashes, self.refitted) if as_live else self.hashes)


def acquaintance_with(
    parts: Parts, rows: np.ndarray, columns: list[str], refitted: bool = False
) -> Acquaintance | None:
    """None where different rows often agree in those columns, and a match would say nothing."""
    hashes = hash_rows(parts.frame[columns])
    known = Acquaintance(tuple(columns), distinct(hashes[rows]), hashes[(parts.part == TEST) & refitted])
    return known if len(known.hashes) >= TELLING * len(distinct(parts.keys[rows])) else None


def row_keys(frame: pd.DataFrame, ignore: list[str]) -> np.ndarray:
    """A row's id, else its feature values, so that duplicates stay together."""
    features = frame.drop(columns=ignore)
    key = find_key(features)
    keys = hash_rows(features[[key]] if key else features)
    # A few kinds of row, each repeated, are a sample and not duplicates. Held out whole, they could not be learned.
    sample = keys[:20_000]
    return number_repeats(keys) if len(pd.unique(sample)) < 0.2 * len(sample) else keys


def fifth_of(keys: np.ndarray, seed: int, fold: int = 0) -> np.ndarray:
    """0 to 4 for each key. Each `fold` gives another fifth the number 0."""
    return ((unit_interval(keys, seed) * FIFTHS).astype(int) - fold) % FIFTHS


def fold_of_groups(groups: np.ndarray, seed: int) -> np.ndarray:
    """Each row's fold, from 0. A few groups may leave some fifths empty, and those are skipped."""
    fifths, folds = np.unique(fifth_of(groups, seed), return_inverse=True)
    return folds if len(fifths) > 2 else np.unique(groups, return_inverse=True)[1] % FIFTHS


def stretch_of(times: np.ndarray, count: int) -> np.ndarray:
    """Cut rows into `count` stretches of time with equal numbers of rows."""
    return np.argsort(np.argsort(times, kind="stable")) * count // max(1, len(times))
