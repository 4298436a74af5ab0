"""A table after its cleaning: the rows to write, and the log of changed cells."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from ..tables.quarantine import beside, origin_of
from ..tables.review import with_cells
from ..tables.sheet import cell_text
from ..tables.table import Table
from .cleaning import Cleaning


def apply_changes(table: Table, cleaning: Cleaning, quarantined: Collection[int]) -> tuple[Table, np.ndarray]:
    """The table with its cells clipped or imputed, and the positions of the rows that stay."""
    if cleaning.changes is not None:
        by_column = cleaning.changes.groupby("column")
        table = with_cells(
            table, {str(name): cells.set_index("row")["new"].map(cell_text) for name, cells in by_column}
        )
    kept = np.ones(len(table), bool)
    kept[list(quarantined)] = False
    return table, np.flatnonzero(kept)


def with_flags(rows: pd.DataFrame, cleaning: Cleaning, positions: np.ndarray) -> pd.DataFrame:
    reasons = pd.Series(cleaning.flagged, dtype="str").reindex(positions).reset_index(drop=True)
    return beside(rows, {}, {"is_outlier": reasons.notna(), "outlier_reason": reasons})


def change_log(table: Table, cleaning: Cleaning) -> pd.DataFrame:
    log = (
        pd.DataFrame(columns=["row", "column", "old", "new", "reason"])
        if cleaning.changes is None
        else cleaning.changes
    )
    return beside(log.drop(columns="row"), origin_of(table, log["row"].to_numpy(int)), {})
