"""Which columns hold the user, the item, the rating, the time, the type of event and the session."""

import numpy as np
import pandas as pd

from ..errors import InputError, listed, quoted
from ..tables.keys import hash_rows, is_among, is_repeat
from ..tables.names import find_column, fold
from ..tables.roles import ColumnRoles
from ..tables.values import kind_of, to_labels, to_numbers
from .event_types import MAX_TYPES, are_usual_types
from .interactions import REPEAT_SHARE

# The better an id, the earlier: a bare "product" may be its name.
SUFFIXES = ("id", "code", "key", "", "no", "number", "email", "name")
USUAL = {
    "user": (
        *("user", "customer", "household", "client", "member", "visitor"),
        *("account", "reviewer", "shopper", "student", "u", "email", "userpseudo"),
    ),
    "item": (
        *("item", "sku", "stock", "asin", "isbn", "movie", "product", "artist", "book"),
        *("song", "track", "article", "game", "film", "video", "anime", "course", "i"),
    ),
    "rating": (
        *("rating", "ratings", "stars", "score", "bookrating", "overall"),
        *("like", "liked", "weight", "plays", "playcount", "count"),
    ),
    "time": ("time", "timestamp", "ts", "date", "datetime", "unixtime", "eventtimestamp", "eventtime"),
}
SESSIONS = ("session", "usersession", "gasession", "visit", "basket", "order", "invoice", "transaction", "receipt")
EVENTS = ("event", "eventtype", "eventname", "behavior", "behaviour", "behaviortype", "behaviourtype")
# These name a column of events only if it holds a usual one, such as a view.
MAYBE_EVENTS = ("action", "actiontype", "interaction", "interactiontype", "activity", "activitytype", "type")
CATEGORIES = ("category", "categoryid", "categorycode", "productcategory", "itemcategory", "producttype", "department")
MAX_WEIGHTS = 6
STRENGTHS = ("weight", "plays", "playcount", "count", "clicks", "views", "amount")
QUANTITIES = ("quantity", "qty", "units")


def id_names(role: str) -> list[str]:
    """The usual names of the column of users or items, folded, the likeliest first."""
    first = [f"{role}id", role]
    if role == "user":  # an account or a household may hold several, so the word counts for more than its ending
        return first + [stem + suffix for stem in USUAL[role] for suffix in SUFFIXES]
    # Alone, "stock" is how many there are.
    return first + [stem + suffix for suffix in SUFFIXES for stem in USUAL[role] if stem + suffix != "stock"]


def find_roles(frame: pd.DataFrame, **given: str | None) -> ColumnRoles:
    """Find the user, item, rating, time, event and session columns.

    A role that is not given is found by its usual names. Give "none" to go without any but the first two.
    """
    found: dict[str, str | None] = {
        role: find_column(str(name), frame.columns, f"--{role}")
        for role, name in given.items()
        if name not in (None, "none", "")
    }
    free = {fold(name): name for name in frame.columns if name not in found.values()}
    for role, stems in USUAL.items():
        if role not in found:
            spellings = id_names(role) if role in ("user", "item") else stems
            usual = [free[spelling] for spelling in spellings if spelling in free]
            name = next((name for name in usual if _is_filled(frame[name])), usual[0] if usual else None)
            if role == "time" and name is None:
                name = next((name for name in free.values() if kind_of(frame[name]) == "date"), None)
            found[role] = None if given.get(role) == "none" else name
    free = {key: name for key, name in free.items() if name not in found.values()}
    session = found.get("session")
    if not given.get("session"):
        spellings = [stem + suffix for stem in SESSIONS for suffix in ("id", "no", "number", "key")]
        usual = [free[each] for each in (*SESSIONS[:2], *spellings, "invoice") if each in free]
        session = next((name for name in usual if _is_filled(frame[name])), None)
    user, item = found["user"] or session, found["item"]
    if user is None or item is None:
        raise InputError(
            f"Cannot tell which column holds the {'user' if user is None else 'item'}. "
            f"The columns are {listed(frame.columns, 30)}. "
            "Name them with --user and --item, and if there are any, --rating and --time (in Python, user= and so on). "
            "If each item has its own column, give --matrix."
        )
    if user == item:
        raise InputError(f"Column {quoted(user)} cannot be both the user and the item.")
    if found["rating"] and kind_of(frame[found["rating"]]) not in ("number", "boolean", "empty"):
        raise InputError(
            f"The rating column {quoted(found['rating'])} must hold numbers. Give --rating none to go without."
        )
    rating, event = found["rating"], found.get("event")
    if not given.get("event"):
        event = next(
            (free[key] for key in EVENTS + MAYBE_EVENTS if key in free and _holds_events(frame[free[key]])), None
        )
        event = event or (rating if rating and _holds_weights(frame[[user, item]], frame[rating]) else None)
    if event and rating and frame[rating].groupby(frame[event]).nunique().ne(1).any():
        # The numbers are no weights of the types. Where every row has one, and no pair recurs, they are the feedback.
        are_feedback = given.get("rating") or (frame[rating].notna().all() and not _recur(frame[[user, item]]))
        rating, event = (rating, None) if are_feedback and not given.get("event") else (None, event)
    session = None if session == user else session
    return ColumnRoles(user=user, item=item, rating=rating, time=found["time"], event=event, session=session)


def _is_filled(column: pd.Series) -> bool:
    """An export may have a user's id only once they sign in, and an order's only for a purchase."""
    return bool(column.notna().mean() >= 0.5)


def _holds_events(column: pd.Series) -> bool:
    labels = to_labels(column)[1]
    return 0 < len(labels) <= MAX_TYPES and (fold(column.name) in EVENTS or are_usual_types(labels))


def _recur(pairs: pd.DataFrame) -> bool:
    return bool(is_repeat(hash_rows(pairs)).mean() > REPEAT_SHARE)


def _holds_weights(pairs: pd.DataFrame, numbers: pd.Series) -> bool:
    """Whether a few numbers stand for types of event, as 1, 3 and 5 for a view, a cart and a purchase.

    Then most rows have the lowest, and most pairs with the highest have a lower one too. Neither is so of ratings.
    """
    if fold(numbers.name) in {*STRENGTHS, *QUANTITIES} - {"weight"}:
        return False
    values = to_numbers(numbers)[0]
    levels, counts = np.unique(values[:100_000], return_counts=True)
    if not 1 < len(levels) <= MAX_WEIGHTS or not levels[0] > 0 or counts[0] < counts.sum() / 2:
        return False
    keys = hash_rows(pairs)
    return bool(is_among(keys[values == np.nanmax(levels)], keys[values == levels[0]]).mean() > 0.5)


def is_explicit(ratings: pd.Series) -> bool:
    """Whether the numbers are opinions on a scale, and not counts of plays or purchases."""
    values = to_numbers(ratings.iloc[:: max(1, len(ratings) // 100_000)])[0]
    values = values[~np.isnan(values)]
    if not len(values) or np.ptp(values) == 0 or fold(ratings.name) in QUANTITIES:
        return False
    # Counts crowd at their lowest value. Ratings do not, and a few mistyped ones are no tail.
    low, median, most, high = np.quantile(values, [0.001, 0.5, 0.9, 0.98])
    high = most if most <= 10 and np.mean(values <= low) < 0.2 else high
    has_long_tail = low >= 0 and high > 10 and high - median > 4 * (median - low)
    return not has_long_tail and not (fold(ratings.name) in STRENGTHS and low >= 0)
