"""Wrong cells in groups that one decision covers, and the cells that approved groups repair."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..tables.repair import Repair
from .columns import Column

GROUP = ["column", "value", "suggestion", "where", "equals"]


def grouped(cells: pd.DataFrame) -> pd.DataFrame:
    """Of `wrong_cells` with a mark `repaired`: the largest group first. One that can be approved has an `id`."""
    groups = cells.groupby(GROUP, dropna=False, sort=False).agg(
        rows=("row", "size"), repaired=("repaired", "sum"), sure=("sure", "all"), reason=("reason", "first")
    )
    groups = groups.reset_index().sort_values("rows", ascending=False, kind="stable", ignore_index=True)
    ids = [repair.id if (repair := Repair.of(each)) else "" for each in groups[GROUP].to_dict("records")]
    return pd.concat([pd.Series(ids, name="id", dtype="str"), groups], axis=1)


def approved_cells(frame: pd.DataFrame, repairs: Sequence[Repair]) -> pd.DataFrame:
    """In the form of `wrong_cells`."""
    named = {name for each in repairs for name in (each.column, each.where) if name and name in frame}
    columns, found = {name: Column.of(name, frame[name]) for name in named}, []

    def has(name: str, value: str | None) -> np.ndarray:
        if not (column := columns.get(name)):
            return np.zeros(len(frame), bool)
        return np.append(column.values == value, False)[column.codes]

    for each in repairs:
        rows = np.flatnonzero(has(each.column, each.value) & (has(each.where, each.equals) if each.where else True))
        facts = {"row": rows, "sure": True, "reason": f"a person approved repair {each.id}"}
        found.append(pd.DataFrame(each.model_dump() | facts))
    return pd.concat(found) if found else pd.DataFrame(columns=[*GROUP, "row", "sure", "reason"])
