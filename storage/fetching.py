"""The bytes of a file or URL."""

import io
import lzma
import os
import re
import tempfile
import zipfile
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import fsspec
from fsspec.callbacks import Callback
from fsspec.utils import infer_compression

from ..core.errors import InputError

MAX_BYTES, PART_BYTES = 8 << 30, 16 << 20
SILENT_SECONDS = 60


class PassingError(InputError):
    """A fault that may be gone a moment later."""


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"It is larger than the limit of {MAX_BYTES >> 30} GB. Split it into several sources.")


class _SizeGuard(Callback):
    def call(self, hook_name: str | None = None, **kwargs: Any) -> None:
        check_size(max(self.size or 0, self.value))


def fetch(address: str) -> bytes:
    """The content of one file, decompressed."""
    # Of a chained URL, the first link names the file and the others where it is kept.
    name = (re.split(r"\?|::", address)[0] if "://" in address else address).lower()
    try:
        system, path = fsspec.core.url_to_fs(address, **_patience(address))
        if "://" not in address:
            return _read_local(Path(path), name)
        with tempfile.TemporaryDirectory() as folder:
            copy = Path(folder, "download")
            system.get_file(path, str(copy), callback=_SizeGuard())
            return _read_local(copy, name)
    except InputError:
        raise
    except Exception as error:  # each file system has error types of its own
        raise explained(error) from None


def _patience(address: str) -> dict[str, Any]:
    """Give up on a silent server, not on a long download: by default any download stops after five minutes."""
    if not address.startswith(("http://", "https://")):
        return {}
    from aiohttp import ClientTimeout

    return {"client_kwargs": {"timeout": ClientTimeout(sock_connect=SILENT_SECONDS, sock_read=SILENT_SECONDS)}}


def _read_local(path: Path, name: str) -> bytes:
    before = path.stat()
    check_size(before.st_size)
    with path.open("rb", buffering=0) as file:
        # A download is often unpacked on its way, or named without its suffix, so gzip is known by its content.
        named = infer_compression(name)
        compression = "gzip" if file.read(2) == b"\x1f\x8b" else None if named == "gzip" else named
        file.seek(0)
        if compression == "zip":
            data = _only_member(zipfile.ZipFile(file))
        elif compression:
            stream, blocks = fsspec.compression.compr[compression](file, mode="rb"), []  # pyright: ignore
            while block := stream.read(1 << 26):
                blocks.append(block)
                check_size(sum(map(len, blocks)))
            data = b"".join(blocks)
        else:
            data = _read_in_parts(path, before.st_size) if before.st_size > PART_BYTES else file.read()
    after = path.stat()
    if (before.st_size, before.st_mtime_ns) != (after.st_size, after.st_mtime_ns):
        raise PassingError("It is still being written. Write to another name and rename the file when it is whole.")
    return data


def _read_in_parts(path: Path, size: int) -> bytes:
    """On all cores, since copying a large file into fresh memory takes a fifth of the time of reading its table."""
    content = io.BytesIO(bytes(size))

    def read_part(start: int) -> None:
        with path.open("rb") as file:
            file.seek(start)
            file.readinto(view[start : start + PART_BYTES])

    with content.getbuffer() as view, ThreadPoolExecutor(os.process_cpu_count()) as pool:
        list(pool.map(read_part, range(0, size, PART_BYTES)))
    return content.getvalue()


def _only_member(archive: zipfile.ZipFile) -> bytes:
    members = [m for m in archive.infolist() if not m.is_dir() and not Path(m.filename).name.startswith(".")]
    if len(members) != 1:
        raise InputError(f"The archive holds {len(members)} files. Name one, as in zip://orders.csv::export.zip.")
    check_size(members[0].file_size)
    return archive.read(members[0])


def explained(error: Exception) -> InputError:
    status = getattr(error, "status", None)
    if isinstance(error, FileNotFoundError):
        return InputError("There is no such file.")
    if isinstance(status, int):
        kind = PassingError if status in (408, 429) or status >= 500 else InputError
        return kind(f"The server answered {status} {getattr(error, 'message', '')}.")
    if isinstance(error, EOFError | zlib.error | lzma.LZMAError | zipfile.BadZipFile):
        return InputError(f"The compressed file is damaged or cut short: {error}.")
    from_network = type(error).__module__.startswith("aiohttp") and not isinstance(error, ValueError)
    kind = PassingError if from_network or isinstance(error, ConnectionError | TimeoutError) else InputError
    return kind(f"It cannot be read: {getattr(error, 'strerror', None) or str(error) or type(error).__name__}.")
