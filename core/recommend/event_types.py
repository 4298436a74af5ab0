"""The types of event in a log: which one is the target, and what each of the others is worth beside it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..errors import InputError, figure, listed, private
from ..stored.form import Stored
from ..tables.keys import hash_rows, is_among
from ..tables.names import fold
from ..tables.values import to_labels, to_numbers

# What a type's name may contain. Targets are in order of preference.
TARGETS = ("purchas", "buy", "bought", "transaction", "order", "paid", "booking", "booked", "conver", "checkout")
INTEREST = ("view", "click", "cart", "basket", "wish", "fav", "play", "watch", "like", "pv")
# These say that the user does not want the item, or did nothing.
REFUSALS = ("remove", "return", "refund", "cancel", "dislike", "unlike", "skip", "impression")
MAX_TYPES = 30
# A type that never leads to the target still shows a taste.
LEAST_WEIGHT = 0.1


@dataclass(frozen=True, eq=False)
class EventTypes(Stored):
    """Each type's name and weight, which is 1 for the `target`."""

    names: tuple[str, ...]
    weights: np.ndarray
    target: int
    are_given: bool

    def find(self, column: pd.Series) -> np.ndarray:
        """Each row's type; -1 for an unknown one, and -2 for a missing value."""
        codes, labels = to_labels(column)
        places = {_key(name): place for place, name in enumerate(self.names)}
        return np.array([*(places.get(_key(label), -1) for label in labels), -2])[codes]

    def weigh(self, events: pd.DataFrame, *, posted: bool = False) -> pd.DataFrame:
        """The events with their weight as the rating, and a column is_target.

        In a `posted` history, a row with no type is the target, and an unknown type is refused.
        """
        types = self.find(events["event"]) if "event" in events else np.full(len(events), -2)
        if posted and (types == -1).any():
            unknown = listed(events["event"][types == -1].unique(), 3, private)
            raise InputError(f"Unknown event {unknown}. The model knows {listed(self.names, MAX_TYPES, private)}.")
        types = np.where(types == -2, self.target if posted else -1, types)
        return events.assign(rating=np.append(self.weights, LEAST_WEIGHT)[types], is_target=types == self.target)

    def __str__(self) -> str:
        weights = ", ".join(f"{private(name)} {figure(weight)}" for name, weight in zip(self.names, self.weights))
        how = "as given" if self.are_given else "learned from how often each goes with the target"
        return f"The target event is {private(self.names[self.target])}. The weights are {weights}, {how}."


def _key(name: str) -> str:
    return fold(name) if any(map(str.isalpha, name)) else name


def _has(name: str, words: tuple[str, ...]) -> bool:
    return any(word in fold(name) for word in words)


def are_usual_types(labels: np.ndarray) -> bool:
    return any(_has(label, TARGETS + INTEREST) for label in labels)


def _target(names: list[str], counts: np.ndarray, weights: np.ndarray) -> int:
    """The heaviest type if all have weights, else one with a usual name, else the rarest that is no refusal."""
    if not np.isnan(weights).any():
        return int(weights.argmax())

    def preference(place: int) -> tuple[bool, int, int]:
        name = names[place]
        usual = (rank for rank, word in enumerate(TARGETS) if _has(name, (word,)) and not _has(name, INTEREST))
        return _has(name, REFUSALS), next(usual, len(TARGETS)), counts[place]

    return min(range(len(names)), key=preference)


def find_event_types(
    events: pd.DataFrame, target: str | None, given: dict[str, float], elsewhere: tuple[str, ...] = ()
) -> EventTypes:
    """From the columns user, item and event. A column rating holds the weights, unless they are `given`.

    A learned weight is the root of the share of a type's user-item pairs that have the target event too.
    A weight may be given for a type that is only `elsewhere` in the log that these events are part of.
    """
    codes, labels = to_labels(events["event"])
    spellings = {_key(label): label for label in sorted(labels, reverse=True)}
    names = sorted(spellings.values())
    keys = [_key(name) for name in names]
    absent = {*map(_key, elsewhere)} - {*keys}
    given = {name: weight for name, weight in given.items() if _key(name) not in absent}
    if not 0 < len(names) <= MAX_TYPES:
        raise InputError(f"The column of events has {len(names):,} types, and may have from 1 to {MAX_TYPES}.")
    if unknown := [name for name in (*given, *filter(None, [target])) if _key(name) not in keys]:
        raise InputError(f"There is no event {listed(unknown)}. The events are {listed(names, MAX_TYPES, private)}.")
    types = np.array([*(keys.index(_key(label)) for label in labels), -1])[codes]
    weights, rows = np.full(len(names), np.nan), [types == place for place in range(len(names))]
    if "rating" in events:
        weights = pd.Series(to_numbers(events["rating"])[0]).groupby(types).median().reindex(range(len(names)))
        weights = weights.to_numpy(copy=True)
    for name, weight in given.items():
        weights[keys.index(_key(name))] = weight
    place = keys.index(_key(target)) if target else _target(names, np.sum(rows, axis=1), weights)
    if weights[place] <= 0:
        raise InputError(f"The target event {private(names[place])} needs a weight above zero.")
    pairs = hash_rows(events[["user", "item"]])
    converts = is_among(pairs, pairs[rows[place]])
    first_of_type = ~pd.DataFrame({"pair": pairs, "type": types}).duplicated().to_numpy()
    learned = np.array([max(LEAST_WEIGHT, converts[own & first_of_type].mean() ** 0.5) for own in rows])
    learned *= [other == place or not _has(name, REFUSALS) for other, name in enumerate(names)]
    relative = np.maximum(weights, 0) / np.nan_to_num(weights[place], nan=1)
    return EventTypes(tuple(names), np.where(np.isnan(weights), learned, relative), place, not np.isnan(weights).any())
