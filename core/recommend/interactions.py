"""Ratings or events as sparse rows, one for each user, with ids mapped to positions."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ..errors import InputError
from ..splitting import present_of
from ..stored.form import Stored
from ..tables.encoding import DAY
from ..tables.periods import to_order
from ..tables.values import kind_of, to_labels, to_measure, to_numbers

# An item counts as chosen again once over this share of its purchases are repeats.
REPEAT_SHARE = 0.05
# A rating counts as liked from this far up the scale.
LIKED = 0.75
FEW_IDS = 50
# A `csr_array`. SciPy has no annotations, and what a type checker infers of its products is wrong.
Sparse = Any


@dataclass(frozen=True, eq=False)
class Ids(Stored):
    """Ids as the user wrote them: whole numbers, or text. A query may spell them either way."""

    values: np.ndarray

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def _index(self) -> pd.Index:
        return pd.Index(self.values, dtype=self.values.dtype)

    def find(self, ids: Any) -> np.ndarray:
        """The position of each id, or -1."""
        ids = ids if isinstance(ids, pd.Series | np.ndarray) else np.array(ids, dtype=object)
        if self.values.dtype != object and ids.dtype.kind == "i":
            return self._index.get_indexer(np.asarray(ids))  # pyright: ignore[reportArgumentType]
        if len(ids) <= FEW_IDS and all(type(each) in (str, int) for each in ids.tolist()):
            return np.array([self._position(str(each)) for each in ids.tolist()], int)
        codes, labels = to_labels(ids)
        if self.values.dtype == object:
            return np.append(self._index.get_indexer(pd.Index(labels, dtype=object)), -1)[codes]
        return np.array([*map(self._position, labels), -1])[codes]

    def _position(self, label: str) -> int:
        is_whole = label.removeprefix("-").isdecimal() and len(label) < 19 and str(int(label)) == label
        key: Any = label if self.values.dtype == object else int(label) if is_whole else None
        return self._index.get_loc(key) if key in self._index else -1  # pyright: ignore[reportReturnType]


def number_ids(column: pd.Series) -> tuple[np.ndarray, Ids]:
    """Each row's position among the distinct ids, and those ids, sorted so that row order does not matter."""
    if column.dtype.kind == "f" and (column % 1 == 0).all():
        column = column.astype("int64")
    if column.dtype.kind in "iu" and column.abs().max() < 10**18:
        numbers = column.to_numpy("int64")
        if len(numbers) and numbers.min() >= 0 and numbers.max() < 4 * len(numbers):  # a table beats hashing
            present = np.bincount(numbers) > 0
            return (np.cumsum(present, dtype=np.int32) - 1)[numbers], Ids(np.flatnonzero(present))
        codes, values = pd.factorize(numbers, sort=True)
        return codes.astype(np.int32), Ids(values)
    codes, labels = to_labels(column)
    order = np.argsort(labels)
    return np.argsort(order)[codes].astype(np.int32), Ids(labels[order])


