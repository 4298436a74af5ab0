"""Numbers as people write them: 1.234,5 and $1,200 and (3.5) and 12%."""

import numpy as np
import pyarrow as pa

from .arrow import Cells, blank_where, flags, matches, pc
from .missing import blank_missing_words

CURRENCY = r"[$€£¥₹]"
PLAIN = r"(?i)^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)$"
# For each decimal mark: the thousands marks that go with it, and the whole spelling.
THOUSANDS = {".": r"[, '’]", ",": r"[. '’]"}
SPELLING = {
    mark: rf"(?i)^[+-]?(([1-9]\d{{0,2}}({group}\d{{3}})+|[1-9]\d?(,\d\d)+,\d{{3}}|\d+)(\{mark}\d*)?|\{mark}\d+)"
    r"(e[+-]?\d+)?%?$"
    for mark, group in THOUSANDS.items()
}


def unadorned(cells: Cells) -> Cells:
    """Drop currency signs and padding, and put every kind of minus sign in front."""
    text = blank_missing_words(cells)
    if not pc.all(pc.string_is_ascii(text)).as_py():
        text = pc.replace_substring_regex(pc.utf8_normalize(text, "NFKC"), "[−–]", "-")
    if not matches(text, rf"{CURRENCY}|[(%]|-$").any():
        return text
    for pattern, replacement in (
        (rf"\s*{CURRENCY}\s*", ""),
        (r"^\(([^()]+)\)$", r"-\1"),
        (r"^([\d.,' ]+)-$", r"-\1"),
        (r"\s+%$", "%"),
    ):
        text = pc.replace_substring_regex(text, pattern, replacement)
    return text


def decimal_votes(cells: Cells) -> dict[str, int]:
    """How many cells make sense only with a decimal point, only with a decimal comma, and with `either`."""
    if cast_plain(cells) is not None:
        # Compiling the full spellings would be most of the time that a wide table takes.
        marked = int(flags(pc.match_substring(cells, ".")).sum())
        either = int(matches(cells, r"^[+-]?[1-9][0-9]{0,2}\.[0-9]{3}($|[eE])").sum()) if marked else 0
        if marked > either or not either:
            return {".": marked - either, ",": 0, "either": either}
    text = unadorned(cells)
    point, comma = matches(text, SPELLING["."]), matches(text, SPELLING[","])
    either = point & comma & matches(text, "[.,]")
    if either.any() and not (point ^ comma).any():
        # Beside 955 and 870, 1,046 is a thousand and not a little over one.
        plain = np.unique(parse_numbers(text.filter(point & ~either))[0])
        mark = "," if matches(text.filter(either), ",").any() else "."
        small = np.nanmedian(parse_numbers(text.filter(either), mark)[0])
        if len(plain) > 2 and np.median(plain) > 10 * small > 0:
            if mark == "," or np.median(plain) >= 300:
                return {mark: 0, ".,".strip(mark): len(text), "either": 0}
            # 25, 200 and 2.259 may be counts and kilos.
            return {".": 0, ",": 0, "either": int(either.sum()), "doubt": 1}
    return {".": int((point & ~comma).sum()), ",": int((comma & ~point).sum()), "either": int(either.sum())}


def plain_digits(cells: Cells, decimal: str) -> Cells:
    """Each number with its own digits, a decimal point and nothing else; null where there is no number."""
    text = unadorned(cells)
    readable = pc.or_(
        pc.match_substring_regex(text, SPELLING[decimal]), pc.match_substring_regex(text, r"(?i)^[+-]?inf(inity)?$")
    )
    text = blank_where(text, pc.invert(readable))
    if matches(text, THOUSANDS[decimal]).any():
        text = pc.replace_substring_regex(text, THOUSANDS[decimal], "")
    text = pc.replace_substring(pc.replace_substring(text, ",", "."), "%", "e-2")
    return blank_where(text, pc.invert(pc.match_substring_regex(text, PLAIN)))


def cast_plain(cells: Cells) -> np.ndarray | None:
    """The fast path: the values if every cell is empty or a plain number, else None."""
    try:
        return pc.cast(cells, pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        return None


def parse_numbers(cells: Cells, decimal: str = ".") -> tuple[np.ndarray, np.ndarray]:
    """The values, and which cells hold something that is neither a number nor missing."""
    if decimal == "." and (values := cast_plain(cells)) is not None:
        return values, np.zeros(len(values), bool)
    coded = pc.dictionary_encode(pc.fill_null(cells, "")).combine_chunks()
    values = pc.cast(plain_digits(coded.dictionary, decimal), pa.float64()).to_numpy(zero_copy_only=False)
    unreadable = np.isnan(values) & pc.is_valid(blank_missing_words(coded.dictionary)).to_numpy(zero_copy_only=False)
    positions = coded.indices.to_numpy()
    return values[positions], unreadable[positions]
