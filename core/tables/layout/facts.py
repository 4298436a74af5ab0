"""Tell a block of facts above a table from a table of its own."""

from itertools import groupby

import numpy as np

from ...errors import InputError
from .cell_kinds import NUMBER, TEXT
from .head import Head

FEW_FACTS = 3


def two_tables(first: int, second: int) -> InputError:
    return InputError(f"It holds two tables, with headers in rows {first} and {second}. Choose one with --header-row.")


def below_the_facts(head: Head) -> int:
    """Where the table's own rows begin. Facts about a site or an account may look like a small table above it."""
    top = head.top
    for row in np.flatnonzero(head.is_names).tolist():
        above = np.arange(top, row)
        data, names = above[head.is_data[above]], above[head.is_names[above]]
        if not len(data) or head.is_data[row:].sum() < 2 or not head.surely_names(row):
            continue
        if any(head.records[row] == head.records[earlier] for earlier in names):
            break
        is_apart = not head.counts[data[-1] : row].all()
        has_other_width = bool(len(names)) and head.spans[names].max() != head.spans[row] >= head.filled
        is_unlike = has_other_width or np.mean((head.foreign[data] > 0) | (head.spans[data] > head.spans[row])) > 0.5
        have_keys = (head.leading[data] == TEXT).all()
        is_few = len(data) <= FEW_FACTS and head.is_data[row:].sum() > len(data)
        are_listed = have_keys and head.counts[above].max() <= 2 and (is_unlike or head.counts[row] > 2)
        if are_listed or (is_few and (is_unlike or (not len(names) and (have_keys or is_apart)))):
            top = int(data[-1]) + 1
            continue
        is_all_values = head.typed.sum() == head.counts[row] > 1
        if len(names) and (
            (is_apart and is_unlike) or (has_other_width and head.counts[row] > 2) or (is_few and is_all_values)
        ):
            raise two_tables(names[0] + 1, row + 1)
        break
    return top


def refuse_a_table_above(head: Head, top: int) -> None:
    """A narrower table with more rows is no title."""
    row = 0
    for kinds, run in groupby(map(tuple, head.kinds[:top].tolist())):
        length = len(list(run))
        is_table = length > max(2 * FEW_FACTS, head.is_data[top:].sum()) and sum(kind >= NUMBER for kind in kinds) > 1
        has_header = row > 0 and head.counts[row - 1] > 1 and (head.kinds[row - 1] <= TEXT).all()
        if is_table and has_header and not head.records[row][0].startswith("#"):
            raise two_tables(row, top + 1)
        row += length
