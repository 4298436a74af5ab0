"""What a run tells while it works: its log, and its artifacts."""

import logging
import re
import threading
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import copy_context

from prefect import get_run_logger
from prefect.artifacts import create_markdown_artifact

from ..core.errors import InputError, without_values
from ..core.numeric.progress import STAGES
from ..core.pipelines.result import RunEnding
from .privacy import outward

QUIET_SECONDS = 10
progress = logging.getLogger("sluicegate.progress")


def log(message: str) -> None:
    get_run_logger().info("%s", outward(message))


def say(message: str) -> None:
    """To the Prefect run's log, and to whoever watches the command."""
    log(message)
    progress.info("%s", message)


def warn(message: str) -> None:
    get_run_logger().warning("%s", outward(message))
    progress.warning("%s", message)


@contextmanager
def heartbeat(step: str) -> Iterator[None]:
    """While a step is long, say now and then that it works, and how far it is. The pauses grow."""
    done, stages, start = threading.Event(), list[str](), time.monotonic()

    def beat() -> None:
        while not done.wait(max(QUIET_SECONDS, (time.monotonic() - start) / 4)):
            say(f"Still at {step}, after {time.monotonic() - start:,.0f} s{''.join(f': {each}' for each in stages)}.")

    with STAGES.set(stages):
        threading.Thread(target=copy_context().run, args=[beat], daemon=True).start()
        try:
            yield
        finally:
            done.set()


def publish(pipeline: str, topic: str, markdown: str) -> None:
    """A key may hold only lower-case letters, digits and dashes."""
    plain = re.sub(r"[^a-z0-9]+", "-", pipeline.lower()).strip("-")
    key = plain if pipeline.isascii() and plain else f"{plain}-{zlib.crc32(pipeline.encode()):x}".strip("-")
    create_markdown_artifact(without_values(markdown), key=f"{key}-{topic}", description=topic.capitalize())


def _without_traceback(record: logging.LogRecord) -> bool:
    """A verdict or bad input is an answer, which the run's last state gives. Prefect would log it as a fault."""
    return not (record.exc_info and isinstance(record.exc_info[1], RunEnding | InputError))


for _name in ("task_runs", "flow_runs", "engine"):
    logging.getLogger(f"prefect.{_name}").addFilter(_without_traceback)
