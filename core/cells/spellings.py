"""Values that are another spelling of a commoner one, or a slip of the finger away from it."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from rapidfuzz.distance import OSA
from rapidfuzz.process import cdist

from ..errors import counted, private
from .columns import Column, Suspect

# A word of so many letters may have one typo, and one more for each so many after them.
LEAST_LETTERS, LETTERS_PER_TYPO = 5, 12
# The right spelling is so many times as common as a typo.
COMMONER = 5
# If more of the rows have rare values that are no typos, any rare value may be real, as a name is.
OPEN_ENDED = 0.05
MOST_WORDS, MOST_RARE = 1000, 20_000


def variants(column: Column) -> Iterator[Suspect]:
    """By case, spaces and accents. Only case and spaces in words are sure: mW is not MW, nor is Munoz always Muñoz."""
    if not column.recurs:
        return
    values, counts = column.values, column.counts
    plain = values.str.lower().str.strip().str.replace(r"[\s\p{Z}]+", " ", regex=True).str.strip()
    bare = plain.str.normalize("NFKD").str.replace("[\u0300-\u036f]", "", regex=True)
    groups = pd.factorize(bare.str.replace(r"(\pL)[ _-](\pL)", r"\1\2", regex=True))[0]
    order = np.lexsort((-counts, groups))
    usual = order[np.searchsorted(groups[order], groups)]
    for code in np.flatnonzero(counts < counts[usual]).tolist():
        best = int(usual[code])
        value, right = values[code], values[best]
        is_word = sum(map(str.isalpha, right)) > 3 and plain[code] == plain[best]
        reason = (
            f"{private(right)} is spelt so in {counted(int(counts[best]), 'row')}, and this way in {counts[code]:,}"
        )
        sure = value.split() == right.split() or (is_word and counts[best] >= 2 * counts[code])
        yield Suspect(code, right, bool(sure), reason)


def typos(column: Column, known: np.ndarray) -> Iterator[Suspect]:
    """Judged by the column alone, so never sure. `known` marks the values that are suspect already."""
    counts, lengths = column.counts, column.values.str.len().to_numpy()
    order = np.argsort(-counts, kind="stable")
    order = order[~known[order]]
    words = order[(counts[order] >= COMMONER) & (lengths[order] >= LEAST_LETTERS)][:MOST_WORDS]
    if not (column.recurs and len(words)) or ((counts < COMMONER) & ~known).sum() > MOST_RARE:
        return
    rare = order[counts[order] * COMMONER <= counts[words[0]]][-MOST_RARE:]
    texts, allowed = np.array(column.texts, object), 1 + (lengths[words] - LEAST_LETTERS) // LETTERS_PER_TYPO

    most = int(allowed.max())

    def near(codes: np.ndarray) -> np.ndarray:
        distances = cdist(
            list(texts[codes]), list(texts[words]), scorer=OSA.distance, score_cutoff=most, dtype=np.int16
        )
        return np.where(distances <= allowed, distances, np.int16(-1))

    # A word that has a neighbour about as common is one of a family, such as Mark and Mary, and so may a rare one be.
    distances, among = near(rare), near(words)
    peers = np.where((among > 0) & (counts[words, None] * COMMONER > counts[words]), among, np.iinfo(np.int16).max)
    fits = (distances > 0) & (distances < peers.min(axis=0)) & (counts[rare, None] * COMMONER <= counts[words])
    best = np.where(fits, distances, np.iinfo(np.int16).max).argmin(axis=1)
    digits = column.values.str.replace(r"\D", "", regex=True).to_numpy(object)
    is_typo = fits.any(axis=1) & (digits[rare] == digits[words[best]])
    is_real = (counts < COMMONER) & ~known
    is_real[rare[is_typo]] = False
    if column.share(is_real) > OPEN_ENDED:
        return
    for code, word in zip(rare[is_typo].tolist(), words[best[is_typo]].tolist()):
        yield Suspect(
            code, str(texts[word]), False, f"it is nearly {private(texts[word])}, which {counts[word]:,} rows have"
        )
