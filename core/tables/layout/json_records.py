"""JSON and JSON Lines, in the layouts that tables come in, as a sheet."""

import json
import re
from typing import Any

from ...errors import InputError, counted
from ..declared import declared_sheet, origin_of_strings, stored_column
from ..sheet import Sheet, check_width

# In an envelope these hold the table, even beside a longer list of its fields.
BODIES = ("data", "rows", "records", "results", "items", "value", "values")

NEXT_PAGE = re.compile(
    r"(odata)?next(page|link|url|href|cursor|records)?(token|url|uri|link|cursor)?|has(more|next)(page)?"
)
ALL_PAGES = re.compile(r"(total|num|n)?pages|pagecount|lastpage")
ALL_ROWS = re.compile(r"count|total(count|results|records|items|rows|elements|size|hits)?")


def json_sheet(text: bytes, one_page: bool = False) -> Sheet:
    source = text.decode()
    decoder, documents, position = json.JSONDecoder(), [], 0
    try:
        while (position := json.decoder.WHITESPACE.match(source, position).end()) < len(source):  # pyright: ignore
            document, position = decoder.raw_decode(source, position)
            documents.append(document)
        records = [_flat(record) for record in _records(documents[0] if len(documents) == 1 else documents)]
    except (ValueError, RecursionError) as error:
        raise InputError(f"It is not a JSON table: {error}.") from None
    if not one_page and len(documents) == 1 and (sign := _sign_of_more_pages(documents[0], len(records))):
        raise InputError(
            f"It is one page of several: it has {counted(len(records), 'row')}, and says {sign}. "
            "Save all pages into a folder and read that, or give --one-page to read this page alone."
        )
    names = dict.fromkeys(name for record in records for name in record)
    check_width(len(names))
    columns = {name: [record.get(name) for record in records] for name in names}
    # A null in place of an object is missing in that object's columns, not a column of its own.
    parents = {name.rpartition(".")[0] for name in names}
    kept = [(n, values) for n, values in columns.items() if n not in parents or any(v is not None for v in values)]
    try:
        strings = origin_of_strings(list(columns.values()))
        return declared_sheet([(name, *stored_column(values, strings)) for name, values in kept], "JSON.")
    except UnicodeError as error:
        raise InputError(f"It holds an escape that is no character: {error}.") from None


def _holds_records(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def _records(document: Any) -> list[dict[str, Any]]:
    """Records from a list of them, an envelope around one, or a mapping of columns."""
    match document:
        case list() if all(isinstance(record, dict) for record in document):
            return document
        case [dict(), list(records)] if _holds_records(records):
            return _records(records)
        case {"columns": list(names), "data": list(rows)} if all(isinstance(row, list) for row in rows):
            return [dict(zip(map(str, names), row, strict=True)) for row in rows]
        case dict():
            values = list(document.values())
            if tables := [key for key, value in document.items() if _holds_records(value)]:
                return _records(document[max(tables, key=lambda key: (key.lower() in BODIES, len(document[key])))])
            if values and all(isinstance(value, list) for value in values):
                return [dict(zip(document, row)) for row in zip(*values, strict=True)]
            if values and all(isinstance(value, dict) for value in values):
                if not all(label.isdigit() for label in values[0]):
                    return [{"key": key} | record for key, record in document.items()]
                labels = dict.fromkeys(label for value in values for label in value)
                return [{name: column.get(label) for name, column in document.items()} for label in labels]
            return [document]
    raise ValueError("expected objects, one for each row")


def _flat(record: dict[str, Any]) -> dict[str, Any]:
    flat = {}
    for name, value in record.items():
        if type(value) is dict:
            flat |= {f"{name}.{inner}": item for inner, item in _flat(value).items()}
        else:
            flat[name] = value
    return flat


def _sign_of_more_pages(document: Any, rows: int) -> str | None:
    """What the envelope around the records says, if it tells of others. A link is not shown: it may hold a key."""
    match document:
        case [dict(envelope), list()]:
            facts = _flat(envelope)
        case dict() if any(isinstance(value, list) for value in document.values()):
            facts = _flat(document)
        case _:
            return None
    words = {path: re.sub("[^a-z]", "", path.removesuffix(".href").rpartition(".")[2].lower()) for path in facts}
    is_paged = any(re.search("page|offset|limit|next|start", word) for word in words.values())
    for path, value in facts.items():
        word = words[path]
        if NEXT_PAGE.fullmatch(word) and value and not isinstance(value, list):
            return f'that there are more under "{path}"'
        is_total = ALL_ROWS.fullmatch(word) and (is_paged or word != "total")
        if type(value) is int and ((ALL_PAGES.fullmatch(word) and value > 1) or (is_total and value > rows)):
            return f'"{path}": {value}'
    return None
