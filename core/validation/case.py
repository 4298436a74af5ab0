"""Everything that the checks of one batch share."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ..errors import listed, private, quoted
from ..ledger.rows import slice_rows
from ..numeric.sampling import sample_rows
from .batch import Batch, Reader
from .contract import Contract, History, Limits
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
