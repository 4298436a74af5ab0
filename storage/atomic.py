"""Writes that a kill or a full disk leaves either undone or whole."""

import json
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..core.errors import InputError

DRAFT = ".draft-"


@contextmanager
def drafted(path: Path, draft: Path, durably: bool = True) -> Iterator[None]:
    """For writing a `draft` of `path`, which is removed if that fails."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield
        for written in [*draft.rglob("*"), draft] if durably and draft.exists() else ():
            _flush(written)
    except BaseException as error:
        remove(draft)
        if not isinstance(error, OSError):
            raise
        reason = os.strerror(error.errno) if error.errno else error
        raise InputError(f"{path} cannot be written: {reason}. Nothing was replaced.") from None


@contextmanager
def published(path: Path, durably: bool = True) -> Iterator[Path]:
    """Yield a path to write a file or folder to, which then takes the place of `path` in one step."""
    draft = path.with_name(f"{DRAFT}{secrets.token_hex(4)}{path.suffix}")
    with drafted(path, draft, durably):
        yield draft
    with drafted(path, draft, durably=False):
        take_place(draft, path)


def take_place(draft: Path, path: Path) -> None:
    if path.is_file():
        shutil.copymode(path, draft)
    draft.replace(path)
    _flush(path.parent)


def _flush(path: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    elif path.exists():
        path.unlink()


def json_text(data: Any) -> str:
    return json.dumps(data, indent=2, ensure_ascii=False) + "\n"


def write_text(path: Path, text: str) -> None:
    with published(path) as draft:
        draft.write_text(text, encoding="utf-8")


def parse_json(content: bytes, where: object) -> Any:
    try:
        return json.loads(content)
    except ValueError as error:
        raise InputError(f"{where} cannot be read: {error}. Correct it, or restore it from a backup.") from None


def read_json(path: Path) -> Any:
    try:
        return parse_json(path.read_bytes(), path)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
