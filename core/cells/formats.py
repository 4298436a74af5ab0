"""Values that are wrong by their look: placeholders, defaults, garbled text, stray units and broken formats."""

import html
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import cast

import numpy as np
import pandas as pd
import pyarrow as pa

from ..errors import private
from ..numeric.sampling import sample_rows
from ..tables.arrow import matches
from ..tables.missing import MISSING_WORDS
from ..tables.names import sounds_like_id
from .columns import Column, Suspect

FILLERS = r"tb[acd]|todo|x{3,}|\?+|asdf\w*|n/a|#n/a|null|undefined|not available|\[object object\]|#(ref|value|div/0)!"
NUMBER = r"[-+]?\d+(?:\.\d+)?"
# A format is usual from this share of the rows, and a column has one if the usual formats cover so many.
USUAL, COVERED, MOST_SHAPES, SAMPLE_ROWS = 0.05, 0.9, 3, 5000
# A value that so many rows have is meant.
MEANT = 5
LEAST_DEFAULTS, DEFAULT_FACTOR = 20, 10


def _codes(marked: pd.Series | np.ndarray) -> list[int]:
    return np.flatnonzero(marked).tolist()


def placeholders(column: Column) -> Iterator[Suspect]:
    """Among words, None and Unknown are answers."""
    lower = column.values.str.strip().str.lower()
    is_filler, is_word = lower.str.fullmatch(FILLERS), lower.isin(MISSING_WORDS)
    among_figures = column.share(lower.str.contains(r"\d")) > COVERED * column.share(~(is_filler | is_word))
    for code in _codes(is_filler | (is_word & among_figures)):
        yield Suspect(code, "", False, "it stands for no value")


def garbled(column: Column) -> Iterator[Suspect]:
    for code in _codes(column.values.str.contains("[\u00c2-\u00e2][\u0080-\u00bf\u0152-\u2122]|\ufffd")):
        mended = None
        with suppress(UnicodeError):
            mended = column.values[code].encode("cp1252").decode()
        if mended:
            yield Suspect(code, mended, True, "it is UTF-8 that was read in another encoding")
        elif "\ufffd" in column.values[code]:
            yield Suspect(code, None, False, "a character was lost when it was decoded")


def escapes(column: Column) -> Iterator[Suspect]:
    """Those of SQL and of HTML."""
    for code in _codes(column.values.str.contains(r"\pL''\pL|&(?:amp|quot|apos|nbsp|#\d+);")):
        plain = html.unescape(re.sub(r"(?<=\w)''(?=\w)", "'", column.values[code]))
        yield Suspect(code, plain, "<" not in column.values[code], "it is still escaped for SQL or HTML")


def defaults(column: Column) -> Iterator[Suspect]:
    """An id, such as a postcode, that very many rows have where hardly any other recurs."""
    if sounds_like_id(column.name) and not column.recurs and len(column.values) > 1:
        second, most = np.partition(column.counts, -2)[-2:].tolist()
        if most >= max(LEAST_DEFAULTS, DEFAULT_FACTOR * second):
            reason = f"it may be a default: {most:,} rows have it, and at most {second:,} any other value"
            yield Suspect(int(column.counts.argmax()), None, False, reason)


def stray_units(column: Column) -> Iterator[Suspect]:
    """Amounts whose one unit is written in several ways, or only now and then."""
    is_amount = column.values.str.fullmatch(rf"{NUMBER}(%| ?[a-zA-Z][a-zA-Z. ]+)?").to_numpy(bool)
    if sounds_like_id(column.name) or column.share(is_amount) < COVERED:
        return
    units = column.values.str.replace(f"^{NUMBER} ?", "", regex=True)
    shares = pd.Series(column.counts / column.filled)[is_amount].groupby(units).sum()
    usual = [unit for unit in shares.index[shares >= USUAL] if unit]
    if not usual or shares.max() >= COVERED or not _are_one_unit(usual):
        return
    reason = f"the column holds numbers, with a unit that is written in {len(shares)} ways or left out"
    for code in _codes(is_amount & (units.str[:1].str.lower() == usual[0][0].lower())):
        yield Suspect(code, f"{float(column.values[code].removesuffix(units[code])):.12g}", False, reason)


def _are_one_unit(units: list[str]) -> bool:
    """As oz, oz. and ounce are. Two short ones, such as mg and ml, are two units."""
    bare = {unit.lower().rstrip(". ") for unit in units}
    return len({unit[:1] for unit in bare}) == 1 and sum(len(unit) <= 3 for unit in bare) <= 1


def broken_formats(column: Column, known: np.ndarray) -> Iterator[Suspect]:
    """In a column of figures or codes whose values nearly all have one of a few shapes."""
    codes = column.codes[sample_rows(len(column.codes), SAMPLE_ROWS)]
    sample = column.values.take(codes[~np.append(known, True)[codes]]).reset_index(drop=True)
    if sample.str.contains(r"\d").sum() < max(2 / USUAL, len(sample) / 2):
        return
    exact = sample.str.replace(r"\pL+", "a", regex=True).str.replace(r"\d", "9", regex=True)
    # The number of digits is part of the format of an id, and not of an amount.
    is_fixed = sounds_like_id(column.name) and exact.value_counts().max() > 0.95 * len(exact)
    shapes = exact if is_fixed else exact.str.replace(r"^-?9+([.,]9+)*|9+", "9", regex=True)
    usual = (shares := shapes.value_counts(normalize=True))[shares >= USUAL]
    if usual.sum() < COVERED or len(usual) > MOST_SHAPES:
        return
    patterns, example = [_pattern(shape, is_fixed) for shape in usual.index], sample[shapes == usual.index[0]].iloc[0]
    odd = column.values[~_matches(column.values, "|".join(patterns)) & ~known & (column.counts < MEANT)]
    # Letters around a whole usual value, such as a credit note's C, are meant unless they are alone.
    whole = exact[shapes == usual.index[0]].value_counts(normalize=True)
    has_affix = _matches(odd, rf"\pL*{_pattern(whole.index[0], True)}\pL*") & (whole.iloc[0] > COVERED)
    for code, value in (odd[~has_affix] if has_affix.sum() > 1 else odd).items():
        is_short = is_fixed and value.isdigit() and example.isdigit() and len(value) < len(example)
        reason = f"{usual.iloc[0]:.0%} of the column's values look like {private(example)}"
        yield Suspect(cast("int", code), value.zfill(len(example)) if is_short else None, False, reason)


def _matches(values: pd.Series, pattern: str) -> np.ndarray:
    return np.asarray(matches(pa.array(values), f"^(?:{pattern})$"), bool)


def _pattern(shape: str, is_fixed: bool) -> str:
    """In a shape, `a` stands for letters, and 9 for a digit or, unless it `is_fixed`, a number."""
    parts = [{"a": r"\pL+", "9": r"\d" if is_fixed else r"\d+"}.get(mark, rf"\x{{{ord(mark):x}}}") for mark in shape]
    return "".join([r"-?\d+(?:[.,]\d+)*", *parts[1:]] if shape[0] == "9" and not is_fixed else parts)
