"""Which columns hold the user, the item, the rating and the time."""

import numpy as np
import pandas as pd

from ..errors import InputError, listed, quoted
from ..tables.names import find_column, fold
from ..tables.roles import ColumnRoles
from ..tables.values import kind_of, to_numbers

# The better an id, the earlier: a bare "product" may be its name.
SUFFIXES = ("id", "code", "key", "", "no", "number", "email", "name")
USUAL = {
    "user": (
        *("user", "customer", "household", "client", "member", "visitor"),
        *("account", "reviewer", "shopper", "student", "u", "email"),
    ),
    "item": (
        *("item", "sku", "stock", "asin", "isbn", "movie", "product", "artist", "book"),
        *("song", "track", "article", "game", "film", "video", "anime", "course", "i"),
    ),
    "rating": (
        *("rating", "ratings", "stars", "score", "bookrating", "overall"),
        *("like", "liked", "weight", "plays", "playcount", "count"),
    ),
    "time": ("time", "timestamp", "ts", "date", "datetime", "unixtime"),
}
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
    """Find the user, item, rating and time columns.

    A role that is not given is found by its usual names. Give "none" for a rating or time to go without.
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
            name = next((free[spelling] for spelling in spellings if spelling in free), None)
            if role == "time" and name is None:
                name = next((name for name in free.values() if kind_of(frame[name]) == "date"), None)
            found[role] = None if given.get(role) == "none" else name
    user, item = found["user"], found["item"]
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
    return ColumnRoles(user=user, item=item, rating=found["rating"], time=found["time"])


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
