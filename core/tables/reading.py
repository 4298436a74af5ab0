"""Give each column of a sheet its one type."""

from collections import ChainMap
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from ..errors import counted, listed, private, quoted
from .arrow import Cells, as_cells, as_series, blank_where, is_text, pc
from .column_types import Kind, in_type, kind_of_type, named_type, to_series, type_name
from .kinds import are_padded_codes, infer_kind, sample_of
from .missing import tidy_text
from .names import find_column, match_names
from .numbers import decimal_votes, parse_numbers
from .options import ReadOptions
from .parsing import parse
from .sheet import Origin, Sheet, as_text
from .styles import Styles, Survey, survey
from .table import ColumnReading, Reading, Table
from .values import to_measure, to_numbers

# With fewer rows, starting threads costs more than they save.
THREADED_ROWS = 2000


@dataclass(frozen=True)
class TypedColumn:
    cells: Cells
    values: pd.Series
    reading: ColumnReading


def type_sheet(sheet: Sheet, options: ReadOptions, known: Reading | None = None) -> Table:
    """A kind comes from the options, else from the `known` earlier batches, else the source's type, else the cells."""
    earlier, source_names = known.columns if known else {}, tuple(sheet.columns)
    sheet = _in_known_names(_with_named_fields(sheet, [*earlier, *options.types]), earlier)
    stated = dict(earlier)
    ruled = known.stated if known else {}
    given: dict[str, Kind] = {name: ruled[written] for written, name in match_names(ruled, sheet.columns).items()}
    given |= {find_column(name, sheet.columns, "--types"): kind for name, kind in options.types.items()}
    for name, kind in given.items():
        if name not in stated or stated[name].kind != kind or stated[name].type == "string":
            # A rule that calls a list or a UUID text leaves it its type.
            is_opaque = name in ruled and name not in sheet.plain and kind_of_type(sheet.columns[name].type) == "text"
            stated[name] = ColumnReading(kind=kind, type="string" if kind == "text" and not is_opaque else None)
    origins: dict[str, Origin] = {name: sheet.origins.get(name, "written") for name in sheet.columns}
    plain = {
        name: column for name, column in sheet.plain.items() if not options.missing and _speaks_for_all(column.sample)
    }
    others = {name: sheet.columns[name] for name in sheet.columns if name not in plain}
    typed = {
        name: column
        for name, cells in others.items()
        if (column := _as_stored(cells, origins[name], stated.get(name), options.missing))
    }
    stored = {name: column.cells for name, column in typed.items()}
    written = {name: as_text(cells) for name, cells in others.items() if name not in typed}
    texts = {
        name: plain[name].sample if name in plain else _blank_stated_missing(written[name], options.missing)
        for name in sheet.columns
        if name not in typed
    }
    readings, notes = _infer(texts, sheet, origins, stated, options)

    def parsed(name: str) -> TypedColumn:
        reading = readings[name]
        if name in plain and (column := _as_scanned(plain[name].values, reading)):
            return column
        return _parsed(sheet.columns[name] if name in plain else texts[name], reading)

    typed |= _for_each(texts, parsed, len(sheet.rows))
    notes += [note for name in texts if (note := _unreadable_note(name, typed[name], sheet.rows))]
    return Table(
        pd.DataFrame({name: typed[name].values for name in sheet.columns}, copy=False),
        ChainMap(stored | written, sheet.columns),  # pyright: ignore[reportArgumentType]
        sheet.rows,
        Reading(options=options, columns={name: typed[name].reading for name in sheet.columns}),
        (*sheet.notes, *notes),
        sheet.malformed,
        sheet.files,
        verbatim=frozenset(name for name in texts if origins[name] == "declared" and readings[name].kind == "text"),
        source_names=source_names,
        plain=plain,
    )


def _speaks_for_all(sample: Cells) -> bool:
    """It does not if it has few values, or leaves the decimal mark open."""
    votes = decimal_votes(present := sample_of(sample))
    return len(present) > 20 and (votes["."] > 0 or not (votes["either"] or votes[","]))


def _as_scanned(numbers: Cells, reading: ColumnReading) -> TypedColumn | None:
    earlier = named_type(reading.type)
    if reading.kind != "number" or reading.style == "," or (earlier is not None and pa.types.is_duration(earlier)):
        return None
    numbers = in_type(numbers, earlier)
    return TypedColumn(numbers, to_series(numbers), _with_type_of(numbers, reading))


def _with_type_of(array: Cells, reading: ColumnReading) -> ColumnReading:
    """Numbers that outputs get as text, for their leading zeros, stay so."""
    stays_text = reading.kind == "number" and reading.type == "string"
    return reading if stays_text else reading.model_copy(update={"type": type_name(array.type)})


def _for_each[T](names: Collection[str], work: Callable[[str], T], n_rows: int) -> dict[str, T]:
    if n_rows < THREADED_ROWS:
        return {name: work(name) for name in names}
    # Arrow releases the interpreter lock.
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        return dict(zip(names, pool.map(work, names)))


def _with_named_fields(sheet: Sheet, wanted: list[str]) -> Sheet:
    """A struct is passed through whole, unless one of its fields is asked for as `column.field`."""
    parents = {name.partition(".")[0] for name in wanted if "." in name and name not in sheet.columns}
    if not (split := [name for name in parents & set(sheet.columns) if pa.types.is_struct(sheet.columns[name].type)]):
        return sheet
    fields = pa.table({name: sheet.columns[name] for name in sorted(split)}).flatten()
    columns = {name: cells for name, cells in sheet.columns.items() if name not in split}
    origins: dict[str, Origin] = dict.fromkeys(fields.column_names, "declared")
    return replace(sheet, columns=columns | dict(zip(origins, fields.columns)), origins=sheet.origins | origins)


