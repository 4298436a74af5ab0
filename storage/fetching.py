"""The bytes of a file or URL."""

import io
import lzma
import os
import re
import tempfile
import time
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from email.utils import parsedate_to_datetime
from importlib.util import find_spec
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import quote

import fsspec
from fsspec.callbacks import Callback
from fsspec.utils import infer_compression

from ..core.config.addresses import is_bucket
from ..core.errors import InputError

MAX_BYTES, PART_BYTES = 8 << 30, 16 << 20
# No table packs so well, so past this size a file that does is refused. Up to it, one is unpacked unmeasured.
MAX_PACKING, UNMEASURED_BYTES = 200, 256 << 20
SILENT_SECONDS, LONGEST_WAIT = 60, 120
RETRY_SECONDS = (0.5, 1, 2)
# Left as they are in an address, as a signature covers its exact spelling.
RESERVED = "%/:?#[]@!$&'()*+,;="


class PassingError(InputError):
    """A fault that may be gone a moment later, or after as many seconds as the server asked us to `wait`."""

    wait: float = 0


def with_retries[T](attempt: Callable[[], T]) -> T:
    for pause in RETRY_SECONDS:
        try:
            return attempt()
        except PassingError as error:
            if error.wait > LONGEST_WAIT:
                raise InputError(f"{error} It asks us to come back in {error.wait:,.0f} seconds.") from None
            time.sleep(max(pause, error.wait))
    return attempt()


def seconds_asked_for(headers: Mapping[str, str]) -> float:
    """By the header Retry-After."""
    if (asked := headers.get("Retry-After", "").strip()).isdecimal():
        return float(asked)
    with suppress(ValueError):
        return parsedate_to_datetime(asked).timestamp() - time.time()
    return 0


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"It is larger than the limit of {MAX_BYTES >> 30} GB. Split it into several sources.")


def check_unpacked(size: int, packed: int) -> None:
    if size > max(UNMEASURED_BYTES, MAX_PACKING * packed):
        raise InputError(
            f"It unpacks to over {MAX_PACKING} times its size, which is the limit past {UNMEASURED_BYTES >> 20} MB. "
            "If it really is a table, unpack it first."
        )


def unpacked_blocks(file: BinaryIO, compression: str) -> Iterator[bytes]:
    file.seek(size := 0)
    stream = fsspec.compression.compr[compression](file, mode="rb")  # pyright: ignore
    while block := stream.read(PART_BYTES):
        check_unpacked(size := size + len(block), file.tell())
        yield block


def _unpacked(file: BinaryIO, compression: str) -> bytes:
    """A large one is measured first, so that one past the limit takes no memory."""
    blocks, size = [], 0
    for block in unpacked_blocks(file, compression):
        check_size(size := size + len(block))
        blocks = [*blocks, block] if size <= UNMEASURED_BYTES else []
    return b"".join(blocks if size <= UNMEASURED_BYTES else unpacked_blocks(file, compression))


class _SizeGuard(Callback):
    def call(self, hook_name: str | None = None, **kwargs: Any) -> None:
        check_size(max(self.size or 0, self.value))


def fetch(address: str) -> bytes:
    """The content of one file, decompressed."""
    # Of a chained URL, the first link names the file and the others where it is kept.
    name = (re.split(r"\?|::", address)[0] if "://" in address else address).lower()
    try:
        system, path = file_system(address)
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


def file_system(address: str) -> tuple[Any, str]:
    """fsspec's for the address, and the path in it. A bucket goes through obstore, unless fsspec has a package."""
    *links, last = address.split("::") if not address.startswith(("http://", "https://")) else [address]
    scheme, options = last.partition("://")[0], {}
    if last.startswith(("http://", "https://")):
        from aiohttp import ClientTimeout

        # Give up on a silent server, not on a long download: by default any download stops after five minutes.
        patience = ClientTimeout(sock_connect=SILENT_SECONDS, sock_read=SILENT_SECONDS)
        client = {"timeout": patience, "trust_env": True, "requote_redirect_url": False}
        last, options = quote(last, RESERVED), {"encoded": True, "client_kwargs": client}
    elif is_bucket(last) and not find_spec({"s": "s3fs", "g": "gcsfs", "a": "adlfs"}[scheme[0]]):
        from obstore.fsspec import register

        from .buckets import client_options

        register(scheme)
        options = client_options(last) | {"skip_instance_cache": True}
    return fsspec.core.url_to_fs("::".join([*links, last]), **({scheme: options} if links else options))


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
            data = _unpacked(file, compression)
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
    check_unpacked(members[0].file_size, members[0].compress_size)
    return archive.read(members[0])


def explained(error: Exception) -> InputError:
    status = getattr(error, "status", None)
    if isinstance(error, MemoryError):
        return InputError("It does not fit in this machine's memory. Split it, or clean it as a local file.")
    if isinstance(error, FileNotFoundError):
        return InputError("There is no such file.")
    if isinstance(status, int):
        kind = PassingError if status in (408, 429) or status >= 500 else InputError
        answer = kind(f"The server answered {status} {getattr(error, 'message', '')}.")
        if isinstance(answer, PassingError):
            answer.wait = seconds_asked_for(getattr(error, "headers", None) or {})
        return answer
    if isinstance(error, EOFError | zlib.error | lzma.LZMAError | zipfile.BadZipFile):
        return InputError(f"The compressed file is damaged or cut short: {error}.")
    from_network = type(error).__module__.startswith("aiohttp") and not isinstance(error, ValueError)
    kind = PassingError if from_network or isinstance(error, ConnectionError | TimeoutError) else InputError
    return kind(f"It cannot be read: {getattr(error, 'strerror', None) or str(error) or type(error).__name__}.")
