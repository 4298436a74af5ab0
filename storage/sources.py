"""Read any source into a typed table."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from os import PathLike, fspath
from pathlib import Path

import pandas as pd
import pyarrow as pa

from ..core.config.addresses import is_database, redacted
from ..core.config.checking import validated
from ..core.errors import InputError
from ..core.tables.identity import exact_hashes
from ..core.tables.options import ReadOptions
from ..core.tables.quarantine import ROW_ID, decisions_in, without_bookkeeping
from ..core.tables.reading import type_sheet
from ..core.tables.sheet import Sheet
from ..core.tables.stacking import stack_sheets, type_files, with_folder_columns
from ..core.tables.table import Reading, Table
from ..core.tables.writing import frame_of, in_standard_style
from .fetching import check_size, fetch, with_retries
from .formats import read_sheet
from .listing import list_files
from .secrets import BlockLoader, revealed

QUARANTINE_HEADER = re.compile(rb"[^\r\n]*" + ROW_ID.encode())


def read_table(
    source: str | PathLike[str],
    *,
    format: str | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    quoting: str | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
    header_row: int | None = None,
    keep_footer: bool = False,
    sheet: str | None = None,
    one_page: bool = False,
    table: str | None = None,
    query: str | None = None,
    types: Mapping[str, str] | None = None,
    missing: Sequence[str] | None = None,
    detect_codes: bool = True,
) -> pd.DataFrame:
    """Read a table, with one type for each column.

    A cell that does not fit its column stays there as text, and a missing-value code such as -200 stays as written.
    Every option is inferred if it is left out. If that is not possible, the `InputError` names the option to give.

    Parameters
    ----------
    source : str or path
        A file, folder, glob, URL or database URL.
    format : {"csv", "excel", "parquet", "json"}, optional
        The file's format.
    encoding : str, optional
        Any Python codec.
    separator : str, optional
        One character, "tab" or "space".
    quoting : {"standard", "backslash", "none"}, optional
        Whether a quote inside quotes is doubled or escaped, or quotes are ordinary characters.
    decimal : {".", ","}, optional
        The decimal mark.
    date_order : {"dmy", "mdy", "ymd"}, optional
        Whether 01/02/24 has the day, the month or the year first.
    header_row : int, optional
        The row of column names, from 1; 0 if there is none.
    keep_footer : bool, default=False
        Read closing totals and footnotes as data.
    sheet, table, query : str, optional
        What to read from a workbook or a database.
    one_page : bool, default=False
        Read a page of JSON although it tells of further pages.
    types : dict, optional
        By column: "number", "date", "boolean" or "text".
    missing : list of str, optional
        More spellings of a missing value.
    detect_codes : bool, default=True
        Whether the gate takes a recurring -200 or 9999 as a missing value.

    Returns
    -------
    DataFrame

    Examples
    --------
    >>> from sluicegate.storage import read_table
    >>> read_table("data/examples/films.csv", types={"movieId": "text"})["movieId"].head(2).tolist()
    ['1', '2']
    """
    given = {name: value for name, value in locals().items() if name != "source" and value is not None}
    return frame_of(read_source(fspath(source), validated(ReadOptions, given)))


def read_source(
    source: str,
    options: ReadOptions,
    known: Reading | None = None,
    load_block: BlockLoader | None = None,
    on_content: Callable[[bytes], None] = lambda content: None,
    only: str | None = None,
) -> Table:
    """`known` is how earlier batches were read. `on_content` sees the bytes of each file, to hash them.

    A database is asked for `only` one column, if that is all that is wanted.
    """
    options = options.over(known.options) if known else options
    try:
        with revealed(source, load_block) as address:
            if is_database(address):
                found = with_retries(lambda: _read_database(address, options, only))
                on_content(exact_hashes(found.columns, len(found.rows)).tobytes())
            else:
                found = _read_sheets(address, options, on_content)
        return type_source(found, options, known)
    except InputError as error:
        raise type(error)(f"{redacted(source)}: {error}") from None
    finally:
        pa.default_memory_pool().release_unused()  # NumPy, which does the rest of a run, cannot use what Arrow holds


def type_source(
    found: Sheet | dict[str, Sheet], options: ReadOptions, known: Reading | None, is_all: bool = True
) -> Table:
    """From one sheet, or one for each file. Only if they are all of a source may they be quarantine files."""
    sheets = {"It": found} if isinstance(found, Sheet) else found
    if not (fed_back := [file for file, sheet in sheets.items() if ROW_ID in sheet.columns]):
        return type_sheet(found, options, known) if isinstance(found, Sheet) else type_files(found, options, known)
    if len(fed_back) < len(sheets) or not is_all:  # the others would get only the few checks that a supplement gets
        raise InputError(f"{fed_back[0]} is a quarantine file among data files. Move it, and give it as --decisions.")
    return _supplement(found if isinstance(found, Sheet) else stack_sheets(found), known)


def options_for(content: bytes, options: ReadOptions) -> ReadOptions:
    """We wrote a quarantine file, so the source's encoding and layout say nothing about it."""
    return ReadOptions(keep_footer=True) if QUARANTINE_HEADER.match(content) else options


def _supplement(sheet: Sheet, known: Reading | None) -> Table:
    rows = without_bookkeeping(sheet.where(decisions_in(sheet) != "drop"))
    options = ReadOptions(missing=known.options.missing if known else [])
    return replace(type_sheet(rows, options, known and in_standard_style(known)), supplement=True)


def _read_database(address: str, options: ReadOptions, only: str | None) -> Sheet:
    from .databases import connected
    from .databases.reading import Selectable, joined

    with connected(address) as database:
        relation = Selectable.of(database, options)
        return joined(relation.sheets([relation.column(only, "references")], order=()) if only else relation.sheets())


def _read_sheets(address: str, options: ReadOptions, on_content: Callable[[bytes], None]) -> Sheet | dict[str, Sheet]:
    """One sheet, or for a folder or glob one for each file."""
    folders = with_retries(lambda: list_files(address))
    files, sheets, size = list(folders), {}, 0
    if len(files) > 1:  # they may be all the pages
        options = options.model_copy(update={"one_page": True})
    for file in files:
        try:
            content = with_retries(lambda file=file: fetch(file))
            check_size(size := size + len(content))
            on_content(content)
            if folders[file]:
                on_content(repr(folders[file]).encode())
            sheet = read_sheet(content, Path(file).name, options_for(content, options))
            sheets[file] = with_folder_columns(sheet, folders[file])
        except InputError as error:
            raise error if file == address else type(error)(f"{Path(file).name}: {error}") from None
    if files == [address]:
        return sheets[address]
    return {redacted(file): sheet for file, sheet in sheets.items()}
