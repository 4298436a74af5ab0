"""The building blocks of a report. All text in these is plain, and is escaped where it is written out."""

from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass, field

from ..errors import figure

MAX_CELL = 300


@dataclass(frozen=True)
class Picture:
    """A rendered plot with its caption. A key one also has a PNG, for the Prefect artifact."""

    caption: str
    svg: bytes
    png: bytes | None = None

    @property
    def uri(self) -> str:
        return f"data:image/svg+xml;base64,{b64encode(self.svg).decode()}"

    @property
    def png_uri(self) -> str:
        return f"data:image/png;base64,{b64encode(self.png or b'').decode()}"


@dataclass(frozen=True)
class DataTable:
    """A table of values in a report."""

    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    caption: str = ""
    # For quarantined rows: the id of each, by which a person's keep or drop is saved.
    ids: Sequence[str] = ()


@dataclass(frozen=True)
class Section:
    """A titled part of a report: lines of text, pictures and tables."""

    title: str
    lines: Sequence[str] = ()
    pictures: Sequence[Picture] = ()
    tables: Sequence[DataTable] = field(default=())


def cell(value: object) -> str:
    """A value as the text of a table cell: empty if missing, and cut at MAX_CELL characters."""
    if value is None or (str(value) in ("nan", "NaT", "<NA>") and not isinstance(value, str)):
        return ""
    text = figure(value) if isinstance(value, float) else str(value)
    return text if len(text) <= MAX_CELL else f"{text[:MAX_CELL]}…"
