"""Column names: matching them loosely, and what they say about a column."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise

from ..errors import InputError, listed, quoted, suggestion

DATE_WORDS = {"date", "datetime", "timestamp", "datum", "fecha"}
SUM_WORDS = {"amount", "total", "sum", "count", "value", "price", "cost", "balance", "sales", "revenue"}
CALENDAR_WORDS = {
    *("month", "mon", "mo", "day", "dy", "dom", "doy", "week", "wk", "hour", "hr", "minute", "min", "second", "sec"),
    *("mm", "dd", "hh", "monat", "tag", "stunde", "mois", "jour", "heure", "mes", "dia", "hora", "maand", "dag", "uur"),
}
VERSION_WORDS = {"version", "ver", "release", "revision", "firmware", "section", "clause", "chapter", "code"}
KEY_WORDS = {"id", "uuid", "guid", "key"}
ID_WORDS = {*KEY_WORDS, "sku", "zip", "zipcode", "postcode", "phone", "isbn", "ean", "index"}


def tidy(name: object) -> str:
    return " ".join(unicodedata.normalize("NFC", str(name)).replace("\ufeff", "").split())


def fold(name: object) -> str:
    """The form in which `Order ID`, `order_id` and `orderId` are one name."""
    return re.sub(r"(?<=[^\W_])[\s_-]+(?=\w)|\s", "", unicodedata.normalize("NFKC", tidy(name)).casefold())


def match_names(wanted: Iterable[str], present: Iterable[str]) -> dict[str, str]:
    """Map each wanted name to the present one that it means: itself, else the only other spelling."""
    wanted, present = list(wanted), set(present)
    spare = present.difference(wanted)
    counts = Counter(fold(name) for name in spare)
    loose = {fold(name): name for name in spare if counts[fold(name)] == 1}
    matches = {name: name if name in present else loose.pop(fold(name), None) for name in wanted}
    return {name: found for name, found in matches.items() if found is not None}


def find_column(name: str, columns: Iterable[str], option: str) -> str:
    columns = list(columns)
    if found := match_names([name], columns):
        return found[name]
    raise InputError(
        f"There is no column {quoted(name)} for {option}.{suggestion(name, columns)} "
        f"The columns are {listed(columns, 40)}."
    )


def distinct_names(names: Sequence[str]) -> list[str]:
    """Number the repeats: `a, a` becomes `a, a_2`."""
    taken, result = set(names), []
    used: set[str] = set()
    for name in names:
        candidate, number = name, 1
        while candidate in used or (number > 1 and candidate in taken):
            number += 1
            candidate = f"{name}_{number}"
        used.add(candidate)
        result.append(candidate)
    return result


def _words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]


def sounds_like_date(name: str) -> bool:
    """Not `sales_to_date`, nor `due_date_amount`."""
    words = _words(name)
    is_sum = (len(words) > 2 and ("to", "date") in pairwise(words)) or not SUM_WORDS.isdisjoint(words[-1:])
    return not is_sum and not DATE_WORDS.isdisjoint(words)


def sounds_like_calendar_part(name: str) -> bool:
    return not CALENDAR_WORDS.isdisjoint(_words(name)) and not sounds_like_id(name)


def sounds_like_version(name: str) -> bool:
    return not VERSION_WORDS.isdisjoint(_words(name)[-1:])


def sounds_like_temperature(name: str) -> bool:
    words = _words(name)
    return words == ["t"] or any(word == "temp" or word.startswith(("temperat", "thermo")) for word in words)


def sounds_like_id(name: str) -> bool:
    if not (words := _words(name)):
        return False
    if words[-1] == "index":
        return len(words) == 1
    return words[-1] in ID_WORDS or words[0] in ("id", "zip") or fold(name) in ("userid", "customerid", "itemid")


def sounds_like_origin(name: str) -> bool:
    """Whether it is named for where rows come from."""
    return bool(
        re.search(
            "store|shop|branch|site|host|machine|server|device|sensor|station|countr|region|tenant|source|file",
            fold(name),
        )
    )


def sounds_like_key(name: str) -> bool:
    """An id that may name a row. A postcode or a phone number names something else, however seldom it repeats."""
    words = _words(name)
    return bool(words) and (words[-1] in KEY_WORDS or words[0] == "id")


def amounts_among(numbers: Sequence[str]) -> list[tuple[str, ...]]:
    """The columns that add up to money, or else a quantity and its price, which multiply to it."""

    def named(*words: str) -> list[str]:
        return [name for name in numbers if set(words) & set(_words(name)) and not sounds_like_id(name)]

    amounts = named("amount", "total", "revenue", "sales", "spend", "payment", "charges", "cost", "fee")
    factors = (*named("quantity", "qty", "units")[:1], *named("price")[:1]) if named("price") else ()
    return [(name,) for name in amounts] or [factors] * bool(factors)
