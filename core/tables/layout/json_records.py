"""JSON and JSON Lines, in the layouts that tables come in, as a sheet."""

import json
import re
from typing import Any

from ...errors import InputError, counted, listed, quoted
from ..declared import declared_sheet, origin_of_strings, stored_column
from ..sheet import Sheet, check_density, check_width

# In an envelope these hold the table, even beside a longer list of its fields.
BODIES = ("data", "rows", "records", "results", "items", "value", "values")

NEXT_PAGE = re.compile(
    r"(odata)?next(page|link|url|href|cursor|records)?(token|url|uri|link|cursor)?|has(more|next)(page)?"
    r"|lastevaluatedkey|continuation(token)?|exceededtransferlimit|istruncated"
)
# Beside one of these, a total counts rows. Otherwise it may be the sum of an invoice.
PAGING = "page|offset|limit|next|start|hits|result|response|meta"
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
    except InputError:
        raise
    except (ValueError, RecursionError) as error:
        raise InputError(f"It is not a JSON table: {error}.") from None
    if not one_page and len(documents) == 1 and (sign := _sign_of_more_pages(documents[0], len(records))):
        raise InputError(
            f"It is one page of several: it has {counted(len(records), 'row')}, and says {sign}. "
            "Save all pages into a folder and read that, or give --one-page to read this page alone."
        )
    names = dict.fromkeys(name for record in records for name in record)
    check_width(len(names))
    check_density(
        len(records),
        len(names),
        sum(map(len, records)),
        "Are its keys values, such as ids or dates? Export them as a field.",
    )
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
    """Records from a list of them or of rows, an envelope around one, or a mapping of columns."""
    match document:
        case list() if all(isinstance(record, dict) for record in document):
            return document
        case [dict(), list(records)] if _holds_records(records):
            return _records(records)
        case [list(names), *rows] | {"columns": list(names), "data": list(rows)} if _are_named_rows(names, rows):
            return [dict(zip(map(str, names), row, strict=True)) for row in rows]
        case dict() if (
            document and all(isinstance(value, dict) for value in document.values()) and _are_alike(document)
        ):
            columns = list(document.values())
            if not all(label.isdigit() for label in columns[0]):
                return [{"key": key} | record for key, record in document.items()]
            labels = dict.fromkeys(label for column in columns for label in column)
            return [{name: column.get(label) for name, column in document.items()} for label in labels]
        case dict():
            return _in_envelope(document)
    raise ValueError("expected objects, one for each row")


def _are_named_rows(names: list[Any], rows: list[Any]) -> bool:
    return all(isinstance(name, str | int) for name in names) and all(isinstance(row, list) for row in rows)


def _are_alike(document: dict[str, dict[str, Any]]) -> bool:
    """Records or columns share their keys, and the parts of an envelope do not."""
    first, *others = document.values()
    has_lists = any(isinstance(value, list) for value in _flat(document).values())
    return not has_lists or (
        bool(others) and all(first.keys() & other.keys() for other in others) and not _columns_in(document)
    )


def _columns_in(document: dict[str, Any]) -> dict[str, list[Any]]:
    """The one object of the document, or the document itself, whose values are all lists."""
    objects = [document, *(value for value in document.values() if isinstance(value, dict))]
    found = [each for each in objects if each and all(isinstance(value, list) for value in each.values())]
    return found[0] if len(found) == 1 else {}


def _in_envelope(document: dict[str, Any]) -> list[dict[str, Any]]:
    tables = {path: value for path, value in _flat(document).items() if _holds_records(value)}
    if not tables:
        columns = _columns_in(document)
        return [dict(zip(columns, row)) for row in zip(*columns.values(), strict=True)] if columns else [document]
    bodies = [path for path in tables if path.rpartition(".")[2].lower() in BODIES] or list(tables)
    best = max(bodies, key=lambda path: len(tables[path]))
    if rivals := [path for path in bodies if path != best and tables[path][0].keys() & tables[best][0].keys()]:
        raise InputError(
            f"It holds several tables, such as {listed([best, *rivals])}. Export each as a file of its own."
        )
    return tables[best]


def _flat(record: dict[str, Any]) -> dict[str, Any]:
    flat = {}
    for name, value in record.items():
        if type(value) is dict:
            inner = {f"{name}.{key}": item for key, item in _flat(value).items()}
            if both := inner.keys() & record.keys():
                raise InputError(f"It has both a field {quoted(both.pop())} and an object with that field. Rename one.")
            flat |= inner
        else:
            flat[name] = value
    return flat


def _sign_of_more_pages(document: Any, rows: int) -> str | None:
    """What the envelope around the records says, if it tells of others. A link is not shown: it may hold a key."""
    match document:
        case [dict(envelope), list()]:
            facts = _flat(envelope)
        case dict():
            facts = _flat(document)
            if not any(map(_holds_records, facts.values())):
                return None
        case _:
            return None
    words = {
        path: [re.sub("[^a-z]", "", part) for part in path.lower().removesuffix(".value").split(".")] for path in facts
    }
    is_paged = len(facts) > 1 and any(re.search(PAGING, word) for parts in words.values() for word in parts)
    for path, value in facts.items():
        if isinstance(value, list):
            continue
        word, is_token = words[path][-1], isinstance(value, str) and not value.isdecimal()
        tells_of_more = any(map(NEXT_PAGE.fullmatch, words[path])) or (
            word in ("offset", "cursor", "after") and is_token
        )
        if tells_of_more and value:
            return f'that there are more under "{path}"'
        number = int(str(value)) if re.fullmatch(r"[0-9]{1,18}", str(value)) else 0
        is_total = ALL_ROWS.fullmatch(word) and (is_paged or word != "total")
        if (ALL_PAGES.fullmatch(word) and number > 1) or (is_total and number > rows):
            return f'"{path}": {value}'
    return None
