"""Dates as people write them. Times with a zone are converted to UTC."""

from contextlib import suppress
from datetime import timedelta

import numpy as np
import pandas as pd
import pyarrow as pa

from .arrow import Cells, flags, matches, pc
from .missing import blank_missing_words

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
NAMED_MONTH = rf"(?P<month>{'|'.join(MONTHS)})[a-z]*\.?"
WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
CLOCK = (
    r"(?:(?:t|,? +)(?P<hour>\d\d?)[:.](?P<minute>\d\d)(?:[:.](?P<second>\d\d(?:\.\d+)?))? ?(?P<half>[ap]m)?"
    r" ?(?:z|utc|gmt)?(?:(?P<zone>[+-]\d\d):?(?P<zone_minute>\d\d)?)?)?$"
)
YEAR = r"(?P<year>\d{4}|\d\d)"
# In the last layout `day` and `month` may be either way round.
LAYOUTS = (
    r"^(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
    r"^(?P<year>(?:19|20)\d\d)(?P<month>\d\d)(?P<day>\d\d)",
    rf"^{WEEKDAY}(?P<day>\d\d?)(?:st|nd|rd|th|\.)?[- /]?{NAMED_MONTH}[- /,]*{YEAR}",
    rf"^{WEEKDAY}{NAMED_MONTH}[- ](?P<day>\d\d?)(?:st|nd|rd|th)?[-, ]+{YEAR}",
    rf"^(?P<day>\d\d?)[-/.](?P<month>\d\d?)[-/.]{YEAR}",
)
SERIAL = r"^[2-6]\d{4}([.,]\d+)?$"  # a spreadsheet's count of days, from 1954 to 2091
COMPACT = r"^(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d$"
ZONED = r"(?i):\d\d(\.\d+)? ?([ap]m)? ?(z|utc|gmt|[+-]\d\d(:?\d\d)?)\s*$"
DURATION = r"^\s*(?P<sign>-?)(?P<hours>\d{1,9}):(?P<minutes>[0-5]\d)(?::(?P<seconds>[0-5]\d(?:\.\d+)?))?\s*$"
ISO = r"^\d{4}-\d\d-\d\d"
# 18.00.00 is a time and 1.2.10 a version, so a dotted date needs its century or two digits in each part.
NOT_A_DATE = r"^(\d\.\d\d?|\d\d\.\d)\.\d\d$"


def _fields(text: Cells, layout: str) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    parts = pc.extract_regex(text, layout + CLOCK)
    found = flags(pc.is_valid(parts)) & ~matches(text, NOT_A_DATE)
    parts = parts.filter(pa.array(found))
    fields = {}
    for field in parts.type:
        part = pc.struct_field(parts, field.name)
        if field.name == "half" or (field.name == "month" and NAMED_MONTH in layout):
            words = ("am", "pm") if field.name == "half" else MONTHS
            part = pc.fill_null(pc.add(pc.index_in(part, pa.array(words, part.type)), 1), 0)
        else:
            part = pc.if_else(pc.equal(part, ""), pa.scalar("0", part.type), part)
        fields[field.name] = np.asarray(pc.cast(part, pa.float64()))
    fields["lacks_century"] = np.asarray(pc.binary_length(pc.struct_field(parts, "year"))) == 2
    return found, fields


def _assemble(field: dict[str, np.ndarray]) -> np.ndarray:
    year, month, day = field["year"], field["month"], field["day"]
    year = year + field["lacks_century"] * np.where(year < 69, 2000, 1900)
    hour = np.where(field["half"] > 0, field["hour"] % 12 + 12 * (field["half"] - 1), field["hour"])
    first = ((year - 1970) * 12 + month - 1).astype("int64").astype("datetime64[M]")
    date = first.astype("datetime64[D]") + (day - 1).astype("int64")
    valid = (month >= 1) & (month <= 12) & (date.astype("datetime64[M]") == first)
    valid &= (hour <= 24) & (field["minute"] < 60) & (field["second"] < 61)
    offset = field["zone"] * 60 + np.copysign(field["zone_minute"], field["zone"])
    micros = np.rint(((hour * 60 + field["minute"] - offset) * 60 + field["second"]) * 1e6).astype("int64")
    return np.where(valid, date.astype("datetime64[us]") + micros, np.datetime64("NaT", "us"))


