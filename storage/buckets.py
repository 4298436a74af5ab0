"""Objects in S3, Google Cloud Storage and Azure, through obstore. Each failure becomes a message."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from obstore.exceptions import AlreadyExistsError, BaseError, NotSupportedError, PreconditionError
from obstore.store import from_url

from ..core.config.addresses import redacted
from ..core.errors import InputError
from .store import FileInfo, Unreachable

PATIENCE: Any = {"max_retries": 5, "retry_timeout": timedelta(seconds=60)}
# The default of 30 seconds is for a whole request, which would end any large download.
REQUEST_SECONDS = 600


def client_options(address: str) -> dict[str, Any]:
    """obstore reads the environment and a machine's role. boto3, if it is there, adds profiles and single sign-on."""
    endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL") or ""
    options: dict[str, Any] = {
        "client_options": {"timeout": timedelta(seconds=REQUEST_SECONDS)},
        "retry_config": PATIENCE,
    }
    if address.startswith("s3") and endpoint:
        options["client_options"]["allow_http"] = endpoint.startswith("http://")
    if address.startswith("s3") and "AWS_ACCESS_KEY_ID" not in os.environ and find_spec("boto3"):
        from obstore.auth.boto3 import Boto3CredentialProvider

        options["credential_provider"] = Boto3CredentialProvider()
    return options


@contextmanager
def _explained(address: str) -> Iterator[None]:
    try:
        yield
    except (BaseError, OSError, ValueError) as error:
        if isinstance(error, InputError):
            raise
        text = str(error).partition("\n\nDebug source")[0]
        said = found[1] if (found := re.search("<Message>(.*?)</Message>", text)) else " ".join(text.split())[:300]
        raise Unreachable(
            f"{redacted(address)} cannot be used: {said.rstrip('.')}. Check that the bucket exists, and the "
            "credentials."
        ) from None


def _info(meta: Any) -> FileInfo:
    return FileInfo(meta["size"], meta["last_modified"].timestamp(), meta["e_tag"] or "")


def _condition(meta: Any) -> dict[str, str]:
    return {name: meta[name] for name in ("e_tag", "version") if meta[name]}


@dataclass(frozen=True)
class Version:
    """An object's content, and what a conditional write must name to replace just that."""

    content: bytes
    condition: Any


class Bucket:
    """Keys are below its `address`, which names a bucket and no more."""

    def __init__(self, address: str) -> None:
        self.address = address
        with _explained(address):
            self.client: Any = from_url(address, **client_options(address))

    def __reduce__(self) -> tuple[Any, ...]:
        return Bucket, (self.address,)

    @classmethod
    def holding(cls, address: str) -> tuple[Bucket, str]:
        """The bucket, and the key that the address names in it."""
        scheme, _, rest = address.partition("://")
        name, _, key = rest.partition("/")
        return cls(f"{scheme}://{name}"), re.sub("/+", "/", key).strip("/")

    def get(self, key: str) -> Version | None:
        with _explained(f"{self.address}/{key}"):
            try:
                found = self.client.get(key)
            except FileNotFoundError:
                return None
            condition = _condition(found.meta)
            return Version(found.bytes().to_bytes(), condition)

    def put(self, key: str, content: bytes | Path, label: str = "") -> None:
        with _explained(f"{self.address}/{key}"):
            kind = {"Content-Type": "text/html; charset=utf-8"} if key.endswith(".html") else {}
            self.client.put(key, content, attributes=kind | ({"sluicegate": label} if label else {}))

    def replace(self, key: str, earlier: Version | None, content: bytes) -> Version | None:
        """None if the object is no longer the `earlier` one, or with none, if there is one now."""
        with _explained(f"{self.address}/{key}"):
            try:
                return Version(
                    content, _condition(self.client.put(key, content, mode=earlier.condition if earlier else "create"))
                )
            except AlreadyExistsError, PreconditionError, NotSupportedError:
                pass
        # A write whose answer was lost is sent again, and then finds itself in its way.
        return now if (now := self.get(key)) and now.content == content else None

    def info(self, key: str) -> FileInfo | None:
        with _explained(f"{self.address}/{key}"):
            try:
                return _info(self.client.head(key))
            except FileNotFoundError:
                return None

    def label(self, key: str) -> str | None:
        """What it was `put` with. Any other write drops that."""
        with _explained(f"{self.address}/{key}"):
            try:
                return self.client.get(key, options={"head": True}).attributes.get("sluicegate")
            except FileNotFoundError:
                return None

    def listing(self, prefix: str, deep: bool) -> tuple[dict[str, FileInfo], list[str]]:
        """The objects below the prefix, and unless it is `deep`, the folders there."""
        start = len(prefix) + bool(prefix)
        with _explained(f"{self.address}/{prefix}"):
            if deep:
                found = {"objects": self.client.list(prefix or None).collect(), "common_prefixes": []}
            else:
                found = self.client.list_with_delimiter(prefix or None)
        files = {meta["path"][start:]: _info(meta) for meta in found["objects"] if meta["path"][start:]}
        return files, [folder[start:] for folder in found["common_prefixes"]]

    def rename(self, key: str, to: str) -> None:
        with _explained(f"{self.address}/{to}"):
            self.client.rename(key, to)

    def delete(self, keys: list[str]) -> None:
        with _explained(self.address):
            try:
                self.client.delete(keys)
            except FileNotFoundError:
                return
