"""Join the evidence of each value, of its column and of its row into one list of wrong cells."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..errors import InputError, private, quoted
from .columns import Column, Suspect
from .dependencies import Dependency, dependencies
from .formats import broken_formats, garbled, placeholders, stray_units
from .spellings import typos, variants

FIELDS = {"row": "int64", "column": "str", "value": "str", "suggestion": "str", "sure": "bool", "reason": "str"}
# A value that is right elsewhere is wrong only beside this value of this other column.
CONDITION = {"where": "str", "equals": "str"}


def find_errors(frame: pd.DataFrame) -> pd.DataFrame:
    """List the cells of text that look wrong. It changes nothing, and judges no blank cell.

    It finds other spellings, typos, broken formats, placeholders, and values that contradict a dependency which the
    table otherwise obeys.

    Parameters
    ----------
    frame : DataFrame
        Any table. Columns that are not text are not judged.

    Returns
    -------
    DataFrame
        One line for each cell: its `row` by position, `column`, `value`, a `suggestion` if there is one, whether that
        is `sure`, and the `reason`. An empty suggestion stands for a blank cell.

    Examples
    --------
    >>> import pandas as pd
    >>> from sluicegate.core.cells import find_errors
    >>> cities = pd.DataFrame({"city": ["Berlin"] * 30 + ["Hamburg"] * 20 + ["BERLIN", "Berln"]})
    >>> find_errors(cities)[["row", "suggestion", "sure"]].to_numpy().tolist()
    [[50, 'Berlin', True], [51, 'Berlin', False]]
    """
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"find_errors takes a DataFrame, not a {type(frame).__name__}.")
    return wrong_cells(frame)[list(FIELDS)]


def wrong_cells(frame: pd.DataFrame) -> pd.DataFrame:
    """As `find_errors`, with each one's `CONDITION`."""
    columns = [own for name, cells in frame.items() if (own := Column.of(str(name), cells)) and own.filled]
    voters = {own[0].column: own for own in dependencies(columns)}
    found = [_in_column(column, voters.pop(column, ())) for column in columns if column.is_text]
    fields = FIELDS | CONDITION
    table = pd.concat([pd.DataFrame(columns=list(fields)), *found])
    return table.astype(fields).sort_values("row", kind="stable", ignore_index=True)


def _in_column(column: Column, voters: Sequence[Dependency]) -> pd.DataFrame:
    """What is sure goes first, then what the row says, then what the column alone suggests."""
    suspects: dict[int, Suspect] = {}
    for check in (placeholders, garbled, stray_units, variants):
        suspects = {each.code: each for each in check(column)} | suspects
    known = np.zeros(len(column.values), bool)
    known[list(suspects)] = True
    by_look = _cells_of(column, list(suspects.values()))
    misspelt = _cells_of(column, list(typos(column, known)))
    if voters:  # a rare value that its peers share, or that has peers of its own, is meant
        rows = misspelt.index.to_numpy(int)
        misspelt = misspelt[_support(voters, rows, pd.Index(column.values).get_indexer(misspelt["suggestion"])) > 0]
    parts = [*(_outvoted(each, voters) for each in voters), by_look, misspelt]
    found = pd.concat([*parts, _cells_of(column, list(broken_formats(column, known)))])
    found = found.sort_values("sure", ascending=False, kind="stable")
    found = found[~found.index.duplicated()]
    rows = found.index.to_numpy(int)
    return found.assign(row=rows, column=column.name, value=column.values.iloc[column.codes[rows]].to_numpy())


def _cells_of(column: Column, suspects: Sequence[Suspect]) -> pd.DataFrame:
    table = pd.DataFrame(map(vars, suspects), columns=["code", "suggestion", "sure", "reason"]).set_index("code")
    rows = np.flatnonzero(np.isin(column.codes, table.index.to_numpy(int))) if suspects else np.empty(0, int)
    return table.loc[column.codes[rows]].set_axis(rows)


def _support(voters: Sequence[Dependency], rows: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """For each row, the voters whose usual value there is that code, less those with another."""
    usual = np.array([each.usual_at(rows) for each in voters])
    return (usual == codes).sum(axis=0) - ((usual != codes) & (usual >= 0)).sum(axis=0)


def _outvoted(dependency: Dependency, voters: Sequence[Dependency]) -> pd.DataFrame:
    """If the other voters disagree, it is this one's own cell that is wrong. Another figure takes two voters."""
    found, by = dependency.contradictions(), dependency.by
    support = _support(voters, found.index.to_numpy(int), found["usual"].to_numpy(int))
    found = found[support > found["figure"]]
    right, groups = dependency.column.values.iloc[found["usual"]].tolist(), by.values.iloc[by.codes[found.index]]
    reasons = [
        f"{votes:,} of the {peers:,} other rows with {quoted(by.name)} {private(group)} have {private(value)}"
        for votes, peers, group, value in zip(found["votes"], found["peers"], groups, right)
    ]
    condition = {"where": np.where(found["valid"], by.name, None), "equals": np.where(found["valid"], groups, None)}
    return pd.DataFrame({"suggestion": right, "sure": found["slip"], "reason": reasons} | condition, found.index)