def order_votes(cells: Cells) -> dict[str, int]:
    """How many dates must have the day first, must have the month first, or differ by the order (`either`).

    No country puts the month first between dots, so such dates need no order, and say nothing of any others.
    """
    distinct = pc.value_counts(cells)
    text = pc.utf8_lower(blank_missing_words(distinct.field("values")))
    found, field = _fields(text, LAYOUTS[-1])
    first, second, third = field["day"], field["month"], field["year"]
    counts = distinct.field("counts").to_numpy()[found]
    if len(first) and first.min() > 12 and third.max() <= 31 and np.ptp(third) > 4 * np.ptp(first):
        # 24-01-15, 24-01-16, 24-01-17 are three days, or one day in each of three years.
        return {"dmy": 0, "mdy": 0, "either": int(counts.sum())}
    counts = counts * ~matches(text, r"^\d+\.")[found]
    return {
        "dmy": int(counts[(first > 12) & (second <= 12)].sum()),
        "mdy": int(counts[(second > 12) & (first <= 12)].sum()),
        "either": int(counts[(first <= 12) & (second <= 12) & (first != second)].sum()),
    }


def parse_dates(cells: Cells, order: str = "dmy") -> tuple[np.ndarray, np.ndarray]:
    """The times, and which cells hold something that is neither a date nor missing."""
    for kind in (pa.timestamp("us"), pa.timestamp("us", "UTC")):
        with suppress(pa.ArrowInvalid):
            pc.cast(cells[:100], kind)  # a cast that fails still tries every cell
            return pc.cast(cells, kind).to_numpy(zero_copy_only=False), np.zeros(len(cells), bool)
    coded = pc.dictionary_encode(pc.fill_null(cells, "")).combine_chunks()
    text = pc.utf8_lower(pc.utf8_normalize(blank_missing_words(coded.dictionary), "NFKC"))
    times = np.full(len(text), np.datetime64("NaT", "us"))
    # Compiling a layout costs more than applying it to a sample, and every date has three digits or more.
    for layout in LAYOUTS if matches(text, r"\d.*\d.*\d").any() else ():
        found, field = _fields(text, layout)
        if layout is LAYOUTS[-1] and order == "mdy":
            swap = ~matches(text, r"^\d+\.")[found]
            field["day"], field["month"] = np.where(
                swap, [field["month"], field["day"]], [field["day"], field["month"]]
            )
        if layout is LAYOUTS[-1] and order == "ymd":
            swap = field["lacks_century"]
            field["day"], field["year"] = np.where(swap, [field["year"], field["day"]], [field["day"], field["year"]])
        times[found] = _assemble(field)
        if not np.isnat(times).any():
            break
    if (serial := matches(text, SERIAL)).any():
        days = np.asarray(pc.cast(pc.replace_substring(text.filter(serial), ",", "."), pa.float64()))
        times[serial] = np.datetime64("1899-12-30", "s") + np.rint(days * 86_400).astype("int64")
    unreadable = np.isnat(times) & flags(pc.is_valid(text))
    positions = coded.indices.to_numpy()
    return times[positions], unreadable[positions]


def iso_text(times: np.ndarray) -> pd.Series:
    """Dates alone if every time is midnight, else to the second or as fine as needed."""
    present = times[~np.isnat(times)]
    unit = next((unit for unit in ("D", "s", "us") if (present.astype(f"datetime64[{unit}]") == present).all()), "ns")
    text = pd.Series(np.datetime_as_string(times.astype(f"datetime64[{unit}]")), dtype="str")
    return text.str.replace("T", " ").mask(np.isnat(times))


def duration_text(span: timedelta) -> str:
    """As a spreadsheet shows it: 26:15:00."""
    seconds, micros = divmod(abs(span) // timedelta(microseconds=1), 10**6)
    clock = f"{seconds // 3600}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    return "-" * (span < timedelta(0)) + clock + (f".{micros:06}" if micros else "")


def parse_durations(cells: Cells) -> np.ndarray:
    """Seconds, and NaN for a cell that is not written as `duration_text` writes."""
    parts = pc.extract_regex(cells, DURATION)
    hours, minutes, seconds = (
        pc.cast(pc.utf8_lpad(pc.struct_field(parts, name), 1, "0"), pa.float64()).to_numpy(zero_copy_only=False)
        for name in ("hours", "minutes", "seconds")
    )
    return (hours * 3600 + minutes * 60 + seconds) * np.where(
        flags(pc.equal(pc.struct_field(parts, "sign"), "-")), -1, 1
    )
