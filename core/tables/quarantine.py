"""The quarantine file, and what a person's edits to one mean for later runs."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from ..config.reading import ReadOptions
from ..errors import InputError, quoted
from .arrow import as_cells, as_series
from .grid import Sheet, as_text
from .keys import hash_rows
from .kinds import type_sheet
from .names import distinct_names, match_names
from .table import Reading, Table
from .values import to_measure, to_text
from .writing import in_standard_style, text_rows

ROW_ID = "quarantine_id"
BOOKKEEPING = ("source_file", "source_row", "reason", "decision", ROW_ID)


def row_ids(table: Table, positions: np.ndarray) -> list[str]:
    """From the row's values, so it is known again in any later source. The letter keeps it text in a spreadsheet."""
    if not len(positions):
        return []
    frame = table.values
    # What a column of mixed cells holds depends on all of them.
    keys = (
        hash_rows(frame)[positions] if np.dtype(object) in frame.dtypes.tolist() else hash_rows(frame.take(positions))
    )
    return [f"r{key:016x}" for key in keys.tolist()]


def beside(rows: pd.DataFrame, before: Mapping[str, object], after: Mapping[str, object]) -> pd.DataFrame:
    """Our columns around the user's. On a clash ours keep their names."""
    ours = [*before, *after]
    theirs = distinct_names([*ours, *rows.columns])[len(ours) :]
    return pd.DataFrame({**before, **{new: rows[old] for new, old in zip(theirs, rows.columns)}, **after}, copy=False)


def origin_of(table: Table, positions: np.ndarray) -> dict[str, np.ndarray]:
    return ({} if table.files is None else {"source_file": table.files[positions]}) | {
        "source_row": table.rows[positions]
    }


def quarantine_rows(table: Table, reasons: Mapping[int, str]) -> pd.DataFrame:
    positions = np.array(sorted(reasons), dtype=int)
    why = pd.Series([reasons[position] for position in positions.tolist()], dtype="str")
    lead = {**origin_of(table, positions), "reason": why, "decision": ""}
    return beside(text_rows(table, positions), lead, {ROW_ID: pd.Series(row_ids(table, positions), dtype="str")})


def without_bookkeeping(sheet: Sheet) -> Sheet:
    """A quarantine file as a table of the user's own columns."""
    ours = [name for name in BOOKKEEPING if name in sheet.columns]
    restored = {f"{name}_2": name for name in ours}
    columns = {restored.get(name, name): cells for name, cells in sheet.columns.items() if name not in ours}
    return replace(sheet, columns=columns, pointed=frozenset(restored.get(name, name) for name in sheet.pointed))


def decisions_in(sheet: Sheet) -> np.ndarray:
    """For each row: keep, drop or nothing."""
    if not {ROW_ID, "decision"} <= set(sheet.columns):
        raise InputError(f"It needs the columns decision and {ROW_ID}, as a quarantine file has.")
    words = as_series(as_text(sheet.columns["decision"])).fillna("").str.strip().str.lower().to_numpy(object)
    if (odd := np.flatnonzero(~np.isin(words, ["keep", "drop", ""]))).size:
        raise InputError(
            f"Row {sheet.rows[odd[0]]} has the decision {quoted(words[odd[0]])}. Write keep or drop, or leave it empty."
        )
    return words


@dataclass(frozen=True)
class Review:
    """The table with a person's corrections, and the positions of the rows that they kept and dropped."""

    table: Table
    kept: frozenset[int] = frozenset()
    dropped: dict[int, str] = field(default_factory=dict)


def apply_decisions(table: Table, sheets: list[Sheet]) -> Review:
    """`keep` takes the row as it stands in the edited file. Of two decisions on one row, the later sheet's stands."""
    if not sheets:
        return Review(table)
    ids = pd.Series(row_ids(table, np.arange(len(table))))
    verdicts: dict[int, str] = {}
    for sheet in sheets:
        words = decisions_in(sheet)
        lines = pd.Series(np.arange(len(words)), as_series(as_text(sheet.columns[ROW_ID])).str.strip())[words != ""]
        matched = ids.map(lines[~lines.index.duplicated(keep="last")]).dropna().astype(int)
        verdicts |= dict(zip(matched.index.tolist(), words[matched.to_numpy()]))
        kept = matched[words[matched.to_numpy()] == "keep"]
        if len(kept) and (own := without_bookkeeping(sheet)).columns:
            table = with_cells(table, _corrections(table, own, kept))
    kept_rows = frozenset(row for row, word in verdicts.items() if word == "keep")
    return Review(
        table, kept_rows, {row: "a person marked it drop" for row, word in verdicts.items() if word == "drop"}
    )


def _corrections(table: Table, sheet: Sheet, lines: pd.Series) -> dict[str, pd.Series]:
    """The cells that a person changed, as standard text by position. What a spreadsheet does in saving is no change."""
    edited, positions = type_sheet(sheet, ReadOptions(), in_standard_style(table.reading)), lines.index.to_numpy()
    texts, corrections = text_rows(edited, lines.to_numpy()), {}
    for name in match_names(table.values.columns, texts.columns):
        kind = table.reading.columns[name].kind
        old = table.values[name].iloc[positions]
        new = edited.values[name].iloc[lines.to_numpy()]
        if kind == "text":
            before, after = (to_text(side).fillna("").reset_index(drop=True) for side in (old, new))
            mangled = before.str.fullmatch(r"\d+") & (
                (before.str.lstrip("0") == after) | (before.str.len() > 11) & (after.str[:1] == before.str[:1])
            )
            same = (
                (before.str.casefold() == after.str.casefold()) & after.isin(["TRUE", "FALSE"])
                | (before == after)
                | mangled
            ).to_numpy()
        else:
            (before, was_odd), (after, is_odd) = to_measure(old, kind), to_measure(new, kind)
            tolerance = (0, 60) if kind == "date" else (1e-8, 0)
            same = np.isclose(before, after, *tolerance, equal_nan=True) & (was_odd == is_odd)
        if not same.all():
            corrections[name] = pd.Series(texts[name].to_numpy(object)[~same], positions[~same])
    return corrections


def with_cells(table: Table, changes: Mapping[str, pd.Series]) -> Table:
    """The table with some cells replaced. Each series holds standard text, by position."""
    if not changes:
        return table
    columns = text_rows(
        replace(table, reading=Reading(columns={name: table.reading.columns[name] for name in changes})),
        np.arange(len(table)),
    )
    for name, cells in changes.items():
        column = to_text(columns[name]).copy()
        column.iloc[cells.index.to_numpy()] = cells.to_numpy(object)
        columns[name] = column
    retyped = type_sheet(
        Sheet({name: as_cells(columns[name]) for name in changes}, table.rows),
        ReadOptions(),
        in_standard_style(table.reading),
    )
    reading = table.reading.model_copy(update={"columns": table.reading.columns | retyped.reading.columns})
    return replace(
        table,
        values=table.values.assign(**{name: retyped.values[name] for name in changes}),
        cells=table.cells | retyped.cells,
        reading=reading,
    )  # pyright: ignore[reportCallIssue]
