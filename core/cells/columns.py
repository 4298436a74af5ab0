"""A column as its distinct values, so that each is judged once however many rows have it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ..tables.names import sounds_like_id


@dataclass(frozen=True, eq=False)
class Column:
    """`codes` are positions in `values`, or -1 for a blank."""

    name: str
    codes: np.ndarray
    values: pd.Series
    is_text: bool

    @classmethod
    def of(cls, name: str, cells: pd.Series) -> Column | None:
        """None unless it holds text, or whole numbers that may name something, as a postcode does."""
        is_text = pd.api.types.infer_dtype(cells.cat.categories if cells.dtype == "category" else cells) == "string"
        if not (is_text or (cells.dtype.kind in "iuf" and sounds_like_id(name))):
            return None
        codes, distinct = pd.factorize(cells)
        values = pd.Series(np.asarray(distinct) if cells.dtype == "category" else distinct).astype("str")
        if not is_text:
            return cls(name, codes, values.str.removesuffix(".0"), is_text)
        is_blank = (values.str.strip() == "").to_numpy()
        if is_blank.any():
            codes = np.append(np.where(is_blank, -1, np.cumsum(~is_blank) - 1), -1)[codes]
        return cls(name, codes, values[~is_blank].reset_index(drop=True), is_text)

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.codes + 1, minlength=len(self.values) + 1)[1:]

    @cached_property
    def texts(self) -> list[str]:
        return self.values.tolist()

    @cached_property
    def filled(self) -> int:
        return int(self.counts.sum())

    @property
    def recurs(self) -> bool:
        """Whether its values are labels that rows share, and not ids or prose."""
        return len(self.values) <= self.filled / 2

    @cached_property
    def holds_times(self) -> bool:
        return self.values[:1000].str.contains(r"\d:\d\d").mean() > 0.5

    def share(self, marked: np.ndarray | pd.Series) -> float:
        """Of the filled rows, those whose value is marked."""
        return float(self.counts[np.asarray(marked, bool)].sum() / max(1, self.filled))


@dataclass(frozen=True)
class Suspect:
    """A value that is wrong wherever it stands. With no `suggestion`, nothing says what it should be."""

    code: int
    suggestion: str | None
    sure: bool
    reason: str
