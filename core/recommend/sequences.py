"""Each user's events in order of time, divided into sessions."""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
import pandas as pd

from ..splitting import EARLIEST_DATE, present_of
from ..stored.form import Stored
from .interactions import Interactions, is_liked, seconds_of, spans, starts_of

# With no column of sessions, a pause of over so many seconds ends one.
SESSION_PAUSE = 1800
# What an item that was rated but not liked says of the next choice.
UNLIKED_WEIGHT = 0.7


@dataclass(frozen=True, eq=False)
class Sequences(Stored):
    """Events sorted by user and time, in CSR form. Equal times keep the order of the source."""

    starts: np.ndarray
    item: np.ndarray
    time: np.ndarray
    # About 1 for a target event.
    weight: np.ndarray
    is_target: np.ndarray
    opens_session: np.ndarray

    def __len__(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def user(self) -> np.ndarray:
        return np.repeat(np.arange(len(self), dtype=np.int32), np.diff(self.starts))

    @cached_property
    def present(self) -> float:
        return present_of(self.time)

    @cached_property
    def session(self) -> np.ndarray:
        """The number of each event's session."""
        return np.cumsum(self.opens_session)

    @cached_property
    def last(self) -> np.ndarray:
        """For each event, the position of its user's last."""
        return self.starts[1:][self.user] - 1

    @cached_property
    def steps_back(self) -> np.ndarray:
        """How many of its user's events came after each event."""
        return self.last - np.arange(len(self.item))

    @property
    def _columns(self) -> list[np.ndarray]:
        return [getattr(self, part.name) for part in fields(self)[1:]]

    def events(self, positions: np.ndarray, starts: np.ndarray) -> Sequences:
        return Sequences(starts, *(column[positions] for column in self._columns))

    def where(self, mask: np.ndarray) -> Sequences:
        return self.events(np.flatnonzero(mask), starts_of(self.user[mask], len(self)))

    def rows(self, users: np.ndarray) -> Sequences:
        """A row for each of these users; an empty one for -1."""
        return self.events(*spans(self.starts[users], np.where(users >= 0, self.starts[users + 1], self.starts[users])))

    def before(self, positions: np.ndarray) -> Sequences:
        """For each of these events, a row of what its user did before it."""
        return self.events(*spans(self.starts[self.user[positions]], positions))

    def joined(self, other: Sequences) -> Sequences:
        """With the events of `other`, row by row, less those that are here already."""
        user = np.append(self.user, other.user)
        item, time, *rest = (np.append(ours, theirs) for ours, theirs in zip(self._columns, other._columns))
        order = np.lexsort((item, time, user))
        is_copy = np.zeros(len(user), bool)
        is_same = (np.diff(user[order]) == 0) & (np.diff(time[order]) == 0) & (np.diff(item[order]) == 0)
        is_copy[order[1:]] = is_same & (order[:-1] < len(self.item)) & (order[1:] >= len(self.item))
        order = np.lexsort((time, user))
        order = order[~is_copy[order]]
        return Sequences(starts_of(user[order], len(self)), *(column[order] for column in (item, time, *rest)))


def to_sequences(
    frame: pd.DataFrame, data: Interactions, user: np.ndarray, n_rows: int, now: float | None = None
) -> Sequences:
    """The events of a table over the catalogue of `data`, each in row `user[event]`.

    An event with no time happens `now`, or else before all others. Unknown items and events of no weight are left out.
    """
    item, value = data.items.find(frame["item"]), data.values_in(frame)
    time = seconds_of(frame["time"]) if "time" in frame and frame["time"].notna().any() else np.full(len(frame), np.nan)
    time = np.nan_to_num(time, nan=np.nanmin(time) if now is None else np.nanmax(time, initial=now + 1))
    is_target = is_liked(value, data.scale)
    if "is_target" in frame:
        weight, is_target = value, frame["is_target"].to_numpy(bool)
    elif data.scale:
        weight = np.where(is_target, 1, UNLIKED_WEIGHT)
    else:
        weight = np.log1p(np.maximum(value, 0)) / data.reference
    order = np.lexsort((time, user))
    order = order[((item >= 0) & (user >= 0) & (weight > 0))[order]]
    user, time = user[order], time[order]
    ends = np.diff(time) > np.where(time[1:] > EARLIEST_DATE, SESSION_PAUSE, 0)
    if "session" in frame:
        session = pd.factorize(frame["session"])[0][order]
        ends = np.where(session[1:] >= 0, np.diff(session) != 0, ends)
    opens = np.append(True, ends | (np.diff(user) != 0))[: len(order)]
    columns = item[order].astype(np.int32), time, weight[order].astype(np.float32), is_target[order], opens
    return Sequences(starts_of(user, n_rows), *columns)


def first_touches(user: np.ndarray, item: np.ndarray, is_target: np.ndarray) -> np.ndarray:
    """A mask, over events in order, of the first event of each user and item that has a target event.

    What came before it does not give the item away, as its view would its purchase.
    """
    pairs = pd.factorize(user.astype(np.int64) * (int(item.max(initial=0)) + 1) + item)[0]
    return ~pd.Series(pairs).duplicated().to_numpy() & (np.bincount(pairs, is_target) > 0)[pairs]
