"""Stable 64-bit hashes of rows, which recognise a row from one run to the next."""

from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd

from .column_types import CATEGORICAL
from .names import fold, sounds_like_id
from .values import kind_of, to_labels, to_measure

BUCKET_KEYS = 2_000_000
# Up to this, comparing every pair is quicker than making a hash table.
FEW_PAIRS = 20_000
# The last bits of a key pick one of these, which rules most keys out before any table is asked.
FILTER_SLOTS = 1 << 20


def mix(keys: np.ndarray, seed: int = 0) -> np.ndarray:
    """The SplitMix64 finaliser."""
    keys = keys + np.uint64((0x9E3779B97F4A7C15 * (seed + 1)) % 2**64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        keys ^= keys >> np.uint64(shift)
        keys *= np.uint64(factor)
    keys ^= keys >> np.uint64(31)
    return keys


def hash_texts(texts: np.ndarray) -> np.ndarray:
    return pd.util.hash_array(texts, categorize=False)


def hash_column(column: pd.Series) -> np.ndarray:
    """Missing values hash to 0. Numbers hash by value, so 12 and 12.0 are the same."""
    kind = kind_of(column)
    if kind in CATEGORICAL:
        codes, labels = to_labels(column)
        return np.append(hash_texts(labels), np.uint64(0))[codes]
    values, unreadable = to_measure(column, kind)
    # Spreadsheets keep 15 digits, so the last bits of a fraction are not part of its identity.
    bits = (values + 0.0).view(np.uint64)
    keys = np.where(values == np.rint(values), bits, (bits + np.uint64(0x8000)) & ~np.uint64(0xFFFF)) + np.uint64(1)
    if column.dtype.kind in "iu" and (long := np.abs(values) > 2.0**53).any():
        keys[long] = column[long].to_numpy("uint64" if column.dtype.kind == "u" else "int64").view(np.uint64)
    keys[np.isnan(values)] = 0
    if unreadable.any():
        keys[unreadable] = hash_texts(column[unreadable].astype("str").to_numpy(object))
    return keys


def salts_of(names: Iterable[str]) -> list[int]:
    return hash_texts(np.array([fold(name) for name in names], dtype=object)).tolist()


def hash_rows(frame: pd.DataFrame) -> np.ndarray:
    """The same for any order or letter case of the columns."""
    total = np.zeros(len(frame), np.uint64)
    for salt, (_, column) in zip(salts_of(frame.columns), frame.items()):
        total += mix(hash_column(column), salt)
    return total


def _by_bucket(find: Callable[..., pd.Series], keys: np.ndarray, *others: np.ndarray) -> np.ndarray:
    """Equal keys share a bucket. A hash table takes many times the room of its keys, so it holds one at a time."""
    buckets = min(256, len((keys, *others)[-1]) // BUCKET_KEYS + 1)
    if buckets == 1:
        return find(pd.Series(keys), *others).to_numpy(copy=True)
    found, places = np.empty(len(keys), bool), [side.astype(np.uint8) % np.uint16(buckets) for side in (keys, *others)]
    for bucket in range(buckets):
        own, *theirs = (np.flatnonzero(side == bucket) for side in places)
        found[own] = find(pd.Series(keys[own]), *(side[rows] for side, rows in zip(others, theirs)))
    return found


def is_repeat(keys: np.ndarray) -> np.ndarray:
    return _by_bucket(pd.Series.duplicated, keys)


def distinct(keys: np.ndarray) -> np.ndarray:
    """Sorting is several times faster here than the hash table of `np.unique`."""
    ordered = np.sort(keys)
    return ordered[np.diff(ordered, prepend=ordered[:1] - np.uint64(1)) != 0]


def is_among(keys: np.ndarray, known: np.ndarray) -> np.ndarray:
    """A hash table is quick only while it is small, so it is made of the smaller side, and asked of few keys."""
    if len(keys) * len(known) <= FEW_PAIRS:
        return (keys[:, None] == known).any(axis=1)
    if len(known) > 4 * len(keys):
        known = known[is_among(known, keys)]
    if len(keys) <= 4 * len(known) or len(known) > FILTER_SLOTS // 4:
        return _by_bucket(pd.Series.isin, keys, known)
    taken = np.zeros(FILTER_SLOTS, bool)
    taken[known.astype(np.uint32) % FILTER_SLOTS] = True
    found = taken.take(keys.astype(np.uint32) & np.uint32(FILTER_SLOTS - 1))
    found[found] = _by_bucket(pd.Series.isin, keys[found], known)
    return found


def has_twin(keys: np.ndarray) -> np.ndarray:
    ordered = np.sort(keys)
    return is_among(keys, ordered[1:][ordered[1:] == ordered[:-1]])


def positions_of(keys: np.ndarray, known: np.ndarray, guess: np.ndarray | None = None) -> np.ndarray:
    """Where each key stands among the `known` ones, which are distinct; -1 if it is not there.

    The first keys need no search while they stand where they are guessed to: by default, as in a source that grew.
    """
    shared = min(len(keys), len(known)) if guess is None else len(guess)
    start = int(np.append(keys[:shared] != (known[:shared] if guess is None else known[guess]), True).argmax())
    positions, rest = np.arange(len(keys)), np.flatnonzero(is_among(known, keys[start:]) if len(known) else [])
    if guess is not None:
        positions[:start] = guess[:start]
    index, rest = pd.Index(known[rest]), np.append(rest, -1)
    for at in range(start, len(keys), BUCKET_KEYS):
        positions[at : at + BUCKET_KEYS] = rest[index.get_indexer(pd.Index(keys[at : at + BUCKET_KEYS]))]
    return positions


def number_repeats(keys: np.ndarray) -> np.ndarray:
    """Give the second and later copies of a key hashes of their own."""
    if not len(twins := np.flatnonzero(has_twin(keys))):
        return keys
    repeats = twins[is_repeat(keys[twins])]
    numbered, copies = keys.copy(), keys[repeats]
    numbered[repeats] = mix(copies + pd.Series(copies).groupby(copies).cumcount().to_numpy(np.uint64) + np.uint64(1))
    return numbered


def unit_interval(keys: np.ndarray, seed: int) -> np.ndarray:
    """A fixed, evenly spread number in [0, 1) for each key."""
    return (mix(keys, seed) >> np.uint64(11)) / 2.0**53


def is_identifier(name: str, column: pd.Series) -> bool:
    """Whether the column names its rows: distinct throughout, and text, a running number, or called an id."""
    if column.dtype == np.float64 and (np.abs(np.modf(column.to_numpy()[:20])[0]) > 0).any():
        return False
    kind = kind_of(column)
    if (
        kind not in ("number", "text")
        or len(column) < 10
        or column.iloc[:1000].nunique() < 0.9 * min(len(column), 1000)
    ):
        return False
    if kind == "number":
        values = to_measure(column.iloc[:10_000], kind)[0]
        values = values[~np.isnan(values)]
        running = len(values) >= 20 and np.mean(np.diff(values) == 1) > 0.9
        if not (values == np.rint(values)).all() or not (running or sounds_like_id(name)):
            return False
    return column.nunique() >= 0.95 * len(column)


def find_key(frame: pd.DataFrame) -> str | None:
    """The column that identifies a row. Distinct text that is not called an id must look like a code."""
    named = [name for name in frame.columns if sounds_like_id(name)]
    for name in [*sorted(named), *sorted(set(frame.columns) - set(named))]:
        column = frame[name]
        if not is_identifier(name, column) or column.isna().mean() > 0.01:
            continue
        if name in named or kind_of(column) == "number":
            return name
        if len(column) >= 100 and column.iloc[:200].astype("str").str.fullmatch(r"\S*\d\S*").all():
            return name
    return None
