"""Decide what each column of a sheet holds, and read it so."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa

from ..errors import InputError, counted, quoted
from .arrow import Cells, as_series, blank_where, matches, pc
from .dates import COMPACT, SERIAL, order_votes, parse_dates
from .gaps import blank_gap_words, tidy_text
from .grid import Sheet, as_text
from .names import find_column, match_names, sounds_like_date, sounds_like_id
from .numbers import CURRENCY, cast_plain, decimal_votes, parse_numbers, plain_digits
from .options import ReadOptions
from .table import ColumnReading, Reading, Table
from .values import Kind, kind_of, to_measure

SAMPLE_CELLS = 1000
MIN_READABLE, STRAY_SHARE = 0.7, 0.05
EXACT_INTEGERS = 2.0**53
T = TypeVar("T")


@dataclass(frozen=True)
class Survey:
    """What a column's cells say about its kind, and for which decimal mark or date order they speak."""

    kind: Kind
    votes: dict[str, int]
    example: str = ""
    cells: int = 0

    @property
    def is_firm(self) -> bool:
        """Whether more cells speak than might be mistyped."""
        most = max((count for style, count in self.votes.items() if style not in ("either", "doubt")), default=0)
        return most > max(self.cells * STRAY_SHARE, self.cells > 4)


class Ambiguous(InputError):
    """Nothing settles a column's decimal mark or date order."""


def type_sheet(sheet: Sheet, options: ReadOptions, known: Reading | None = None) -> Table:
    """Type every column. Options overrule the `known` reading of earlier batches, which overrules guesses."""
    earlier = known.columns if known else {}
    renamed = {found: name for name, found in match_names(earlier, sheet.columns).items()}
    columns = {renamed.get(name, name): cells for name, cells in sheet.columns.items()}
    columns = {name: columns[name] for name in [*(name for name in earlier if name in columns), *columns]}
    stated: dict[str, Kind] = {name: column.kind for name, column in earlier.items() if column.kind != "empty"}
    stated |= {find_column(name, columns, "--types"): kind for name, kind in options.types.items()}
    native = {
        name: column
        for name, cells in columns.items()
        if (column := _native(cells)) is not None and _needs_no_parsing(column, stated.get(name), options.missing)
    }
    written = {name: as_text(cells) for name, cells in columns.items() if name not in native}
    texts = {name: _blank_stated_gaps(cells, options.missing) for name, cells in written.items()}

    # The cells of a row that does not line up belong to other columns, so they have no say.
    lined_up = np.delete(np.arange(len(sheet.rows)), list(sheet.malformed)) if sheet.malformed else None
    telling = texts if lined_up is None else {name: cells.take(lined_up) for name, cells in texts.items()}
    surveys = _for_each(texts, lambda name: _survey(name, telling[name], stated.get(name), sheet.declared))
    pointed = {renamed.get(name, name) for name in sheet.pointed}
    tallies = {True: Counter[str](), False: Counter[str]()}
    for name, survey in surveys.items():
        tallies[survey.is_firm].update({} if name in pointed else survey.votes)
    readings = {name: ColumnReading(kind=stated.get(name) or kind_of(column)) for name, column in native.items()}
    for name, survey in surveys.items():
        if name in pointed and survey.kind == "number":
            style = "."
        else:
            style = _settle_style(name, survey, tallies, options, earlier.get(name), sheet.separator)
        readings[name] = ColumnReading(kind=survey.kind, style=style)
    parsed = _for_each(texts, lambda name: _parse(texts[name], readings[name]))
    values = pd.DataFrame({name: native[name] if name in native else parsed[name] for name in columns}, copy=False)
    notes = [note for name in texts if (note := _unreadable_note(name, values[name], readings[name], sheet.rows))]
    reading = Reading(options=options, columns={name: readings[name] for name in columns})
    return Table(values, written, sheet.rows, reading, (*sheet.notes, *notes), sheet.malformed, sheet.files)


def _for_each(names: Collection[str], work: Callable[[str], T]) -> dict[str, T]:
    # Arrow releases the interpreter lock.
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        return dict(zip(names, pool.map(work, names)))


