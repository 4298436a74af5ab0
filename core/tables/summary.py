"""What `inspect` says of a table."""

from typing import Any

import numpy as np

from ..errors import counted, figure, listed, quoted
from .arrow import is_text, matches
from .missing import find_code
from .table import Table
from .values import to_numbers, to_text

STYLES = {
    ",": "Decimal commas",
    "dmy": "Dates with the day first",
    "mdy": "Dates with the month first",
    "ymd": "Dates with the year first",
}


def summarise(table: Table) -> tuple[list[dict[str, Any]], list[str]]:
    """A description of each column, and the decisions that reading took."""
    columns, readings = [], table.reading.columns
    remarks: dict[str, list[str]] = {}
    for name, reading in readings.items():
        values, cells = table.values[name], table.cells[name]
        cells = cells if is_text(cells.type) else None
        code = (
            find_code(to_numbers(values)[0])
            if reading.kind == "number" and table.reading.options.detect_codes
            else None
        )
        examples = [text[:30] for text in to_text(values.dropna().head(1000).drop_duplicates().head(3))]
        missing, distinct = int(values.isna().sum()), int(values.nunique())
        columns.append(
            {
                "name": name,
                "type": reading.kind,
                "stored_as": reading.type,
                "missing": missing,
                "distinct": distinct,
                "missing_code": code,
                "examples": examples,
            }
        )
        shown = reading.style != "," or (cells is not None and matches(cells, "[.,]").any())
        found = [STYLES.get(reading.style or "") if shown else None]
        if code is not None:
            found.append(f"{figure(code)} is a missing-value code, kept as written and missing to checks and models,")
        if cells is not None and missing > cells.null_count:
            found.append(
                "Missing values spelt "
                f"{listed(sorted(set(cells.filter(values.isna().to_numpy()).drop_null()[:1000].to_pylist())), 4)}"
            )
        is_written = (
            cells is not None and reading.kind == "text" and name not in table.verbatim and missing < len(table)
        )
        if is_written and np.all(matches(table.cells[name].drop_null()[:1000], r"^\s*\d+\s*$")):
            found.append("Digits kept as text, for their leading zeros or their length,")
        if cells is not None and reading.kind == "number" and matches(cells[:1000], "%").any():
            found.append("Percentages read as fractions")
        if (
            cells is not None
            and reading.kind == "date"
            and matches(cells[:1000], r"^\d\d?[-/.]\w+[-/.]\d\d( |$)").any()
        ):
            found.append("Two-digit years read as 1969 to 2068")
        for remark in filter(None, found):
            remarks.setdefault(remark, []).append(name)
    decisions = [*table.notes, *(f"{remark} in {listed(names, 20)}." for remark, names in remarks.items())]
    if table.malformed:
        row, why = next(iter(table.malformed.items()))
        decisions.append(
            f"{counted(len(table.malformed), 'row')} cannot be lined up with the header, "
            f"such as row {table.rows[row]}: {why}."
        )
    given = [f"{name} {quoted(value)}" for name, value in table.reading.options.given().items()]
    return columns, decisions + ([f"Options given: {', '.join(given)}."] if given else [])
