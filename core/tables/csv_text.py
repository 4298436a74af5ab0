"""Frames as the bytes of a CSV file, in which no cell is a formula."""

from collections.abc import Iterable, Iterator

import pandas as pd
import pyarrow as pa

from .arrow import Cells, from_pandas, pc
from .sheet import as_text
from .values import as_array
from .writing import guard_formulas

BLOCK_CELLS = 2_000_000


def csv_blocks(parts: Iterable[pd.DataFrame], separator: str = ",") -> Iterator[pa.Buffer]:
    for number, part in enumerate(parts):
        if number == 0:
            yield _lines([_field(pd.Series([name], dtype="str"), separator) for name in part.columns], separator)
        for start in range(0, len(part), step := max(1, BLOCK_CELLS // part.shape[1])):
            yield _lines(
                [_field(column, separator) for _, column in part.iloc[start : start + step].items()], separator
            )


def _field(column: pd.Series, separator: str) -> Cells:
    if column.dtype.kind in "iuf":
        return pc.cast(from_pandas(column), pa.large_string())
    cells = as_text(as_array(column)).cast(pa.large_string())
    content = b"".join(chunk.buffers()[2] or b"" for chunk in pa.chunked_array([cells.combine_chunks()]).chunks)
    if not content.translate(None, b"0123456789.-"):
        return cells
    cells = guard_formulas(cells)
    if not any(mark.encode() in content for mark in f'"\r\n{separator}'):
        return cells
    enclosed = pc.replace_substring_regex(pc.replace_substring(cells, '"', '""'), r"(?s)^(.+)$", r'"\1"')
    return pc.if_else(pc.match_substring_regex(cells, f'["\r\n{separator}]'), enclosed, cells)


def _lines(fields: list[Cells], separator: str) -> pa.Buffer:
    def text(value: str) -> pa.Scalar:
        return pa.scalar(value, pa.large_string())

    empty = '""' if len(fields) == 1 else ""  # an empty line would be no row at all
    lines = pc.binary_join_element_wise(*fields, text(separator), null_handling="replace", null_replacement=empty)
    lines = pc.binary_join_element_wise(lines, text(""), text("\n")).combine_chunks()
    return lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()]
