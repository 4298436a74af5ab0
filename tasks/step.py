"""What every task shares."""

import logging
import re
import zlib
from collections import Counter
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

from prefect import get_run_logger, task
from prefect.artifacts import create_markdown_artifact
from prefect.cache_policies import NO_CACHE
from prefect.runtime import flow_run
from prefect.utilities.annotations import opaque

from ..core.errors import InputError

P = ParamSpec("P")
R = TypeVar("R")

progress = logging.getLogger("sluicegate.progress")
# By flow run, so that the command line knows when the server has heard of them all.
started_tasks: Counter[str] = Counter()


def step(name: str) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Make a function a Prefect task whose tables are neither hashed, walked nor stored."""

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        as_task = task(name=name, task_run_name=name, cache_policy=NO_CACHE, persist_result=False)(function)

        @wraps(function)
        def call(*args: P.args, **kwargs: P.kwargs) -> R:
            started_tasks[str(flow_run.id)] += 1
            return as_task(*map(opaque, args), **{key: opaque(value) for key, value in kwargs.items()})  # pyright: ignore

        return call

    return decorate


def say(message: str) -> None:
    """To the Prefect run's log, and to whoever watches the command."""
    get_run_logger().info("%s", message)
    progress.info("%s", message)


def publish(pipeline: str, topic: str, markdown: str) -> None:
    """A key may hold only lower-case letters, digits and dashes."""
    plain = re.sub(r"[^a-z0-9]+", "-", pipeline.lower()).strip("-")
    key = plain if pipeline.isascii() and plain else f"{plain}-{zlib.crc32(pipeline.encode()):x}".strip("-")
    create_markdown_artifact(markdown, key=f"{key}-{topic}", description=topic.capitalize())


def load_secret(block: str) -> str:
    from prefect.blocks.system import Secret

    try:
        return str(Secret.load(block, _sync=True).get())  # pyright: ignore
    except ValueError:
        raise InputError(f"Prefect has no Secret block named {block}.") from None
