"""Write rows as CSV, Parquet or Excel, here or in a bucket, or to a SQL table, all at once."""

import re
import tempfile
from collections.abc import Iterable, Iterator
from itertools import takewhile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from fsspec.utils import glob_translate

from ..core.config.addresses import is_bucket, is_database, redacted
from ..core.errors import InputError
from ..core.tables.arrow import arrow_table
from ..core.tables.csv_text import csv_blocks
from ..core.tables.quarantine import beside, origin_of
from ..core.tables.table import Table
from ..core.tables.writing import text_rows, typed_rows
from .atomic import drafted, published
from .secrets import BlockLoader, revealed
from .workbook_output import MAX_ROWS, write_workbook

TEXT_SUFFIXES = (".csv", ".tsv", ".csv.gz")
SUFFIXES = (*TEXT_SUFFIXES, ".parquet", ".xlsx")


def check_destination(out: str, source: str = "") -> None:
    """Refuse, before any work is done, an output that has no known format or would change the source."""
    if is_database(out) or out.startswith("${"):
        return
    if ("://" in out and not is_bucket(out)) or not out.lower().endswith(SUFFIXES):
        raise InputError(
            f"{redacted(out)}: the output must be a database URL, or a file, here or in s3://, gs:// or "
            f"az://, ending in {', '.join(SUFFIXES)}."
        )
    if Path(out).expanduser().is_dir():
        raise InputError(f"{out} is a folder. Name a file for the output.")
    if not source:
        return
    target, origin = (Path(each.removeprefix("file://")).expanduser().resolve() for each in (out, source))
    same = target.exists() and origin.exists() and target.samefile(origin)
    matched = re.fullmatch(glob_translate(origin.as_posix()), target.as_posix())
    if same or matched or target.is_relative_to(origin):
        raise InputError(f"{out} is the source or part of it, and a source is never changed. Choose another output.")


def rows_for(out: str, table: Table, positions: np.ndarray) -> pd.DataFrame:
    """The table's rows in the form that keeps their values in this kind of output."""
    return (text_rows if out.lower().endswith(TEXT_SUFFIXES) else typed_rows)(table, positions)


def scored_rows(out: str, table: Table, positions: np.ndarray, scores: pd.DataFrame) -> pd.DataFrame:
    """Those rows, after their place in the source and before their scores."""
    return beside(rows_for(out, table, positions), origin_of(table, positions), dict(scores.items()))  # pyright: ignore[reportArgumentType]


def write_rows(rows: pd.DataFrame, out: str, table: str = "", load_block: BlockLoader | None = None) -> None:
    write_parts([rows], out, table, load_block)


def write_parts(
    parts: Iterable[pd.DataFrame], out: str, table: str = "results", load_block: BlockLoader | None = None
) -> int:
    """Write frames that have the same columns, one after another. Returns the number of rows."""
    lengths: list[int] = []

    def counted(part: pd.DataFrame) -> pd.DataFrame:
        lengths.append(len(part))
        return part

    parts = map(counted, parts)
    with revealed(out, load_block) as address:
        if is_database(address):
            _replace_rows(parts, address, table)
        elif is_bucket(address):
            _upload(parts, address)
        else:
            with published(Path(address).expanduser()) as draft:
                write_file(parts, draft)
    return sum(lengths)


def _replace_rows(parts: Iterable[pd.DataFrame], address: str, table: str) -> None:
    """Commands keep no state, so they all share one mark."""
    from .databases import connected
    from .databases.database import TableName
    from .databases.loading import apply
    from .databases.ownership import Claim
    from .load_files import Load, LoadTerms

    with tempfile.TemporaryDirectory(prefix="sluicegate-") as folder:
        load = Load.write(Path(folder, "rows"), map(arrow_table, parts), LoadTerms())
        with connected(address, writing=True) as database:
            apply(database, TableName.parse(table), load, Claim("its commands", "commands"))
            database.commit()


def _upload(parts: Iterable[pd.DataFrame], address: str) -> None:
    from .buckets import Bucket

    bucket, key = Bucket.holding(address)
    with tempfile.TemporaryDirectory(prefix="sluicegate-") as folder:
        with drafted(path := Path(folder, Path(key).name), path, durably=False):
            write_file(parts, path)
        bucket.put(key, path)


def write_file(parts: Iterable[pd.DataFrame], path: Path) -> None:
    """In place, in the format of its suffix."""
    if (suffix := path.suffix.lower()) == ".parquet":
        _write_parquet(map(arrow_table, parts), path)
    elif suffix == ".xlsx":
        fitting: list[pa.Table] = []
        for part in takewhile(lambda _: sum(map(len, fitting)) <= MAX_ROWS, parts):
            fitting.append(arrow_table(part))
        write_workbook(pa.concat_tables(fitting, promote_options="permissive"), path)
    else:
        with pa.output_stream(path, compression="gzip" if suffix == ".gz" else None) as file:
            for block in csv_blocks(parts, "\t" if suffix == ".tsv" else ","):
                file.write(block)


def _write_parquet(parts: Iterator[pa.Table], path: Path) -> None:
    from pyarrow.parquet import ParquetWriter

    with ParquetWriter(path, (first := next(parts)).schema) as writer:
        writer.write_table(first)
        for part in parts:
            writer.write_table(part.cast(first.schema))
