"""The workspace's JSON files, each of which records the format that it was written in."""

from typing import Any

from ..core.errors import InputError
from ..core.stored.migration import FORMAT
from .atomic import json_text, parse_json
from .store import Store


class NewerFormat(InputError):
    """A later release wrote the file."""


def with_format(content: bytes | None, where: str) -> tuple[dict[str, Any], int]:
    if content is None:
        raise InputError(f"{where} is gone. Restore it from a backup.")
    data = parse_json(content, where)
    if not isinstance(data, dict) or not isinstance(version := data.pop("format", None), int):
        raise InputError(f"{where} is not a file that sluicegate wrote. Restore it from a backup.")
    if version > FORMAT:
        raise NewerFormat(
            f"{where} has format {version}, and this sluicegate reads up to {FORMAT}. Upgrade sluicegate."
        )
    return data, version


def read_document(store: Store, name: str) -> dict[str, Any] | None:
    """None if it is not there."""
    return None if (content := store.read(name)) is None else with_format(content, store.locate(name))[0]


def document(data: dict[str, Any]) -> bytes:
    return json_text({"format": FORMAT} | data).encode()
