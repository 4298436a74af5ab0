"""Addresses that mean the same from any folder."""

import re
from pathlib import Path
from urllib.parse import quote

from ..core.config.addresses import is_local


def anchored(address: str, folder: Path) -> str:
    """With a relative path, or that of a database file, taken from this folder."""
    if is_local(address):
        return str(folder / Path(address).expanduser())
    return re.sub(
        r"^(sqlite|duckdb)(\+\w+)?:///(?![/$:]|[A-Za-z]+:)",
        lambda start: f"{start[0]}{quote(folder.as_posix())}/",
        address,
    )
