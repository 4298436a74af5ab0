"""Rows stay home: what goes to Prefect, or in a notification, has no value of a row and no secret."""

import re
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import httpx

from ..core.config.addresses import redacted
from ..core.errors import InputError, without_values
from ..core.pipelines.result import Blocked

URL = re.compile(r"\w+://\S+")


class StepError(Exception):
    """Stands in for a bug, whose own text may quote a row."""


def outward[T](content: T) -> T:
    """Text, or plain data with text in it, as it may leave the workspace."""
    data: Any = content
    if isinstance(data, dict):
        data = {key: outward(item) for key, item in data.items()}
    elif isinstance(data, list | tuple):
        data = [outward(item) for item in data]
    elif isinstance(data, str):
        data = URL.sub(lambda url: redacted(url[0]), without_values(data))
    return data


def in_full(error: Exception) -> Exception:
    """The error that this one stands in for, or itself."""
    return getattr(error, "original", error)


def stand_in(error: Exception) -> Exception:
    """An error that Prefect may record. Of a bug, it has the type and the place."""
    if isinstance(error, Blocked | httpx.HTTPError) or in_full(error) is not error:
        return error
    if isinstance(error, InputError):
        other = InputError(outward(str(error)))
    else:
        place = "".join(
            f" in {frame.name}, line {frame.lineno}" for frame in traceback.extract_tb(error.__traceback__)[-1:]
        )
        other = StepError(f"{type(error).__name__}{place}. This is a bug; `sluicegate status` has its text.")
    vars(other)["original"] = error
    return other.with_traceback(error.__traceback__)


@contextmanager
def errors_kept_home() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise stand_in(error) from None
