"""Join the evidence of each value, of its column and of its row into one list of wrong cells."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..errors import InputError, private, quoted
from .columns import Column, Suspect
from .dependencies import Dependency, dependencies
from .formats import broken_formats, defaults, escapes, garbled, placeholders, stray_units
from .spellings import typos, variants

FIELDS = {"row": "int64", "column": "str", "value": "str", "suggestion": "str", "sure": "bool", "reason": "str"}
# A value that is right elsewhere is wrong only beside this value of this other column.
CONDITION = {"where": "str", "equals": "str"}


class Wrong(NamedTuple):
    """Cells of one column that have the same value, and are wrong for the same reason."""

    rows: np.ndarray
    suggestion: str | None
    sure: bool
    reason: str
    where: str | None = None
    equals: str | None = None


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
    """As `find_errors`, with each one's `CONDITION`. What is sure of a cell goes first."""
    columns = [own for name, cells in frame.items() if (own := Column.of(str(name), cells)) and own.filled]
    voters, found, rows = {own[0].column: own for own in dependencies(columns)}, [], [np.empty(0, int)]
    for column in (each for each in columns if each.is_text):
        is_open = np.ones(len(frame), bool)
        for each in sorted(_in_column(column, voters.pop(column, ())), key=lambda each: not each.sure):
            rows.append(own := each.rows[is_open[each.rows]])
            is_open[own] = False
            found.append((0, column.name, column.values.array[column.codes[each.rows[0]]], *each[1:]))
    table = pd.DataFrame(found, columns=list(FIELDS | CONDITION)).astype(FIELDS | CONDITION)
    table = table.take(np.repeat(np.arange(len(found)), [len(each) for each in rows[1:]]).astype(int))
    return table.assign(row=np.concatenate(rows)).sort_values("row", kind="stable", ignore_index=True)


def _in_column(column: Column, voters: Sequence[Dependency]) -> Iterator[Wrong]:
    """What the rest of a row says, and then what the column alone does."""
    suspects: dict[int, Suspect] = {}
    for check in (placeholders, garbled, escapes, defaults, stray_units, variants):
        suspects = {each.code: each for each in check(column)} | suspects
    known = np.zeros(len(column.values), bool)
    known[list(suspects)] = True
    for each in voters:
        yield from _outvoted(each, voters)
    yield from _cells_of(column, suspects.values())
    for each in _cells_of(column, typos(column, known)):  # a rare value that its peers share is meant
        right = column.texts.index(each.suggestion or "")
        if len(rows := each.rows[_support(voters, each.rows, right) > 0] if voters else each.rows):
            yield each._replace(rows=rows)
    yield from _cells_of(column, broken_formats(column, known))


def _cells_of(column: Column, suspects: Iterable[Suspect]) -> Iterator[Wrong]:
    if suspects := sorted(suspects, key=lambda each: each.code):
        codes = [each.code for each in suspects]
        rows = np.flatnonzero(np.isin(column.codes, codes))
        parts = np.split(rows[np.argsort(column.codes[rows], kind="stable")], np.cumsum(column.counts[codes])[:-1])
        yield from (Wrong(part, each.suggestion, each.sure, each.reason) for part, each in zip(parts, suspects))


def _support(voters: Sequence[Dependency], rows: np.ndarray, code: int) -> np.ndarray:
    """For each row, the voters whose usual value there is that code, less those with another."""
    usual = np.array([each.usual_at(rows) for each in voters])
    return (usual == code).sum(axis=0) - ((usual != code) & (usual >= 0)).sum(axis=0)


def _outvoted(dependency: Dependency, voters: Sequence[Dependency]) -> Iterator[Wrong]:
    """If the other voters disagree, it is this one's own cell that is wrong. Another figure takes two voters."""
    by = dependency.by
    for each in dependency.contradictions():
        if len(rows := each.rows[_support(voters, each.rows, each.usual) > each.is_figure]):
            right, group = dependency.column.texts[each.usual], by.texts[each.group]
            peers = f"{each.votes:,} of the {each.peers:,} other rows with {quoted(by.name)} {private(group)}"
            yield Wrong(rows, right, each.is_slip, f"{peers} have {private(right)}", *(by.name, group) * each.is_valid)
