"""How people spell a missing value, in words and in numbers."""

import re
from collections.abc import Collection

import numpy as np
import pyarrow as pa

from .arrow import Cells, blank_where, matches, pc

# Among numbers or dates, in any letter case.
MISSING_WORDS = frozenset(
    [
        *("", "na", "n/a", "n.a.", "n.a", "nan", "-nan", "nat", "null", "(null)", "none", "nil", "missing", "<na>"),
        *("?", "-", "--", "---", "–", "—", ".", "..", "...", "…", "\\n", "(blank)", "n/d", "k.a.", "unknown"),
        *("#n/a", "#na", "#null!", ":", *("*" * count for count in range(1, 13))),
    ]
)
# Among text, exactly: "None", "Unknown" and "Nan" are answers and names.
MISSING_TEXTS = ("", "N/A", "n/a", "#N/A", "NULL", "null", "NaN", "nan", "<NA>", "?", "\\N")
FEW_CELLS = 5000


def blank_missing_words(cells: Cells) -> Cells:
    trimmed = pc.utf8_trim_whitespace(cells)
    return blank_where(trimmed, pc.is_in(pc.utf8_lower(trimmed), pa.array(sorted(MISSING_WORDS), cells.type)))


def tidy_text(cells: Cells) -> Cells:
    """Text as it is compared: trimmed, composed, and null where it spells a missing value."""
    if len(cells) > FEW_CELLS and pc.count_distinct(cells[:FEW_CELLS]).as_py() < FEW_CELLS / 20:
        distinct = pc.unique(cells)
        if len(distinct) <= FEW_CELLS and tidy_text(pa.chunked_array([distinct])).equals(pa.chunked_array([distinct])):
            return cells
    text = pc.utf8_trim_whitespace(cells)
    if not pc.all(pc.string_is_ascii(text)).as_py():
        text = pc.replace_substring(pc.utf8_normalize(text, "NFC"), "\xa0", " ")
    text = blank_where(text, pc.is_in(text, pa.array(MISSING_TEXTS, text.type)))
    # Among short codes in capitals, NA is Namibia or North America.
    is_na = pc.equal(text, "NA")
    if pc.any(is_na).as_py():
        # Counted by rows, so that one mistyped code does not change what NA means.
        others = pc.value_counts(text.filter(pc.invert(is_na)))
        is_code = matches(others.field("values"), r"^[A-Z]{2,5}$")
        if len(others) and np.average(is_code, weights=others.field("counts")) <= 0.5:
            text = blank_where(text, is_na)
    return text


def looks_like_code(value: float) -> bool:
    """Whether people use this number for "no reading": 999, -9999, -99.9, -200, -1."""
    return bool(re.fullmatch(r"-?99+(\.9+)?|-999\.25|-[1-9]00+|-1|-9|-32768|32767|65535", f"{value:.10g}"))


def find_code(values: np.ndarray, usual: np.ndarray | None = None, known: Collection[float] = ()) -> float | None:
    """The missing-value code of a column: a telltale extreme that recurs, well apart from the real values.

    `usual` holds earlier real values, which expose a code even in a column that holds nothing else.
    A code that is `known` from other columns need not recur.
    """
    for extreme in (np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)):
        if not looks_like_code(extreme):
            continue
        count = int((values == extreme).sum())
        real = values[np.isfinite(values) & (values != extreme)]
        real = real if usual is None else np.concatenate([real, usual[usual != extreme]])
        recurs = count >= max(3, len(values) / 1000) or (20 <= len(values) <= 25 * count)
        if not (recurs or extreme in known) or len(real) < 3:
            continue
        low, lower, upper, high = np.quantile(real, [0, 0.25, 0.75, 1])
        gap = max(low - extreme, extreme - high)
        if extreme < 0 <= low:
            # Next to 0, 1 and 2, the value -1 is one more step of a scale.
            apart = extreme < -9 or (len(np.unique(real[:5000])) > 10 and (low > 1 or upper - lower > 10))
        else:
            apart = gap > high - low > 0 and abs(extreme) > 9
        if apart and gap > 0:
            return float(extreme)
    return None
