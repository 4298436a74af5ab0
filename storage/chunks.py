"""A local file as chunks, each of which can be read alone, in any process, and only as it was when it was cut."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
from fsspec.utils import infer_compression

from ..core.errors import InputError
from ..core.tables.layout.text import TextLayout, text_sheet
from ..core.tables.options import ReadOptions
from ..core.tables.sheet import Sheet
from ..core.tables.stacking import with_folder_columns
from .fetching import fetch, unpacked_blocks
from .formats import SIGNATURES, as_utf8, detect_encoding, is_json, open_parquet, parquet_sheet, read_sheet
from .listing import FolderColumns
from .sources import options_for

HEAD_BYTES = 1 << 20
CHANGED = "It changed while it was being read. Run again when it is whole."


@dataclass(frozen=True)
class Chunk:
    """Bytes `start` to `stop` of a text file, which has that `layout`; or those rows of Parquet; or a whole file."""

    file: str
    path: str
    size: int
    digest: str
    form: str = "whole"
    start: int = 0
    stop: int = 0
    # The file's records before it.
    offset: int = 0
    layout: TextLayout | None = None
    options: dict[str, object] = field(default_factory=dict)
    folder_columns: FolderColumns = field(default_factory=dict)
    stamp: tuple[int, ...] = ()

    def sheet(self, options: ReadOptions) -> Sheet:
        if self.form == "parquet":
            sheet = self._parquet_sheet()
        else:
            content = fetch(self.path) if self.form == "whole" else _bytes(self.path, self.start, self.stop)
            if hashlib.sha256(content).hexdigest() != self.digest:
                raise InputError(CHANGED)
            options = options_for(content, options.model_copy(update=self.options))
            sheet = read_sheet(content, Path(self.file).name, options, self.layout)
        return with_folder_columns(replace(sheet, rows=sheet.rows + self.offset), self.folder_columns)

    def _parquet_sheet(self) -> Sheet:
        try:
            rows, problem = _parquet_rows(self.path, self.start, self.stop), ""
        except (OSError, pa.ArrowException) as error:
            rows, problem = None, f"It cannot be opened as Parquet: {error}"
        if stamp_of(self.file) != self.stamp:
            raise InputError(CHANGED)
        if rows is None:
            raise InputError(problem)
        return parquet_sheet(rows)


def stamp_of(file: str) -> tuple[int, ...]:
    """It changes with any write, even one that puts the file's size and time back."""
    try:
        status = Path(file).expanduser().stat()
    except OSError:
        return ()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


def _bytes(path: str, start: int, stop: int) -> bytes:
    with Path(path).open("rb") as file:
        file.seek(start)
        return file.read(stop - start)


def chunks_of(file: str, weight: int, options: ReadOptions, size: int, scratch: Path) -> Iterator[Chunk]:
    path = str(Path(file).expanduser().absolute())
    if weight > 1.5 * size and (compression := infer_compression(path)) not in (None, "zip"):
        scratch.mkdir(parents=True, exist_ok=True)
        with (
            Path(path).open("rb") as packed,
            (copy := scratch / hashlib.sha256(path.encode()).hexdigest()).open("wb") as plain,
        ):
            plain.writelines(unpacked_blocks(packed, compression))
        path, weight = str(copy), copy.stat().st_size
    head = _bytes(path, 0, HEAD_BYTES) if weight > 1.5 * size else b""
    in_json = is_json(head, file, options)
    is_lines = all(line.strip()[:1] + line.strip()[-1:] == b"{}" for line in head.split(b"\n", 2)[:2])
    if head[:4] == b"PAR1":
        yield from _parquet_chunks(file, path, size)
    elif b"\n" in head and b"\0" not in head and head[:4] not in SIGNATURES and (is_lines or not in_json):
        yield from _text_chunks(file, path, None if in_json else head, options, size)
    else:
        yield Chunk(file, path, weight, hashlib.sha256(fetch(path)).hexdigest())


def _record_ends(block: bytes, quoted: bool) -> np.ndarray:
    """Just past each line break that is not inside quotes. A quote that stays open to the end was an inch mark."""
    content = np.frombuffer(block, np.uint8)
    ends = np.flatnonzero(content == ord("\n"))
    if quoted and b'"' in block:
        outside = np.searchsorted(np.flatnonzero(content == ord('"')), ends) % 2 == 0
        runs = np.diff(np.flatnonzero(np.append(outside, True)), prepend=-1)
        ends = ends[outside] if runs.max() < 200 else ends
    return ends + 1


def _text_chunks(file: str, path: str, head: bytes | None, options: ReadOptions, size: int) -> Iterator[Chunk]:
    """With no `head`, of JSON Lines. The first chunk that is not ASCII shows the encoding of all."""
    layout, encoding = None, options.encoding
    if head is not None:
        text = as_utf8(head[: np.append(0, _record_ends(head, True))[-1]], encoding)[0]
        layout = text_sheet(text, options, None)[1]
    is_quoted = layout is not None and layout.quoting != "none"
    total, start, records = Path(path).stat().st_size, 0, 0
    while start < total:
        is_last = total - start < 1.5 * size
        block = _bytes(path, start, total if is_last else start + size)
        if not len(ends := _record_ends(block, is_quoted)) and not is_last:
            raise InputError(f"A record is longer than a partition of {size:,} bytes. Give a larger --partition-mb.")
        stop = total if is_last else start + int(ends[-1])
        content = block[: stop - start]
        encoding = encoding or (None if content.isascii() else detect_encoding(content))
        own: dict[str, object] = {"encoding": encoding, "keep_footer": options.keep_footer or not is_last}
        if layout and not start:
            own["separator"] = layout.separator
        later = layout.below_header() if layout and start else None
        yield Chunk(
            file, path, len(content), hashlib.sha256(content).hexdigest(), "text", start, stop, records, later, own
        )
        start, records = stop, records + len(ends)


def _parquet_chunks(file: str, path: str, size: int) -> Iterator[Chunk]:
    from pyarrow.parquet import read_metadata

    facts = read_metadata(path)
    with Path(path).open("rb") as content:
        digest, step = hashlib.file_digest(content, "sha256").hexdigest(), max(1, size // (8 * facts.num_columns))
    edges = np.linspace(0, facts.num_rows, max(1, round(facts.num_rows / step)) + 1).astype(int).tolist()
    return (Chunk(file, path, size, digest, "parquet", start, stop, start) for start, stop in pairwise(edges))


def _parquet_rows(path: str, start: int, stop: int) -> pa.Table:
    """Batch by batch, as one row group may be larger than memory."""
    file = open_parquet(path, buffer_size=1 << 20)
    edges = np.cumsum([0, *(file.metadata.row_group(group).num_rows for group in range(file.num_row_groups))])
    groups = np.flatnonzero((edges[1:] > start) & (edges[:-1] < stop)).tolist()
    at, batches = int(edges[groups[0]]) if groups else 0, []
    for batch in file.iter_batches(row_groups=groups):
        if at + len(batch) > start:
            batches.append(batch.slice(max(0, start - at), stop - max(start, at)))
        if (at := at + len(batch)) >= stop:
            break
    return pa.Table.from_batches(batches, file.schema_arrow)
