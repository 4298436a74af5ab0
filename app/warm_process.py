"""The warm process of `up`. It ends when its standard input does, so it never outlives its parent.

Usage: warm_process LISTENER, the number of a listening socket.
"""

import gc
import json
import os
import select
import shutil
import signal
import socket
import sys
import threading
import time
import traceback
import warnings
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from pkgutil import walk_packages
from typing import Any, NoReturn

from tqdm import tqdm

from .warm import IS_FORKED

# What Prefect imports only once a run is under way.
LATE_IMPORTS = (
    "prefect.task_engine",
    "prefect.utilities.visualization",
    "prefect._internal.observers",
    "anyio._backends._asyncio",
)


def _warm_up() -> None:
    """Import every step, and use once what is slow the first time."""
    # Great Expectations makes progress bars, whose thread and lock would be shared with every job.
    tqdm.monitor_interval = 0
    tqdm.set_lock(threading.RLock())
    package = import_module("..core", __package__)
    for name in (
        "..flows",
        ".cli",
        ".flow_runner",
        *(each.name for each in walk_packages(package.__path__, f"{package.__name__}.")),
    ):
        import_module(name, __package__)
    for name in LATE_IMPORTS:
        with suppress(ImportError):
            import_module(name)
    from ..core.rehearsal import rehearse

    rehearse()


def _follow(line: socket.socket) -> None:
    with suppress(OSError):
        while number := line.recv(1):
            signal.pthread_kill(threading.main_thread().ident or 0, number[0])
    os._exit(1)


def _become(request: dict[str, Any], streams: list[int]) -> None:
    for target, stream in enumerate(streams):
        os.dup2(stream, target)
        os.close(stream)
    # The old objects remember what kind of file they were opened on.
    sys.stdin, sys.stdout, sys.stderr = os.fdopen(0), os.fdopen(1, "w"), os.fdopen(2, "w", buffering=1)
    os.chdir(request["folder"])
    os.umask(request["umask"])
    os.environ.clear()
    os.environ.update(request["environment"] | {IS_FORKED: "1"})
    time.tzset()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    gc.enable()


def _work(line: socket.socket) -> NoReturn:
    from .jobs import run_job

    code = 1
    try:
        size, streams, *_ = socket.recv_fds(line, 4, 3)
        _become(request := json.loads(line.recv(int.from_bytes(size), socket.MSG_WAITALL)), streams)
        threading.Thread(target=_follow, args=[line], daemon=True).start()
        code = run_job(request)
    except Exception:
        traceback.print_exc()
    finally:
        with suppress(OSError):
            sys.stdout.flush()
            sys.stderr.flush()
        with suppress(OSError):
            line.send(bytes([code]))
        os._exit(code)


def main(listener: socket.socket) -> None:
    gc.disable()  # imports make no garbage, and looking for some takes a fifth of their time
    _warm_up()
    import_module(".jobs", __package__)
    gc.collect()
    gc.freeze()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        with listener.accept()[0] as line:
            with warnings.catch_warnings(action="ignore"):  # of threads, which are idle pools that a fork renews
                is_job = not os.fork()
            if is_job:
                listener.close()
                _work(line)
    shutil.rmtree(Path(listener.getsockname()).parent, ignore_errors=True)


if __name__ == "__main__":
    main(socket.socket(fileno=int(sys.argv[1])))
    os._exit(0)
