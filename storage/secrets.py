"""Secrets in an address are references: `${VARIABLE}`, or `${block:name}` for a Prefect Secret block."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from urllib.parse import quote, unquote

from ..core.config.addresses import REFERENCE, redacted, replace_secrets
from ..core.errors import InputError

BlockLoader = Callable[[str], str]


@contextmanager
def revealed(address: str, load_block: BlockLoader | None = None) -> Iterator[str]:
    """Yield the address with its secrets filled in, and keep them out of any error raised meanwhile."""
    secrets: list[str] = []

    def look_up(reference: re.Match[str]) -> str:
        name = reference[1]
        if name.startswith("block:"):
            if load_block is None:
                raise InputError(f"{reference[0]} can only be read in a flow. Use an environment variable here.")
            value = load_block(name.removeprefix("block:"))
        elif (value := os.environ.get(name)) is None:
            raise InputError(f"The environment variable {name} is not set. {redacted(address)} refers to it.")
        is_password = address[: reference.start()].endswith((":", "://")) and address[reference.end() :].startswith("@")
        secrets.append(value)
        return quote(value, safe="") if is_password else value

    filled = REFERENCE.sub(look_up, address)
    replace_secrets(filled, lambda secret: secrets.append(secret) or "")
    try:
        yield filled
    except InputError as error:
        message = str(error)
        for secret in filter(None, secrets):
            for spelling in (secret, quote(secret, safe=""), unquote(secret)):
                message = message.replace(spelling, "***")
        raise type(error)(message) from None