def _native(cells: Cells) -> pd.Series | None:
    """A column whose source declared numbers, times or truth values."""
    if pa.types.is_integer(cells.type):
        nullable = pd.UInt64Dtype() if cells.type == pa.uint64() else pd.Int64Dtype()
        return cells.to_pandas(types_mapper={cells.type: nullable}.get if cells.null_count else None)
    if pa.types.is_date(cells.type):
        return cells.cast(pa.timestamp("us")).to_pandas()
    if pa.types.is_floating(cells.type) or pa.types.is_timestamp(cells.type):
        return cells.to_pandas()
    return cells.to_pandas().astype("boolean") if pa.types.is_boolean(cells.type) else None


def _needs_no_parsing(column: pd.Series, stated: Kind | None, missing: list[str]) -> bool:
    kind = kind_of(column)
    if stated == "text" or (stated and kind not in (stated, "empty")):
        return False
    return not (
        missing and kind == "number" and column.isin(pd.to_numeric(pd.Series(missing), errors="coerce").dropna()).any()
    )


def _blank_stated_gaps(cells: Cells, spellings: list[str]) -> Cells:
    if not spellings:
        return cells
    return blank_where(cells, pc.is_in(pc.utf8_trim_whitespace(cells), pa.array(spellings, cells.type)))


def _spread_sample(cells: Cells) -> Cells:
    if len(cells) <= SAMPLE_CELLS:
        return cells
    rows, starts = np.linspace(0, len(cells) - 1, SAMPLE_CELLS).astype(int), np.cumsum([0, *map(len, cells.chunks)])
    # Taking from the whole column would join its chunks first.
    parts = np.split(rows, np.searchsorted(rows, starts[1:-1]))
    taken = [chunk.take(part - start) for chunk, part, start in zip(cells.chunks, parts, starts) if len(part)]
    return pa.chunked_array([pa.concat_arrays(taken)])


def _survey(name: str, cells: Cells, stated: Kind | None, declared: bool) -> Survey:
    present = _spread_sample(cells).drop_null()
    if len(present) < min(SAMPLE_CELLS / 2, len(cells) - cells.null_count):
        present = _spread_sample(cells.drop_null())
    sample = blank_gap_words(present).drop_null()
    if not len(sample):
        sample = blank_gap_words(cells).drop_null()[:SAMPLE_CELLS]
    kind = stated or (_guess_kind(name, sample, cells, declared) if len(sample) else _kind_of_gaps(cells))
    if kind == "number":
        votes, count = decimal_votes(sample), len(sample)
        if votes["either"] and not (votes["."] or votes[","]):
            votes, count = decimal_votes(cells), len(cells) - cells.null_count
        marked = sample.filter(matches(sample, r"[.,]\d{3}(\D|$)" if votes["either"] else "[.,]"))
        return Survey(kind, votes, next(iter(marked.to_pylist()), ""), count)
    if kind == "date" and len(sample) and not matches(sample, r"^\d{4}").all():
        return Survey(kind, order_votes(cells), sample[0].as_py(), len(cells) - cells.null_count)
    return Survey(kind, {})


def _kind_of_gaps(cells: Cells) -> Kind:
    return "text" if matches(cells, r"(?i)^(none|unknown|nil)$").any() else "empty"


def _guess_kind(name: str, sample: Cells, cells: Cells, declared: bool) -> Kind:
    odd = parse_numbers(sample, ".")[1]
    if odd.any():
        odd = odd & parse_numbers(sample, ",")[1]
    if 1 - odd.mean() < (MIN_READABLE if len(sample) > 10 else 0.6):
        not_dates = parse_dates(sample, "dmy")[1] & parse_dates(sample, "mdy")[1]
        return "date" if 1 - not_dates.mean() >= MIN_READABLE else "text"
    if sounds_like_date(name) and matches(sample, f"{SERIAL}|{COMPACT}").all():
        return "date"
    if (plain := cast_plain(sample)) is not None and (plain != np.rint(plain)).any():
        return "number"
    if pc.count_distinct(pc.struct_field(pc.extract_regex(sample, f"(?P<sign>{CURRENCY})"), "sign")).as_py() > 1:
        return "text"
    if not matches(sample, r"^\+?\d+$")[~odd].all():
        return "number"
    # Whole numbers may be codes. Any cell can show that, so all are searched.
    if odd.mean() > 0.05 and len(pc.unique(sample)) <= 12 and odd.sum() > 2:
        return "text"  # a scale such as 0, 1, 2, 3+
    if declared and not odd.any() and (sounds_like_id(name) or matches(sample, r"^\d{5,}$").all()):
        return "text"
    is_whole = pc.ascii_is_decimal(cells)
    all_whole = pc.all(is_whole).as_py()
    strangers = blank_gap_words(cells[:0] if all_whole else cells.filter(pc.invert(is_whole))).drop_null()
    lettered = matches(strangers, r"^([A-Za-z]+[-/]?\d[\w-]*|\d{3,}[A-Za-z]{1,2}|\d+-\d+)$").sum()
    if lettered > (0 if sounds_like_id(name) else 2) or matches(strangers, r"^\+\d{8,}$").any():
        return "text"
    digits = cells if all_whole else pc.ascii_trim_whitespace(cells)
    lengths = pc.binary_length(digits)
    if pc.max(lengths).as_py() > 15 and matches(digits.filter(pc.greater(lengths, 15)), r"^\d+$").any():
        return "text"
    padded = pc.and_(pc.less(digits, "1"), pc.greater(lengths, 1))
    if pc.any(padded).as_py() and matches(digits.filter(padded), r"^0\d+$").any():
        # Zero is no id, so a padded column in which it recurs holds quantities.
        return (
            "number"
            if matches(sample, "^0+$").mean() > 0.1 and len(sample) > 20 and not sounds_like_id(name)
            else "text"
        )
    return "number"


