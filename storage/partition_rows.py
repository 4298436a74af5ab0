"""Rows set down on disk a partition at a time, and taken up again as one table."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow import feather

from ..core.tables.arrow import Cells, arrow_series, arrow_table
from ..core.tables.column_types import cast, common_type
from ..core.tables.sheet import as_text
from .atomic import published

ENDING, JOINED_ROWS = b"ARROW1", 20_000


def write_piece(rows: pd.DataFrame, path: Path) -> None:
    with published(path) as draft:
        feather.write_feather(arrow_table(rows), str(draft), compression="lz4")
    pa.default_memory_pool().release_unused()


def is_whole(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            file.seek(-len(ENDING), os.SEEK_END)
            return file.read() == ENDING
    except OSError:
        return False


def read_pieces(paths: Sequence[Path]) -> Iterator[pd.DataFrame]:
    """With the same columns and types in all: for each column the type that holds all of it, else text."""
    found: dict[str, dict[Path, pa.DataType]] = {}
    for path in paths:
        with pa.ipc.open_file(path) as piece:
            for name, kind in zip(piece.schema.names, piece.schema.types):
                found.setdefault(name, {})[path] = kind
    types = {
        name: common_type(kinds.values(), (feather.read_table(str(path), [name])[0] for path in kinds))
        for name, kinds in found.items()
    }
    for rows in _joined(block for path in paths for block in _blocks(path)):
        columns: dict[str, Cells] = dict(zip(rows.column_names, rows.columns))
        absent = pa.chunked_array([pa.nulls(len(rows))])
        yield pd.DataFrame({name: _in_type(columns.get(name, absent), kind) for name, kind in types.items()})


def _blocks(path: Path) -> Iterator[pa.Table]:
    with pa.ipc.open_file(path) as piece:
        yield piece.schema.empty_table()
        for at in range(piece.num_record_batches):
            yield pa.Table.from_batches([piece.get_batch(at)])


def _joined(pieces: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Small pieces of one schema go on together, as each costs the same few milliseconds later."""
    run: list[pa.Table] = []
    for piece in pieces:
        if run and (piece.schema != run[0].schema or sum(map(len, run)) >= JOINED_ROWS):
            yield pa.concat_tables(run).combine_chunks()
            run = []
        run.append(piece)
    yield pa.concat_tables(run).combine_chunks()


def _in_type(cells: Cells, kind: pa.DataType | None) -> pd.Series:
    return arrow_series(as_text(cells) if kind is None else cast(cells, kind))
