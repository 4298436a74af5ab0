"""A row's identity: the hashes of its cells, read as the kinds that its contract states."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from .arrow import Cells, as_series, flags
from .column_types import Kind
from .keys import hash_column, hash_texts, mix, salts_of
from .names import match_names
from .sheet import as_text
from .table import Reading, Table
from .values import kind_of, to_booleans, to_numbers, to_text, to_times

# In a key, every microsecond of a date counts, and every space of declared text. In a row's id they do not.
INSTANT, LITERAL = "instant", "literal"


def key_kinds(key: Sequence[str], kinds: Mapping[str, str]) -> dict[str, str]:
    return {name: {"date": INSTANT, "text": LITERAL}.get(kinds[name], kinds[name]) for name in key}


def kind_as_read(name: str, column: pd.Series, reading: Reading) -> Kind:
    """Some rows may hold nothing but the unreadable cells of a column that was read as numbers."""
    read = reading.columns.get(name)
    return read.kind if read and column.dtype == object and read.kind != "empty" else kind_of(column)


def kinds_of(frame: pd.DataFrame, reading: Reading) -> dict[str, Kind]:
    return {str(name): kind_as_read(str(name), column, reading) for name, column in frame.items()}


def as_kind(column: pd.Series, kind: str, style: str | None) -> tuple[pd.Series, np.ndarray]:
    """The column as checks and models see it, and a mask of its unreadable cells."""
    if kind == "text":
        return to_text(column), np.zeros(len(column), bool)
    if kind == "boolean":
        return to_booleans(column)
    values, unreadable = to_times(column, style) if kind == "date" else to_numbers(column)
    is_whole = column.dtype.kind in "iu" and kind == "number"
    return _whole_numbers(column, values) if is_whole else pd.Series(values, column.index, copy=False), unreadable


def _whole_numbers(column: pd.Series, values: np.ndarray) -> pd.Series:
    """Floats where values are missing, unless that would merge long ids."""
    unsigned = column.dtype.kind == "u" and column.dtype.itemsize == 8  # pyright: ignore[reportAttributeAccessIssue]
    if not column.hasnans:
        return column.astype("uint64" if unsigned else "int64")
    if (np.abs(values) > 2.0**53).any():
        return column.astype("UInt64" if unsigned else "Int64")
    return pd.Series(values, column.index, copy=False)


def _cell_hashes(frame: pd.DataFrame, kinds: Mapping[str, str], reading: Reading) -> Iterator[tuple[str, np.ndarray]]:
    for name, spelled in match_names(kinds, frame.columns).items():
        column, read = frame[spelled], reading.columns.get(name)
        kind = kind_as_read(name, column, reading) if kinds[name] == "empty" else kinds[name]
        if kind == LITERAL:
            codes, labels = pd.factorize(column if column.dtype == "str" else to_text(column))
            yield name, np.append(hash_texts(labels.to_numpy(object)) * (labels != ""), np.uint64(0))[codes]
            continue
        typed, unreadable = as_kind(column, "date" if kind == INSTANT else kind, read and read.style)
        hashes = (
            hash_column(typed)
            if kind != INSTANT
            else (typed.to_numpy().view(np.uint64) + np.uint64(1)) * typed.notna().to_numpy()
        )
        if unreadable.any():
            hashes[unreadable] = hash_column(column[unreadable].astype("str"))
        yield name, hashes


def hash_as(frame: pd.DataFrame, kinds: Mapping[str, str], reading: Reading) -> np.ndarray:
    """A hash of each row in those of these columns that it has; 0 if all of its cells there are missing."""
    total, filled = np.zeros(len(frame), np.uint64), np.zeros(len(frame), bool)
    salts = dict(zip(kinds, salts_of(kinds)))
    for name, hashes in _cell_hashes(frame, kinds, reading):
        total += mix(hashes, salts[name])
        filled |= hashes != 0
    return total * filled


def hash_table(rows: Table | pd.DataFrame, kinds: Mapping[str, str], reading: Reading) -> np.ndarray:
    """As `hash_as`, with the text of a key as its source declared it."""
    if not isinstance(rows, Table):
        return hash_as(rows, kinds, reading)
    literal = {
        name: as_series(rows.cells[name])
        for name in rows.verbatim
        if kinds.get(name) == LITERAL and name in rows.values
    }
    return hash_as(rows.values.assign(**literal) if literal else rows.values, kinds, reading)


def hash_cells(frame: pd.DataFrame, kinds: Mapping[str, str], reading: Reading, order: Sequence[str]) -> np.ndarray:
    """A 32-bit hash of each cell, with the columns in this `order`; 0 for a column that is not there."""
    cells, places = np.zeros((len(frame), len(order)), np.uint32), {name: at for at, name in enumerate(order)}
    for name, hashes in _cell_hashes(frame, kinds, reading):
        cells[:, places[name]] = (mix(hashes) >> np.uint64(32)) | np.uint64(1)
    return cells


def exact_hashes(columns: Mapping[str, Cells], rows: int) -> np.ndarray:
    """A hash of each row that any edit changes, even of a space or a last digit, which its id does not see."""
    total = np.zeros(rows, np.uint64)
    for salt, cells in zip(salts_of(columns), columns.values()):
        total += mix(np.concatenate([total[:0], *map(_exact, cells.chunks)]), salt)
    return total


def _exact(cells: Cells) -> np.ndarray:
    kind, types = cells.type, pa.types
    if types.is_integer(kind) or types.is_floating(kind) or (types.is_temporal(kind) and kind.bit_width <= 64):
        bits = cells.view(pa.type_for_alias(f"uint{kind.bit_width}"))
        return (bits.fill_null(0).to_numpy().astype(np.uint64) + np.uint64(1)) * flags(cells.is_valid())
    text = cells.cast(pa.string()) if types.is_decimal(kind) else as_text(pa.chunked_array([cells])).combine_chunks()
    labels = text.dictionary_encode()
    hashes = np.append(hash_texts(labels.dictionary.to_numpy(zero_copy_only=False)), np.uint64(0))
    return hashes[labels.indices.fill_null(-1).to_numpy()]
