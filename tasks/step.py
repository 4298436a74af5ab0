"""What every task shares."""

import logging
import re
import zlib
from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial, update_wrapper, wraps
from inspect import signature
from typing import Any, Generic, ParamSpec, TypeVar

from prefect import get_run_logger, task
from prefect.artifacts import create_markdown_artifact
from prefect.cache_policies import NO_CACHE
from prefect.futures import PrefectFuture
from prefect.runtime import flow_run
from prefect.utilities.annotations import opaque

from ..core.errors import InputError
from ..core.result import Blocked

P = ParamSpec("P")
R = TypeVar("R")

MADE_BY = {"ingested": "ingest", "checked": "validate", "approved": "gate"}

progress = logging.getLogger("sluicegate.progress")
# By flow run, so that the command line knows when the server has heard of them all.
started_tasks: Counter[str] = Counter()


def _without_traceback(record: logging.LogRecord) -> bool:
    """A block or bad input is an answer, and its message says all."""
    if record.exc_info and isinstance(record.exc_info[1], Blocked | InputError):
        record.exc_info = None
    return True


for _name in ("task_runs", "flow_runs", "engine"):
    logging.getLogger(f"prefect.{_name}").addFilter(_without_traceback)


class Step(Generic[P, R]):
    """A Prefect task whose tables are neither hashed, walked nor stored. Call it, or `submit` it."""

    def __init__(self, name: str, function: Callable[P, R]) -> None:
        @wraps(function)
        def checked(*args: Any, **kwargs: Any) -> R:
            _check_order(function, signature(function).bind(*args, **kwargs).arguments)
            return function(*args, **kwargs)

        self.task: Any = task(name=name, task_run_name=name, cache_policy=NO_CACHE, persist_result=False)(checked)
        update_wrapper(self, function)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return _start(self.task, args, kwargs)

    def submit(self, *args: Any, wait_for: Any = None, **kwargs: Any) -> PrefectFuture[R]:
        return _start(partial(self.task.submit, wait_for=wait_for), args, kwargs)


def step(name: str) -> Callable[[Callable[P, R]], Step[P, R]]:
    return lambda function: Step(name, function)


def _start(start: Callable[..., Any], args: Iterable[Any], kwargs: dict[str, Any]) -> Any:
    started_tasks[str(flow_run.id)] += 1
    return start(*map(opaque, args), **{key: opaque(value) for key, value in kwargs.items()})


def _check_order(function: Callable[..., Any], given: dict[str, Any]) -> None:
    """In someone's own flow, a step that is left out is named, and nothing gets around the gate."""
    for name, maker in MADE_BY.items():
        if name in given and type(given[name]).__name__.lower() != name:
            raise TypeError(f"{function.__name__} takes what `{maker}` returns, not a {type(given[name]).__name__}.")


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
