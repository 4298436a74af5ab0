"""Run the service: its processes, and how long it waits for a client."""

import asyncio
import gc
import os
import shutil
import signal
import socket
import tempfile
import threading
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import uvicorn
from uvicorn.protocols.http.h11_impl import H11Protocol

from ...storage.workspace import Workspace

# A client has so long to send a request or to take its answer, and after SIGTERM so long to finish.
CLIENT_SECONDS, SHUTDOWN_SECONDS = 30, 5


class ImpatientProtocol(H11Protocol):
    """Drops a client that stalls. The time that an answer takes to work out is not counted."""

    stall_clock: asyncio.TimerHandle | None = None

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._start_clock()

    def on_response_complete(self) -> None:
        self._start_clock()
        super().on_response_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        if self.stall_clock:
            self.stall_clock.cancel()
        super().connection_lost(exc)

    def _start_clock(self) -> None:
        if self.stall_clock:
            self.stall_clock.cancel()
        self.stall_clock = self.loop.call_later(CLIENT_SECONDS, self._time_is_up)

    def _time_is_up(self) -> None:
        is_our_turn = self.cycle and not (self.cycle.more_body or self.cycle.response_started)
        self._start_clock() if is_our_turn else self.transport.abort()


def _fork(count: int, stack: ExitStack) -> bool:
    """Returns True in each new process. Those stop when this one does, however it ends."""
    lifeline, held = os.pipe()
    for _ in range(count):
        if not (child := os.fork()):
            os.close(held)
            stack.pop_all()
            threading.Thread(
                target=lambda: (os.read(lifeline, 1), signal.raise_signal(signal.SIGTERM)), daemon=True
            ).start()
            return True
        stack.callback(os.waitpid, child, 0)
    stack.callback(os.close, held)
    return False


def serve_models(
    workspace: Workspace,
    listener: socket.socket,
    token: str | None,
    workers: int,
    on_ready: Callable[[list[str]], None],
) -> None:
    with ExitStack() as stack:
        if workers > 1:  # prometheus_client reads it as it is imported
            folder = os.environ["PROMETHEUS_MULTIPROC_DIR"] = tempfile.mkdtemp(prefix="sluicegate-")
            stack.callback(shutil.rmtree, folder, ignore_errors=True)
        is_forked = _fork(workers - 1, stack)

        from ...core.numeric.threads import one_blas_thread
        from .model_cache import LiveModels
        from .routes import create_service

        models = LiveModels(workspace)
        options: dict[str, Any] = {
            "log_level": "warning",
            "access_log": False,
            "timeout_graceful_shutdown": SHUTDOWN_SECONDS,
        }
        server = uvicorn.Server(uvicorn.Config(create_service(models, token), http=ImpatientProtocol, **options))
        names = list(models.refresh())
        gc.freeze()  # or each full collection would hold a request up while it walks the libraries
        for number in (
            signal.SIGINT,
            signal.SIGTERM,
        ):  # uvicorn takes these over, and passes them on when it has stopped
            signal.signal(number, lambda *_: setattr(server, "should_exit", True))
        if not is_forked:
            on_ready(names)
        with one_blas_thread():
            server.run([listener])
