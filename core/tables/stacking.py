"""The files of a folder, as one sheet."""

import numpy as np
import pyarrow as pa

from ..errors import InputError, listed
from .arrow import Cells
from .grid import Sheet, as_text
from .names import match_names


def stack_sheets(sheets: dict[str, Sheet]) -> Sheet:
    """Match columns by name. A column that a file lacks is a gap there, for the gate to judge."""
    parts: dict[str, dict[str, Cells]] = {}
    for file, sheet in sheets.items():
        spelled = {found: name for name, found in match_names(parts, sheet.columns).items()}
        if parts and len(spelled) < min(len(parts), len(sheet.columns)) / 2:
            raise InputError(
                f"{file} is another table: it has the columns {listed(sheet.columns)}, and the files before it have "
                f"{listed(parts)}. Choose the files with a pattern such as 'orders-*.csv'."
            )
        for name, cells in sheet.columns.items():
            parts.setdefault(spelled.get(name, name), {})[file] = cells
    lengths = {file: len(sheet.rows) for file, sheet in sheets.items()}
    starts = np.cumsum([0, *lengths.values()])
    separators = {sheet.separator for sheet in sheets.values()}
    return Sheet(
        {name: _stack(part, lengths) for name, part in parts.items()},
        np.concatenate([sheet.rows for sheet in sheets.values()]),
        tuple(dict.fromkeys(note for sheet in sheets.values() for note in sheet.notes))[:20],
        {
            int(start + row): why
            for start, sheet in zip(starts, sheets.values())
            for row, why in sheet.malformed.items()
        },
        separators.pop() if len(separators) == 1 else None,
        all(sheet.declared for sheet in sheets.values()),
        np.repeat(np.array(list(sheets), dtype=object), list(lengths.values())),
    )


def _stack(part: dict[str, Cells], lengths: dict[str, int]) -> Cells:
    if len({cells.type for cells in part.values()}) > 1:
        part = {file: as_text(cells).cast(pa.large_string()) for file, cells in part.items()}
    kind = next(iter(part.values())).type
    chunks = (part[file].chunks if file in part else [pa.nulls(length, kind)] for file, length in lengths.items())
    return pa.chunked_array([chunk for group in chunks for chunk in group], kind)