@dataclass(frozen=True, eq=False)
class Interactions(Stored):
    """A user-item matrix in CSR form.

    One entry for each pair, sorted by user and item. `value` is a rating if there is a `scale`, else a count.
    """

    users: Ids
    items: Ids
    starts: np.ndarray
    item: np.ndarray
    value: np.ndarray
    time: np.ndarray | None
    scale: tuple[float, float] | None
    # Whether people come back to the same item, so that a seen item may be recommended.
    repeats: bool
    # Below 1 for old entries, when they count for less.
    weight: np.ndarray | None = None
    # The mean of log(1 + count) when it was fitted.
    reference: float = 1.0
    # In a log with types of event: how many of each entry's events are the target.
    targets: np.ndarray | None = None
    # For each item, whether people choose it again. If None, `repeats` says so for all.
    repeatable: np.ndarray | None = None

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.starts) - 1, len(self.items)

    @cached_property
    def user(self) -> np.ndarray:
        """The user of each entry, by position."""
        return np.repeat(np.arange(self.shape[0], dtype=np.int32), np.diff(self.starts))

    @cached_property
    def liked(self) -> np.ndarray:
        return is_liked(self.value, self.scale) if self.targets is None else self.targets > 0

    @cached_property
    def may_repeat(self) -> np.ndarray:
        """For each entry, whether its item is one that people choose again."""
        return np.full(len(self.item), self.repeats) if self.repeatable is None else self.repeatable[self.item]

    @cached_property
    def barred(self) -> Interactions:
        """The entries that must not be offered: what was rated or bought, unless people choose it again."""
        mask = ~self.may_repeat if self.targets is None else ~self.may_repeat & self.liked
        return self if mask.all() else self.where(mask)

    @cached_property
    def strength(self) -> np.ndarray:
        """Each entry's strength as implicit feedback, about 1 on average."""
        if self.scale:
            strength = 0.25 + np.clip((self.value - self.scale[0]) / (self.scale[1] - self.scale[0]), 0, 1) ** 2 * 1.5
        else:
            strength = np.log1p(self.value) / self.reference
        return (strength if self.weight is None else strength * self.weight).astype(np.float32)

    def contains(self, lists: np.ndarray) -> np.ndarray:
        """Whether each item of each row's list has an entry in that row."""
        entries, listed = (
            self.user.astype(np.int64) * self.shape[1] + self.item,
            np.arange(len(lists))[:, None] * self.shape[1] + lists,
        )
        return (np.append(entries, -1)[np.searchsorted(entries, listed)] == listed) & (lists >= 0)

    def matrix(self, values: np.ndarray) -> Sparse:
        """A sparse user-item matrix that holds one of `values` for each entry."""
        return sparse.csr_array((values, self.item, self.starts), shape=self.shape)

    @cached_property
    def by_item(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The CSC layout: each item's start, then the user and the position of each entry."""
        flipped = self.matrix(np.arange(len(self.item), dtype=np.int32)).tocsc()
        return flipped.indptr.astype(np.int64), flipped.indices.astype(np.int32), flipped.data

    def entries(self, positions: np.ndarray, starts: np.ndarray) -> Interactions:
        """The entries at `positions`, divided into rows by `starts`."""
        parts = {name: getattr(self, name) for name in ("item", "value", "time", "weight", "targets")}
        return replace(
            self, starts=starts, **{name: part[positions] for name, part in parts.items() if part is not None}
        )

    def where(self, mask: np.ndarray) -> Interactions:
        """Only the entries in the mask, with every user's row kept."""
        return self.entries(np.flatnonzero(mask), starts_of(self.user[mask], self.shape[0]))

    def rows(self, users: np.ndarray) -> Interactions:
        """A row for each of these users; an empty one for -1."""
        return self.entries(
            *spans(self.starts[users], np.where(users >= 0, self.starts[users + 1], self.starts[users]))
        )

    def like(self, frame: pd.DataFrame, user: np.ndarray, n_rows: int) -> Interactions:
        """Other events as interactions over this catalogue, each in row `user[event]`. Unknown items are left out."""
        item = self.items.find(frame["item"])
        known = (item >= 0) & (user >= 0)
        targets = frame["is_target"].to_numpy(float)[known] if "is_target" in frame else None
        return self.of(user[known], item[known], self.values_in(frame)[known], targets, n_rows)

    def of(
        self, user: np.ndarray, item: np.ndarray, value: np.ndarray, targets: np.ndarray | None, n_rows: int
    ) -> Interactions:
        """As `like`, for events whose items are given by position."""
        shape = n_rows, len(self.items)
        targets = None if targets is None else _merge(user, item, targets, None, shape, False)[2]
        starts, item, value, _ = _merge(user, item, value, None, shape, bool(self.scale))
        return replace(self, starts=starts, item=item, value=value, time=None, weight=None, targets=targets)

    def values_in(self, frame: pd.DataFrame) -> np.ndarray:
        """Each event's rating or count. One that has none is liked, or as strong as usual."""
        default = self.scale[1] if self.scale else np.expm1(self.reference)
        if "rating" not in frame:
            return np.full(len(frame), default)
        return np.nan_to_num(to_numbers(frame["rating"])[0], nan=default)


def is_liked(values: np.ndarray, scale: tuple[float, float] | None) -> np.ndarray:
    """Whether each value is a rating in the top quarter of the scale, or with no scale a positive count."""
    return values >= scale[0] + LIKED * (scale[1] - scale[0]) - 1e-6 if scale else values > 0


def starts_of(rows: np.ndarray, n_rows: int) -> np.ndarray:
    """The CSR row pointers for entries in these sorted rows."""
    return np.append(0, np.cumsum(np.bincount(rows, minlength=n_rows)))


def spans(firsts: np.ndarray, stops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The positions from each of `firsts` up to its stop, one span after another, and where each span starts."""
    starts = np.append(0, np.cumsum(stops - firsts))
    return np.repeat(firsts - starts[:-1], stops - firsts) + np.arange(starts[-1]), starts


def count_distinct(keys: np.ndarray, item: np.ndarray, n_items: int) -> np.ndarray:
    """For each item, how many different keys its events have, such as users or sessions."""
    return np.bincount(pd.unique(keys.astype(np.int64) * n_items + item) % n_items, minlength=n_items)


def decay(times: np.ndarray, half_life_days: float) -> np.ndarray:
    """A weight for each time that halves with its age, and is 1 on average."""
    weight = np.nan_to_num(0.5 ** (np.maximum(present_of(times) - times, 0) / DAY / half_life_days), nan=0.5)
    return (weight / weight.mean()).astype(np.float32)


def seconds_of(column: pd.Series) -> np.ndarray:
    """Times as seconds since 1970, where they are dates or Unix times; otherwise just in order."""
    if kind_of(column) == "text":
        try:
            return np.maximum(to_order(column), -1)
        except InputError:  # a column that is only called time, with values such as "evening"
            return np.zeros(len(column))
    times = to_measure(column, kind_of(column))[0]
    usual = np.nanmedian(times[:1000])
    return times / next((unit for unit in (1e9, 1e6, 1e3) if usual > 1e8 * unit), 1)  # from nano- to milliseconds


def oldest_first(seconds: np.ndarray) -> np.ndarray:
    """The positions in order of time, with missing times first and ties in their original order."""
    return np.argsort(np.nan_to_num(seconds, nan=-np.inf), kind="stable")


def _stable_order(keys: np.ndarray, limit: int) -> np.ndarray:
    """A stable argsort of keys below `limit`.

    Sorting them with their positions in the low bits is several times faster than `np.argsort`.
    """
    bits = len(keys).bit_length()
    if limit.bit_length() + bits > 63:
        return np.argsort(keys, kind="stable")
    return np.sort(keys << bits | np.arange(len(keys))) & (1 << bits) - 1


def _merge(
    user: np.ndarray,
    item: np.ndarray,
    value: np.ndarray,
    time: np.ndarray | None,
    shape: tuple[int, int],
    explicit: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray | None]:
    """Sort events into CSR arrays with one entry for each pair. The latest rating stands, and counts add up."""
    pairs = user.astype(np.int64) * shape[1] + item
    order = _stable_order(pairs, shape[0] * shape[1])
    is_last = np.append(np.diff(pairs[order]) != 0, True)[: len(pairs)]
    if time is not None and not is_last.all():
        order = np.lexsort((np.nan_to_num(time, nan=-np.inf), pairs))
    last = order[is_last]
    merged = value[last] if explicit or is_last.all() else np.diff(np.cumsum(value[order])[is_last], prepend=0)
    return (
        starts_of(user[last], shape[0]),
        item[last].astype(np.int32),
        merged.astype(np.float32),
        None if time is None else time[last],
    )


def to_interactions(
    frame: pd.DataFrame,
    scale: tuple[float, float] | None,
    *,
    more_items: pd.Series | None = None,
    half_life_days: float | None = None,
) -> Interactions:
    """Build interactions from the columns user, item, and optionally rating, time and is_target.

    `more_items` are in the catalogue, rated or not.
    """
    usable = frame["user"].notna() & frame["item"].notna() & (frame["rating"].notna() if scale else True)
    frame = frame if usable.all() else frame[usable]
    if frame.empty:
        raise InputError("There are no rows with both a user and an item.")
    user, users = number_ids(frame["user"])
    item, items = number_ids(
        frame["item"] if more_items is None else pd.concat([frame["item"], more_items.dropna()], ignore_index=True)
    )
    value = np.nan_to_num(to_numbers(frame["rating"])[0], nan=1) if "rating" in frame else np.ones(len(frame))
    time = seconds_of(frame["time"]) if "time" in frame and frame["time"].notna().any() else None
    item, shape = item[: len(frame)], (len(users), len(items))
    targets = (
        _merge(user, item, frame["is_target"].to_numpy(float), None, shape, False)[2] if "is_target" in frame else None
    )
    starts, item, value, time = _merge(user, item, value if scale else np.maximum(value, 0), time, shape, bool(scale))
    weight = decay(time, half_life_days) if half_life_days and time is not None else None
    reference = float(np.log1p(np.abs(value)).mean()) or 1.0
    return Interactions(users, items, starts, item, value, time, scale, False, weight, reference, targets)
