"""What the last run that passed left of its source: the ledger's rows, their copies, and where the cursor stood."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from pydantic import BaseModel

from ..core.ledger.entries import Ledger
from .copies import Copy
from .ledger_files import LedgerFiles

POSITIONS = np.dtype("i8")


class Cursor(BaseModel):
    # Of all that must stay the same for the copies to stand in for the source.
    signature: str
    # The highest value that was read, and whether it is a time.
    mark: str | None = None
    is_time: bool = False
    # The first so many of the ledger's rows were in the source.
    rows: int = 0
    # A copy of the rows that the quarantine file needs each night, and the pages of their positions.
    excerpt: Copy | None = None
    excerpt_rows: list[str] = []

    @property
    def files(self) -> list[str]:
        return [*(self.excerpt.files if self.excerpt else ()), *self.excerpt_rows]


@dataclass(frozen=True)
class Replica:
    files: LedgerFiles
    ledger: Ledger = field(default_factory=Ledger)
    copies: Sequence[Copy] = ()
    cursor: Cursor | None = None

    @property
    def is_complete(self) -> bool:
        return sum(copy.rows for copy in self.copies) == len(self.ledger)

    def __getstate__(self) -> dict[str, Any]:
        """A worker reads rows, and is given their hashes."""
        return vars(self) | {"ledger": Ledger()}

    def excerpt_rows(self) -> np.ndarray:
        return self.files.get_table(self.cursor.excerpt_rows if self.cursor else [], POSITIONS)
