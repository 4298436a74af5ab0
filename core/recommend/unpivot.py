"""A user-by-product matrix as a long table of user, item and rating."""

import numpy as np
import pandas as pd

from ..errors import InputError, private, quoted
from ..tables.column_types import type_name
from ..tables.names import fold
from ..tables.table import ColumnReading, Reading, Table
from ..tables.values import as_array, kind_of, to_numbers
from .columns import SUFFIXES, USUAL

# More users than this would not each give one item another whole number.
FEW_USERS = 20


def from_matrix(matrix: pd.DataFrame) -> pd.DataFrame:
    """Unpivot a frame with a column for each item.

    Users are its first column if that is ids, else its index. The result's index is each cell's row position.
    """
    first = matrix.iloc[:, 0]
    names = {stem + suffix for stem in (*USUAL["user"], "", "col0", "column1") for suffix in SUFFIXES}
    numbers_rows = len(first) > FEW_USERS and first.dtype.kind in "iu" and first.is_unique
    if kind_of(first) == "text" or fold(first.name) in names or numbers_rows:
        matrix = matrix.set_index(matrix.columns[0])
    if not matrix.shape[1]:
        raise InputError("A matrix needs a column for each item, after the column of users.")
    values = np.empty(matrix.shape, order="F")
    for place, (name, column) in enumerate(matrix.items()):
        values[:, place], unreadable = to_numbers(column)
        if unreadable.any():
            cell = column.iloc[int(unreadable.argmax())]
            raise InputError(
                f"Column {quoted(name)}: {private(cell)} is not a number. A matrix holds ratings or counts."
            )
    # With no empty cell, a zero is what marks an unobserved pair.
    users, items = np.nonzero(~np.isnan(values) if np.isnan(values).any() else values)
    cells = {"user": matrix.index[users], "item": matrix.columns[items], "rating": values[users, items]}
    return pd.DataFrame(cells).set_axis(users)


def unpivot(table: Table) -> Table:
    """Unpivot a table: each filled cell becomes a row, which keeps the number of its line in the source."""
    if table.malformed:
        row, why = next(iter(table.malformed.items()))
        raise InputError(f"Row {table.rows[row]} of the matrix cannot be read: {why}.")
    cells = from_matrix(table.values.set_axis(table.rows))
    lines, arrays = cells.index.to_numpy(), {name: as_array(cells[name]) for name in cells.columns}
    columns = {name: ColumnReading(kind=kind_of(cells[name]), type=type_name(arrays[name].type)) for name in arrays}
    files = None if table.files is None else table.files[lines]
    reading = Reading(options=table.reading.options, columns=columns)
    return Table(
        cells.reset_index(drop=True),
        arrays,
        table.rows[lines],
        reading,
        table.notes,
        files=files,
        source_names=tuple(arrays),
    )
