"""The cells that a person corrected in a quarantine file."""

import json
import re
from collections import ChainMap
from collections.abc import Mapping, Sequence
from dataclasses import replace
from decimal import Decimal

import numpy as np
import pandas as pd

from ..errors import InputError
from .arrow import as_cells, matches
from .names import match_names
from .options import ReadOptions
from .reading import type_sheet
from .sheet import Sheet
from .styles import Ambiguous
from .table import Reading, Table
from .values import to_measure, to_text
from .writing import in_standard_style, text_rows

NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?([eE][-+]?\d{1,3})?")
Changes = dict[str, pd.Series]


def corrections_in(table: Table, sheet: Sheet, lines: pd.Series) -> Changes:
    """The cells that a person changed, as standard text by position. What a spreadsheet does in saving is no change.

    It may have respelt the dates in either order, so the order is the one under which fewer of them changed.
    """
    tries = [_changes(table, sheet, lines, ReadOptions(date_order=order)) for order in ("dmy", "mdy")]
    first, second = ({(name, *cell) for name, cells in each.items() for cell in cells.items()} for each in tries)
    if len(first) != len(second) or first == second:
        return tries[len(second) < len(first)]
    try:
        return _changes(table, sheet, lines, ReadOptions(date_order=table.reading.options.date_order))
    except Ambiguous as error:
        raise InputError(f"In an edited quarantine file: {error} Or write them there as YYYY-MM-DD.") from None


def _changes(table: Table, sheet: Sheet, lines: pd.Series, options: ReadOptions) -> Changes:
    known, positions = in_standard_style(table.reading), lines.index.to_numpy()
    for name, column in known.columns.items():
        # We write no thousands marks, and a spreadsheet that separates by semicolons has decimal commas.
        if (
            column.style
            and sheet.separator == ";"
            and name in sheet.columns
            and matches(sheet.columns[name], ",").any()
        ):
            known.columns[name] = column.model_copy(update={"style": ","})
    edited, changes = type_sheet(sheet, options, known), {}
    written, texts = text_rows(table, positions), text_rows(edited, lines.to_numpy())
    for name in match_names(table.values.columns, texts.columns):
        kind = table.reading.columns[name].kind
        old, new = table.values[name].iloc[positions], edited.values[name].iloc[lines.to_numpy()]
        if kind == "text":
            before, after = (to_text(side).fillna("").reset_index(drop=True) for side in (old, new))
            same = ((before == after) | (before.str.upper() == after) & after.isin(["TRUE", "FALSE"])).to_numpy()
        else:
            (before, was_odd), (after, is_odd) = to_measure(old, kind), to_measure(new, kind)
            # It drops the seconds of a time, and the last digits of a long fraction.
            tolerance = (0, np.where(after % 60, 0.99, 59.99)) if kind == "date" else (1e-8 * (before % 1 > 0), 0)
            same = np.isclose(before, after, *tolerance, equal_nan=True) & (was_odd == is_odd)
        same = same | np.array([_is_respelt(str(a), str(b)) for a, b in zip(written[name], texts[name])])
        if not same.all():
            changes[name] = pd.Series(texts[name].to_numpy(object)[~same], positions[~same])
    return changes


def _is_respelt(before: str, after: str) -> bool:
    """Whether a spreadsheet would save the one as the other: less its zeros, or rounded if it is long."""
    if not (NUMBER.fullmatch(before) and NUMBER.fullmatch(after)):
        return False
    old, new = (Decimal(text.replace(",", ".")) for text in (before, after))
    has_exponent, last_digit = "e" in after.lower(), Decimal(10) ** int(new.normalize().as_tuple().exponent)
    if old == new:
        return has_exponent or len(after) <= len(before)
    # Saved a second time, 4.00638E+12 is written out in full. Otherwise it keeps 15 digits.
    is_shortened = has_exponent or abs(old) >= 10**15 or (abs(old) >= 10**11 and last_digit >= 10**6)
    return is_shortened and abs(old - new) < min(last_digit, abs(old) / 200)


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
        cells=ChainMap(dict(retyped.cells), table.cells),  # pyright: ignore[reportArgumentType]
        reading=reading,
        plain={name: column for name, column in table.plain.items() if name not in changes},
    )


def with_rows_edited(table: Table, edits: Sequence[str]) -> Table:
    """`edits` has a text for each row: nothing, or its new cells by column as JSON."""
    changes: dict[str, dict[int, str | None]] = {}
    for row in np.flatnonzero(np.asarray(edits, dtype=object) != "").tolist():
        for name, text in json.loads(edits[row]).items():
            changes.setdefault(name, {})[row] = text
    present = {name: pd.Series(cells, dtype=object) for name, cells in changes.items() if name in table.values}
    return with_cells(table, present)
