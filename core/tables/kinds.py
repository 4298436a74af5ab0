"""Which kind of value a column of text holds: the one that reads most of its cells and loses nothing of them."""

import re
from itertools import pairwise

import numpy as np

from .arrow import Cells, matches, pc, spread_sample
from .booleans import TRUE_OR_FALSE
from .column_types import FLOAT_DIGITS, Kind
from .dates import COMPACT, ISO, SERIAL, parse_dates
from .missing import blank_missing_words
from .names import sounds_like_calendar_part, sounds_like_date, sounds_like_id, sounds_like_version
from .numbers import CURRENCY, cast_plain, parse_numbers

SAMPLE_CELLS = 1000
MIN_READABLE = 0.7
# Far quicker to compile than the spellings of numbers.
PLAINLY_NO_NUMBER = rf"^[A-HJ-Za-hj-z]|{ISO}"
LETTERED = r"^([A-Za-z]+[-/]?\d[\w-]*|\d{3,}[A-Za-z]{1,2}|\d+-\d+)$"


def sample_of(cells: Cells) -> Cells:
    """Trimmed cells from all over the column, none of them missing."""
    present = spread_sample(cells, SAMPLE_CELLS).drop_null()
    if len(present) < min(SAMPLE_CELLS / 2, len(cells) - cells.null_count):
        present = spread_sample(cells.drop_null(), SAMPLE_CELLS)
    sample = blank_missing_words(present).drop_null()
    return sample if len(sample) else blank_missing_words(cells).drop_null()[:SAMPLE_CELLS]


def infer_kind(name: str, sample: Cells, cells: Cells) -> Kind:
    if not len(sample):
        return "text" if matches(cells, r"(?i)^(none|unknown|nil|\*+)$").any() else "empty"
    odd = matches(sample, PLAINLY_NO_NUMBER)
    if odd.mean() < 0.5 and (odd := parse_numbers(sample, ".")[1]).any():
        odd = odd & parse_numbers(sample, ",")[1]
    if 1 - odd.mean() >= (MIN_READABLE if len(sample) > 10 else 0.6):
        if sounds_like_date(name) and matches(sample, f"{SERIAL}|{COMPACT}").all():
            return "date"
        return "text" if _numbers_would_lose(name, sample, odd, cells) else "number"
    if all(matches(blank_missing_words(pc.unique(part)).drop_null(), TRUE_OR_FALSE).all() for part in (sample, cells)):
        return "boolean"
    not_dates = parse_dates(sample, "dmy")[1] & parse_dates(sample, "mdy")[1]
    return "date" if 1 - not_dates.mean() >= MIN_READABLE else "text"


def _numbers_would_lose(name: str, sample: Cells, odd: np.ndarray, cells: Cells) -> bool:
    """Whether cells that read as numbers say more than those numbers. `odd` marks the others in the sample."""
    if (plain := cast_plain(sample)) is not None and (plain != np.rint(plain)).any():
        return _are_numbered_parts(name, sample)
    if (odd & matches(sample, r"^\d+(, ?\d+){2,}$|^\d+(\.\d+){2,}$")).sum() > max(1, len(sample) / 50):
        return True  # lists, or versions
    if plain is None and (_are_addresses(sample) or _are_choices(sample)):
        return True
    if matches(sample, r"^\+?\d+$|^\d+[Ee]\d+$")[~odd].all():
        is_scale = odd.mean() > 0.05 and odd.sum() > 2 and len(pc.unique(sample)) <= 12  # such as 0, 1, 2, 3+
        return bool(is_scale) or _are_codes(name, sample, cells)
    signs = pc.struct_field(pc.extract_regex(sample, f"(?P<sign>{CURRENCY})"), "sign")
    return pc.count_distinct(signs).as_py() > 1 or _are_numbered_parts(name, sample)


def _are_addresses(sample: Cells) -> bool:
    """Thousands run up to 999, and the parts of an IP address to 255."""
    return len(sample) > 2 and bool(matches(sample, r"^((25[0-5]|2[0-4]\d|1?\d?\d)(\.|$)){4}").all())


def _are_choices(sample: Cells) -> bool:
    """Whether commas part ticked options: each cell counts upwards, and its items also stand first or alone."""
    if not matches(sample, r"^[1-9]\d*(,[1-9]\d*)*$").all() or not matches(sample, ",").any():
        return False
    cells = [tuple(map(int, cell.split(","))) for cell in pc.unique(sample).to_pylist()]
    lists, later = [items for items in cells if len(items) > 1], {item for items in cells for item in items[1:]}
    are_short = all(item < 100 for item in later) or len({len(str(item)) for items in cells for item in items}) == 1
    recur = len(later & {items[0] for items in cells}) >= len(later) / 2 or any(len(items) > 2 for items in lists)
    rise = all(a < b for items in lists for a, b in pairwise(items))
    return len(lists) > 1 and rise and are_short and recur and not later <= {5, 25, 75}


def _are_numbered_parts(name: str, sample: Cells) -> bool:
    """Whether 1.10 is the version after 1.9, or the choices 1 and 10, so that its zero counts."""
    if not matches(sample, r"^\d+([.,]\d{1,3})?$").all() or not matches(sample, r"[.,]\d+0$").any():
        return False
    pairs = {tuple(parts) for cell in sample.to_pylist() if len(parts := re.split("[.,]", cell)) == 2}
    if sounds_like_version(name):
        return True
    counts_up = all(last == str(int(last)) and int(last) <= 40 for _, last in pairs)
    return counts_up and any(last == "10" and pairs & {(first, "1"), (first, "9")} for first, last in pairs)


def _are_codes(name: str, sample: Cells, cells: Cells) -> bool:
    """Whether digits name things and do not count them. Any cell can show that, so all are searched."""
    is_whole = pc.ascii_is_decimal(cells)
    all_whole = pc.all(is_whole).as_py()
    strangers = blank_missing_words(cells[:0] if all_whole else cells.filter(pc.invert(is_whole))).drop_null()
    lettered = matches(strangers, LETTERED).sum()
    if lettered > (0 if sounds_like_id(name) else 2) or matches(strangers, r"^\+\d{8,}$|^\d{2,}E\d+$").any():
        return True
    digits = cells if all_whole else pc.ascii_trim_whitespace(cells)
    lengths = pc.binary_length(digits)
    is_long = pc.greater(lengths, FLOAT_DIGITS)
    if pc.any(is_long).as_py() and matches(digits.filter(is_long), r"^\d+$").any():
        return True
    return are_padded_codes(name, sample, digits)


def are_padded_codes(name: str, sample: Cells, cells: Cells) -> bool:
    padded = pc.and_(pc.less(cells, "1"), pc.greater(pc.binary_length(cells), 1))
    if not (pc.any(padded).as_py() and matches(cells.filter(padded), r"^\s*0\d+\s*$").any()):
        return False
    if sounds_like_calendar_part(name) and pc.max(pc.binary_length(sample)).as_py() <= 3:
        return False
    # Zero is no id, so a padded column in which it recurs holds quantities.
    return sounds_like_id(name) or len(sample) <= 20 or bool(matches(sample, "^0+$").mean() <= 0.1)
