"""Rows set down on disk a partition at a time, and taken up again as one table."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow import feather

from ..core.tables.arrow import pc
from ..core.tables.values import to_text
from .atomic import published


def write_piece(rows: pd.DataFrame, path: Path) -> None:
    with published(path) as draft:
        feather.write_feather(rows.reset_index(drop=True), str(draft), compression="lz4")


def read_pieces(paths: Sequence[Path]) -> Iterator[pd.DataFrame]:
    """With the same columns and types in all. Where they differ: numbers if all are numbers, else text."""
    kinds: dict[str, set[pa.DataType]] = {}
    for path in paths:
        with pa.ipc.open_file(path) as piece:
            for field in piece.schema:
                kinds.setdefault(field.name, set()).add(field.type)
    mixed = {name: all(map(_is_number, found)) for name, found in kinds.items() if len(found) > 1}
    for name in [name for name, is_number in mixed.items() if is_number]:
        ends = (pc.min_max(feather.read_table(str(path), [name])[0]).as_py().values() for path in paths)
        mixed[name] = not any(isinstance(end, int) and abs(end) > 2**53 for pair in ends for end in pair)
    for path in paths:
        rows = feather.read_feather(str(path))
        rows = rows if list(rows.columns) == list(kinds) else rows.reindex(columns=list(kinds))
        for name, is_number in mixed.items():
            rows[name] = rows[name].astype(float) if is_number else to_text(rows[name])
        yield rows


def _is_number(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind)