def _settle_style(
    name: str,
    survey: Survey,
    tallies: dict[bool, Counter[str]],
    options: ReadOptions,
    earlier: ColumnReading | None,
    separator: str | None,
) -> str | None:
    """The option, else what the column shows, else the other columns, else earlier batches.

    `tallies` holds the votes of all columns, by whether they are firm. The others never overrule what is usual.
    """
    if not survey.votes:
        return earlier.style if earlier and earlier.kind == survey.kind else None
    is_number = survey.kind == "number"
    styles = (".", ",") if is_number else ("dmy", "mdy")
    if stated := options.decimal if is_number else options.date_order:
        return stated
    if earlier and earlier.style == "ymd":
        return "ymd"  # no cell can show it, so only a person can have said it
    has_point = is_number and "." in survey.example
    usual = "." if has_point and separator == "," else earlier.style if earlier and earlier.style in styles else None
    own, firm, weak = (_winner(votes, styles) for votes in (survey.votes, tallies[True], tallies[False]))
    if own and (survey.is_firm or not survey.votes["either"] or own == firm):
        return own
    # Columns of one file seldom differ in date order, but one may well have been typed with another decimal mark.
    if found := (usual or own) if own and is_number else (firm or usual or own or weak):
        return found
    if not survey.votes["either"]:
        return None
    if is_number and (separator == "," or (has_point and separator != ";" and not survey.votes.get("doubt"))):
        return "."
    choice = (
        'have a decimal mark or a thousands mark. Say which with --decimal "." or --decimal ","'
        if is_number
        else "have the day, the month or the year first. Say which with --date-order dmy, mdy or ymd"
    )
    raise Ambiguous(f"Column {quoted(name)} is ambiguous: values such as {quoted(survey.example)} may {choice}.")


def _winner(votes: Mapping[str, int], styles: tuple[str, ...]) -> str | None:
    best = max(styles, key=lambda style: votes.get(style, 0))
    return best if votes.get(best) else None


def _parse(cells: Cells, reading: ColumnReading) -> pd.Series:
    if reading.kind == "text":
        return as_series(tidy_text(cells))
    if reading.kind == "date":
        values, unreadable = parse_dates(cells, reading.style or "dmy")
    else:
        values, unreadable = parse_numbers(cells, reading.style or ".")
    column = pd.Series(values, copy=False)
    if unreadable.any():
        column = column.astype(object)
        column[unreadable] = cells.filter(unreadable).to_pylist()
    elif (
        reading.kind == "number"
        and len(values)
        and (values[0] == np.rint(values[0]))
        and (values == np.rint(values)).all()
    ):
        if np.abs(values).max() < EXACT_INTEGERS:
            return column.astype("int64")
        if matches(digits := plain_digits(cells, reading.style or "."), r"^-?\d+$").all():
            return pd.Series([int(text) for text in digits.to_pylist()])
    return column


def _unreadable_note(name: str, column: pd.Series, reading: ColumnReading, rows: np.ndarray) -> str | None:
    if column.dtype != object or not (odd := np.flatnonzero(to_measure(column, reading.kind, reading.style)[1])).size:
        return None
    return (
        f"Column {quoted(name)}: {counted(len(odd), 'cell')} cannot be read as a {reading.kind}, "
        f"such as {quoted(column.iloc[odd[0]])} in row {rows[odd[0]]}."
    )
