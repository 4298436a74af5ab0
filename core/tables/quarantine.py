"""The quarantine file."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from ..errors import InputError, private
from .arrow import as_series
from .names import distinct_names
from .sheet import Sheet, as_text
from .table import Table
from .writing import text_rows

ROW_ID, LABEL = "quarantine_id", "q"
BOOKKEEPING = ("source_file", "source_row", "reason", "decision", ROW_ID)


def beside(rows: pd.DataFrame, before: Mapping[str, object], after: Mapping[str, object]) -> pd.DataFrame:
    """Our columns around the user's. On a clash ours keep their names."""
    ours = [*before, *after]
    theirs = distinct_names([*ours, *rows.columns])[len(ours) :]
    return pd.DataFrame({**before, **{new: rows[old] for new, old in zip(theirs, rows.columns)}, **after}, copy=False)


def origin_of(table: Table, positions: np.ndarray) -> dict[str, np.ndarray]:
    return ({} if table.files is None else {"source_file": table.files[positions]}) | {
        "source_row": table.rows[positions]
    }


def row_id(label: int) -> str:
    """The letter keeps it text in a spreadsheet."""
    return f"{LABEL}{label:016x}"


def quarantine_rows(table: Table, reasons: Sequence[str], labels: np.ndarray) -> pd.DataFrame:
    """Every row of the table."""
    everyone, ids = np.arange(len(table)), [*map(row_id, labels.tolist())]
    lead = {**origin_of(table, everyone), "reason": pd.Series(reasons, dtype="str"), "decision": ""}
    return beside(text_rows(table, everyone), lead, {ROW_ID: pd.Series(ids, dtype="str")})


def without_bookkeeping(sheet: Sheet) -> Sheet:
    """A quarantine file as a table of the user's own columns."""
    ours = [name for name in BOOKKEEPING if name in sheet.columns]
    restored = {f"{name}_2": name for name in ours}
    return sheet.named({restored.get(name, name): name for name in sheet.columns if name not in ours})


def decisions_in(sheet: Sheet) -> np.ndarray:
    """For each row: keep, drop or nothing."""
    if not {ROW_ID, "decision"} <= set(sheet.columns):
        raise InputError(f"It needs the columns decision and {ROW_ID}, as a quarantine file has.")
    words = as_series(as_text(sheet.columns["decision"])).fillna("").str.strip().str.lower().to_numpy(object)
    if (odd := np.flatnonzero(~np.isin(words, ["keep", "drop", ""]))).size:
        raise InputError(
            f"Row {sheet.rows[odd[0]]} has the decision {private(words[odd[0]])}. Write keep or drop, or "
            "leave it empty."
        )
    return words