def _in_known_names(sheet: Sheet, earlier: Collection[str]) -> Sheet:
    found = match_names(earlier, sheet.columns)
    taken = set(found.values())
    return sheet.named(found | {name: name for name in sheet.columns if name not in taken})


def _as_stored(cells: Cells, origin: Origin, stated: ColumnReading | None, missing: list[str]) -> TypedColumn | None:
    """A column in the source's own type, unless it is text or is wanted as another kind."""
    if is_text(cells.type):
        return None
    if origin != "declared" or pa.types.is_null(cells.type):
        cells = in_type(cells, named_type(stated and stated.type))
    kind = kind_of_type(cells.type)
    if pa.types.is_decimal(cells.type) and not cells.type.scale and in_type(cells, pa.int64()).type != pa.int64():
        kind = "text"  # ids, which floats would merge
    if stated and stated.kind not in (kind, "empty"):
        if stated.kind != "text" or stated.type == "string":
            return None
        kind = "text"
    if is_text(cells.type):
        return None
    if missing and kind == "number":
        is_missing = np.isin(to_numbers(to_series(cells))[0], parse_numbers(as_cells(missing))[0])
        cells = blank_where(cells, is_missing) if is_missing.any() else cells
    values = as_series(tidy_text(as_text(cells))) if kind == "text" else to_series(cells)
    return TypedColumn(cells, values, ColumnReading(kind=kind, type=type_name(cells.type)))


def _blank_stated_missing(cells: Cells, spellings: list[str]) -> Cells:
    if not spellings:
        return cells
    return blank_where(cells, pc.is_in(pc.utf8_trim_whitespace(cells), pa.array(spellings, cells.type)))


def _infer(
    texts: Mapping[str, Cells],
    sheet: Sheet,
    origins: Mapping[str, Origin],
    stated: Mapping[str, ColumnReading],
    options: ReadOptions,
) -> tuple[dict[str, ColumnReading], list[str]]:
    """The kind and style of each column of text, with the type that it had before."""
    # The cells of a row that does not line up belong to other columns, so they have no say.
    lined_up = np.delete(np.arange(len(sheet.rows)), list(sheet.malformed)) if sheet.malformed else None
    kinds: dict[str, Kind] = {name: column.kind for name, column in stated.items() if column.kind != "empty"}
    kept_as_text, gained_zeros, given = set(), set(), match_names(options.types, texts).values()

    def survey_of(name: str) -> Survey:
        cells = texts[name] if lined_up is None else texts[name].take(lined_up)
        if kinds.get(name) == "text":
            return Survey("text")
        sample = sample_of(cells)
        kind = kinds.get(name) or infer_kind(name, sample, cells)
        if kinds.get(name) == "number" and name not in given and are_padded_codes(name, sample, cells):
            gained_zeros.add(name)
        overruled = {"declared": ("number", "date", "boolean", "empty"), "quoted": ("number", "boolean")}
        if name not in kinds and kind in overruled.get(origins[name], ()):
            kept_as_text.update([name] * (kind != "empty"))
            return Survey("text")
        return Survey(kind) if origins[name] == "stored" and kind == "number" else survey(kind, sample, cells)

    surveys = _for_each(texts, survey_of, len(sheet.rows))
    styles, readings = Styles(surveys.values(), options, sheet.separator), {}
    for name, found in surveys.items():
        if name not in kinds and styles.holds_lists(found):
            found = Survey("text")
        before = stated.get(name)
        is_stored = origins[name] == "stored" and found.kind == "number"
        style = "." if is_stored else styles.settle(name, found, before)
        # With new leading zeros, models go on seeing numbers, and outputs get text.
        stored_as = "string" if name in gained_zeros else before and before.type
        readings[name] = ColumnReading(kind=found.kind, style=style, type=stored_as)
    note = (
        f"The source stores {listed([name for name in texts if name in kept_as_text], 20)} as text, and it stays text. "
        "To convert a column, give --types COLUMN=number, date or boolean."
    )
    return readings, [note] if kept_as_text else []


def _parsed(cells: Cells, reading: ColumnReading) -> TypedColumn:
    """A cell that does not fit stays among the values, as text."""
    if reading.kind == "text":
        return TypedColumn(cells, as_series(tidy_text(cells)), ColumnReading(kind="text", type="string"))
    array, unreadable = parse(cells, reading)
    values = as_series(array) if is_text(array.type) else to_series(array)
    if unreadable.any():
        values = values.astype(object).where(values.notna(), np.nan)
        values[unreadable] = cells.filter(unreadable).to_pylist()
    return TypedColumn(cells, values, _with_type_of(array, reading))


def _unreadable_note(name: str, column: TypedColumn, rows: np.ndarray) -> str | None:
    values, reading = column.values, column.reading
    if values.dtype != object or not (odd := np.flatnonzero(to_measure(values, reading.kind, reading.style)[1])).size:
        return None
    return (
        f"Column {quoted(name)}: {counted(len(odd), 'cell')} cannot be read as a {reading.kind}, "
        f"such as {private(values.iloc[odd[0]])} in row {rows[odd[0]]}."
    )
