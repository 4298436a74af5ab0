"""The rows that quarantine files of format 1 name: by their values, or a repeat by its values and its place."""

import numpy as np
import pandas as pd

from ..tables.keys import hash_rows
from ..tables.quarantine import origin_of
from ..tables.table import Table
from .rows import RowSource


def rows_named(rows: RowSource, by_values: pd.Series, by_place: pd.Series) -> pd.DataFrame:
    """Each `row` that a hash names, with the `line` that has the hash."""
    found = [pd.DataFrame({"row": [], "line": []})]
    for hashes, is_placed in ((by_values, False), (by_place, True)):
        if len(hashes) and len(rows) and isinstance(last := rows.take(np.array([len(rows) - 1])), Table):
            # Their hashes are of all the source's columns, even those that the contract lacks.
            kinds = {name: column.kind for name, column in last.reading.columns.items()} | dict(rows.kinds)
            everyone, own = np.arange(len(rows)), rows.hashes(kinds)
            if is_placed and isinstance(table := rows.take(everyone, ()), Table):
                own = own + hash_rows(pd.DataFrame(origin_of(table, everyone)))
            named = hashes.rename("hash").rename_axis("line").reset_index()
            found.append(named.merge(pd.DataFrame({"hash": own, "row": everyone})))
    return pd.concat(found)
