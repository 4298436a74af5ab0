"""The workspace's JSON files, each of which records the format that it was written in."""

from pathlib import Path
from typing import Any

from ..core.errors import InputError
from ..core.stored.migration import FORMAT
from .atomic import json_text, read_json, write_text


class NewerFormat(InputError):
    """A later release wrote the file."""


def read_with_format(path: Path) -> tuple[dict[str, Any], int]:
    return with_format(read_json(path), path)


def with_format(data: Any, path: Path) -> tuple[dict[str, Any], int]:
    if not isinstance(data, dict) or not isinstance(version := data.pop("format", None), int):
        raise InputError(f"{path} is not a file that sluicegate wrote. Restore it from a backup.")
    if version > FORMAT:
        raise NewerFormat(f"{path} has format {version}, and this sluicegate reads up to {FORMAT}. Upgrade sluicegate.")
    return data, version


def read_stored(path: Path) -> dict[str, Any]:
    return read_with_format(path)[0]


def stored_text(data: dict[str, Any]) -> str:
    return json_text({"format": FORMAT} | data)


def write_stored(path: Path, data: dict[str, Any]) -> None:
    write_text(path, stored_text(data))
