"""A column of text as an array of its kind, in the type of earlier batches if that holds every value."""

from contextlib import suppress

import numpy as np
import pyarrow as pa

from .arrow import Cells, blank_where, flags, from_pandas, matches, pc, spread_sample
from .booleans import parse_booleans
from .column_types import FLOAT_DIGITS, decimal_type, in_type, named_type
from .dates import ZONED, parse_dates, parse_durations
from .numbers import parse_numbers, plain_digits
from .table import ColumnReading

# A float is written with at most 17 digits and a point.
FLOAT_CHARACTERS = 18


def parse(cells: Cells, reading: ColumnReading) -> tuple[Cells, np.ndarray]:
    """The values, and which cells do not fit. Those are null."""
    earlier = named_type(reading.type)
    if reading.kind == "boolean":
        return parse_booleans(cells)
    if reading.kind == "empty":
        return pa.chunked_array([pa.nulls(len(cells), earlier or pa.null())]), np.zeros(len(cells), bool)
    if reading.kind == "date":
        values, unreadable = _dates(cells, reading.style or "dmy")
    elif earlier is not None and pa.types.is_duration(earlier):
        values, unreadable = _durations(cells, reading.style or ".")
    else:
        values, unreadable = _numbers(cells, reading.style or ".", earlier)
    return in_type(values, earlier), unreadable


def _numbers(cells: Cells, decimal: str, earlier: pa.DataType | None) -> tuple[Cells, np.ndarray]:
    """Integers if no cell is written as a fraction, else floats, or decimals where those would lose digits."""
    if decimal == "." and not matches(cells[:100], "[.eE]").any() and not matches(cells, "[xX]").any():
        with suppress(pa.ArrowInvalid):
            return cells.cast(pa.int64()), np.zeros(len(cells), bool)
    numbers, unreadable = parse_numbers(cells, decimal)
    values = from_pandas(numbers)
    is_whole = not any((np.rint(part) != part).any(where=~np.isnan(part)) for part in (numbers[:100], numbers))
    if is_whole and not flags(pc.match_substring(blank_where(cells, unreadable), decimal)).any():
        with suppress(pa.ArrowInvalid):
            return plain_digits(cells, decimal).cast(pa.int64()), unreadable
    outgrown = earlier is not None and pa.types.is_decimal(earlier) and in_type(values, earlier).type != earlier
    if outgrown or _floats_lose_digits(cells, numbers, decimal):
        digits = plain_digits(cells, decimal)
        parts = pc.extract_regex(digits, r"(?P<whole>\d*)\.?(?P<fraction>\d*)$")
        whole, scale = (pc.max(pc.binary_length(pc.struct_field(parts, part))).as_py() for part in (0, 1))
        with suppress(pa.ArrowInvalid):
            values = digits.cast(decimal_type(max(whole, FLOAT_DIGITS), scale) or pa.string())
    return values, unreadable


def _floats_lose_digits(cells: Cells, numbers: np.ndarray, decimal: str) -> bool:
    """A float that is printed with too many digits loses none of them when it is read back."""
    if (pc.max(pc.binary_length(cells)).as_py() or 0) <= FLOAT_DIGITS:
        return False
    is_long = flags(pc.greater(pc.binary_length(pc.ascii_trim(cells, "+-0., ")), FLOAT_CHARACTERS))
    digits = plain_digits(cells.filter(is_long | (np.abs(numbers) >= 1e13)), decimal).drop_null()
    texts = spread_sample(digits.filter(~matches(digits, "[eEiI]"))).to_pylist()
    return any(
        float(text) and f"{float(text):.{len(text.partition('.')[2])}f}".lstrip("-0") != text.lstrip("+-0")
        for text in texts
    )


def _durations(cells: Cells, decimal: str) -> tuple[Cells, np.ndarray]:
    numbers, unreadable = parse_numbers(cells, decimal)
    seconds = np.where(np.isnan(numbers), parse_durations(cells), numbers)
    unreadable = (unreadable & np.isnan(seconds)) | (np.abs(seconds) > 9e12)
    micros = from_pandas(np.where(unreadable, np.nan, np.rint(seconds * 1e6)))
    return micros.cast(pa.int64(), safe=False).cast(pa.duration("us")), unreadable


def _dates(cells: Cells, order: str) -> tuple[Cells, np.ndarray]:
    """Dates if no cell has a time. Times are in UTC if every one names its zone."""
    times, unreadable = parse_dates(cells, order)
    values = from_pandas(times)
    readable = cells.filter(values.is_valid()) if values.null_count else cells
    if not matches(sample := spread_sample(readable), ":").any():
        return in_type(values, pa.date32()), unreadable
    zone = "UTC" if matches(sample, ZONED).all() and matches(readable, ZONED).all() else None
    if matches(sample, r":\d\d\.\d{6}0*[1-9]").any():
        with suppress(pa.ArrowInvalid):
            return blank_where(cells, np.isnat(times)).cast(pa.timestamp("ns", zone)), unreadable
    return values.cast(pa.timestamp("us", zone)), unreadable
