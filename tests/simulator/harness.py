"""Runs the flows' own steps in this process, with no Prefect server and no plots, and can kill them at any write."""

import errno
import logging
import os
import sys
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from unittest.mock import patch

from sluicegate import flows
from sluicegate.core.pipelines.recipes import predictor
from sluicegate.core.pipelines.result import Blocked
from sluicegate.core.validation import rules
from sluicegate.storage.buckets import Bucket
from sluicegate.storage.databases.database import Database
from sluicegate.storage.store import Unreachable
from sluicegate.tasks import cleaning, events, logs, monitoring, report, retraining, run, step
from sluicegate.tasks.privacy import in_full

CHANGES = {"os.rename", "os.remove", "os.rmdir", "shutil.rmtree"}


class Killed(BaseException):
    """Raised by every write from then on, so that no handler can tidy up."""


@dataclass
class Disk:
    """It allows so many more `writes`. Then it is full, or the process is dead."""

    writes: float = float("inf")
    is_fatal: bool = True
    has_failed: bool = False

    def audit(self, event, arguments):
        if self.writes == float("inf"):
            return
        takes_room = (event == "os.mkdir" and not os.access(arguments[0], os.F_OK)) or (
            event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        )
        if (takes_room or (event in CHANGES and self.is_fatal)) and not str(arguments[0]).endswith("lock"):
            self.spend(OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)))

    def spend(self, error):
        self.writes -= 1
        if self.writes < 0:
            self.has_failed = True
            raise Killed if self.is_fatal else error

    def counting(self, write):
        """For a write to a server, which is gone just before it, or just after."""

        def counted(*arguments, **options):
            self.spend(Unreachable("The server is gone."))
            result = write(*arguments, **options)
            self.spend(Unreachable("The server's answer was lost."))
            return result

        return counted


DISK = Disk()
sys.addaudithook(DISK.audit)
# The rows that the last fit was given.
fitted_rows = []


@contextmanager
def failing_after(writes, is_fatal):
    DISK.writes, DISK.is_fatal, DISK.has_failed = writes, is_fatal, False
    try:
        yield
    finally:
        DISK.writes = float("inf")


def _call(task, args, kwargs):
    if task.name == "fit":
        parts = args[1]
        fitted_rows[:] = [parts.frame[parts.kept]]
    return task.fn(*args, **kwargs)


@contextmanager
def without_a_server(skip_plain_rules=False):
    """With `skip_plain_rules`, Great Expectations runs only the learned rules that may fail, as for a large table."""
    quiet = logging.getLogger("simulator")
    with ExitStack() as stack:
        for module, name, value in [
            (step, "_start", _call),
            (logs, "get_run_logger", lambda: quiet),
            (logs, "create_markdown_artifact", lambda *_, **__: None),
            (events, "emit_event", lambda **_: None),
            (run, "deliver_events", lambda _: True),
            (predictor, "diagnose", lambda *_: None),
            *((Bucket, name, DISK.counting(getattr(Bucket, name))) for name in ("put", "replace", "rename", "delete")),
            (Database, "commit", DISK.counting(Database.commit)),
            (os, "fsync", lambda _: None),
            (rules, "MANY_RULES", 0 if skip_plain_rules else rules.MANY_RULES),
            *((module, "drawn", lambda *_: []) for module in (cleaning, monitoring, report, retraining)),
        ]:
            stack.enter_context(patch.object(module, name, value))
        yield


def run_flow(config):
    try:
        return getattr(flows, config.flow).fn.__wrapped__(config)
    except Blocked as blocked:
        return blocked.result
    except Exception as error:
        raise in_full(error) from None
