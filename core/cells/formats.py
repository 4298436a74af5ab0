"""Values that are wrong by their look: placeholders, garbled text, stray units, and a break in a column's format."""

import re
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import pandas as pd

from ..errors import private
from ..tables.missing import MISSING_WORDS
from ..tables.names import sounds_like_id
from .columns import Column, Suspect

FILLERS = r"tb[acd]|todo|x{3,}|\?+|asdf\w*|n/a|#n/a|null|undefined|not available|\[object object\]|#(ref|value|div/0)!"
NUMBER = r"[-+]?\d+(?:\.\d+)?"
# A format is usual from this share of the rows, and a column has one if the usual formats cover so many.
USUAL, COVERED = 0.05, 0.9
# A value that so many rows have, or an affix that so many values have, is meant.
MEANT = 5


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
    values, counts = column.values, np.where(known, 0, column.counts)
    if counts[values.str.contains(r"\d").to_numpy(bool)].sum() < max(2 / USUAL, counts.sum() / 2):
        return
    exact = values.str.replace(r"\pL+", "a", regex=True).str.replace(r"\d", "9", regex=True)
    loose = exact.str.replace(r"^-?9+([.,]9+)*|9+", "9", regex=True)
    # The number of digits is part of the format of an id, and not of an amount.
    is_fixed = sounds_like_id(column.name) and np.bincount(pd.factorize(exact)[0], counts).max() > 0.95 * counts.sum()
    shapes, spelt = pd.factorize(exact if is_fixed else loose)
    shares = np.bincount(shapes, counts) / counts.sum()
    if shares[shares >= USUAL].sum() < COVERED or (shares >= USUAL).sum() > 3:
        return
    is_odd, common = (shares[shapes] < USUAL) & ~known & (counts < MEANT), int(shares.argmax())
    is_odd &= ~_has_meant_affix(values, is_odd, shapes == common)
    example = values[int(np.where(shapes == common, counts, 0).argmax())]
    reason = f"{shares[common]:.0%} of the column's values look like {private(example)}"
    for code in _codes(is_odd):
        padded = values[code].zfill(len(example))
        is_short = is_fixed and padded != values[code] and re.sub(r"\d", "9", padded) == spelt[common]
        yield Suspect(code, padded if is_short else None, False, reason)


def _has_meant_affix(values: pd.Series, is_odd: np.ndarray, is_usual: np.ndarray) -> np.ndarray:
    """A mask of those that only add letters to a whole usual value, as a credit note's C does, and are not alone."""
    cores = values[is_odd].str.replace(r"^[A-Za-z]+|[A-Za-z]+$", "", regex=True)
    usual = values[is_usual][:10_000].str.replace(r"\d", "9", regex=True).value_counts(normalize=True)
    fits = cores.str.replace(r"\d", "9", regex=True).isin(usual.index[usual > COVERED])
    found = np.zeros(len(values), bool)
    found[cores.index[fits]] = fits.sum() > 1
    return found
