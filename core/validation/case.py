"""Everything that the checks of one batch share."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ..errors import listed, private, quoted
from ..ledger.rows import slice_rows
from ..numeric.sampling import sample_rows
from .batch import Batch, Reader
from .calendars import When, has_holiday, time_column
from .contract import Contract, History, Limits
from .periods import WHOLE
from .profile import Profile, profile_batch


@dataclass(frozen=True)
class Case:
    """The rows at `positions`. `batch` holds those at `sampled`, which are all of them unless they exceed a slice."""

    positions: np.ndarray
    sampled: np.ndarray
    batch: Batch
    contract: Contract
    # False for the new rows of a growing source.
    whole: bool = True

    @classmethod
    def of(cls, positions: np.ndarray, reader: Reader, whole: bool = True) -> Case:
        sampled = positions[sample_rows(len(positions), slice_rows(len(reader.rows.kinds)))]
        return cls(positions, sampled, reader.batch(sampled, infer=True), reader.contract, whole)

    @property
    def history(self) -> History:
        return self.contract.history

    @property
    def limits(self) -> Limits:
        return self.contract.terms.limits

    @property
    def frame(self) -> pd.DataFrame:
        return self.batch.frame

    @cached_property
    def profile(self) -> Profile:
        return self._profile(self.frame, len(self.positions))

    @cached_property
    def when(self) -> When | None:
        return When.of(time_column(self.frame))

    @cached_property
    def is_holiday(self) -> bool:
        return has_holiday(self.when, self.contract.terms.holidays)

    @property
    def usual_then(self) -> float:
        """The fewest rows that batches of this weekday, or of this hour, usually have; else infinite."""
        when, usual = self.when, np.inf
        if when and any(each.when and when.last < each.when.first for each in self.history.periods[-1:]):
            return usual  # it goes back over the past, so it may be an export that was cut short
        for is_alike in (when.has_weekday_of, when.has_hour_of) if when else ():
            roots = [
                each.at("rows", [WHOLE], [""])[0, 0, 0]
                for each in self.history.periods
                if each.when and is_alike(each.when)
            ]
            usual = min(usual, np.median(known) ** 2) if (known := [root for root in roots if root > 0]) else usual
        return 0 if self.is_holiday else float(usual)

    def listed_new(self, names: list[str]) -> str:
        """If most of the known columns are gone, these may be the cells of a row that stands where the header did."""
        known = self.contract.terms.columns
        return listed(names, spell=quoted if len(known.keys() & set(self.frame)) > len(known) / 2 else private)

    def profile_without(self, bad: np.ndarray) -> Profile | None:
        """`bad` is a mask of the source's rows."""
        if not (count := int(bad[self.positions].sum())):
            return self.profile
        frame = self.frame[~bad[self.sampled]]
        return self._profile(frame, len(self.positions) - count) if len(frame) else None

    def _profile(self, frame: pd.DataFrame, rows: int) -> Profile:
        return profile_batch(frame, self.whole).model_copy(update={"rows": rows})
