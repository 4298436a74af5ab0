"""Everything that the checks of one batch share."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ..tables.table import Table
from .batch import Batch
from .contract import Contract, History, Limits
from .growth import Growth
from .profile import Profile, profile_batch


@dataclass(frozen=True)
class Case:
    batch: Batch
    growth: Growth
    contract: Contract
    # What the batch was read from, if the caller has it.
    table: Table | None = None

    @property
    def history(self) -> History:
        return self.contract.history

    @property
    def limits(self) -> Limits:
        return self.contract.terms.limits

    @cached_property
    def judged(self) -> np.ndarray:
        """The rows that are the batch. Rows edited in place are no fair sample, so there it is the whole source."""
        return ~self.growth.held if self.growth.edited else self.growth.new

    @cached_property
    def frame(self) -> pd.DataFrame:
        return self.rows(self.judged)

    @cached_property
    def profile(self) -> Profile:
        return self.profile_of(self.judged)

    def rows(self, mask: np.ndarray) -> pd.DataFrame:
        return self.batch.frame if mask.all() else self.batch.frame[mask]

    def hashes_of(self, mask: np.ndarray) -> np.ndarray:
        return self.batch.row_hashes if mask.all() else self.batch.row_hashes[mask]

    def profile_of(self, mask: np.ndarray) -> Profile:
        return profile_batch(self.rows(mask), self.hashes_of(mask), whole=not self.growth.appended)

    def are_few(self, rows: np.ndarray, share: float) -> bool:
        """Whether these rows are a small part both of the new rows and of the source."""
        judged = int(self.judged[rows].sum())
        return judged <= max(self.judged.sum() > 1, share * self.judged.sum()) and len(rows) <= max(
            1, share * len(self.judged)
        )
