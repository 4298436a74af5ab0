"""A Prefect server in a process of its own. It ends when its standard input does, so it never outlives its parent.

Usage: server_process HOME PORT [--full WORKSPACE]. It prints its port at once, and touches HOME only after a line of
input. With --full it has the UI and the scheduler, and the workspace's console.
"""

import gc
import os
import socket
import sys
import threading
import time
from pathlib import Path
from typing import Any

from .server_pruning import prune

SHUTDOWN_SECONDS, PRUNING_SECONDS = 3, 600


def main(home: Path, port: int, workspace: str | None) -> None:
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError:
        print(0, flush=True)
        return
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    port = listener.getsockname()[1]
    print(port, flush=True)
    os.set_blocking(news := os.dup(sys.stdout.fileno()), False)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    os.environ["PREFECT_UI_API_URL"] = "/api"
    os.environ["PREFECT_SERVER_CORS_ALLOWED_ORIGINS"] = f"http://127.0.0.1:{port},http://localhost:{port}"
    gc.disable()  # imports make no garbage, and looking for some takes a fifth of their time

    import uvicorn
    from filelock import FileLock
    from prefect.server.api.server import create_app

    from .loopback import SameSiteOnly
    from .server_news import RunNews
    from .server_retries import RetryMiddleware

    if not sys.stdin.readline():
        return
    app: Any = create_app(ephemeral=not workspace)
    app.api_app.add_middleware(RetryMiddleware)
    if workspace:
        app.api_app.add_middleware(RunNews, pipe=news)
        from .console.application import with_console

        app = with_console(app, workspace, f"http://127.0.0.1:{port}/api", os.environ["PREFECT_SERVER_API_AUTH_STRING"])
    app = SameSiteOnly(app)
    server = uvicorn.Server(uvicorn.Config(app, log_level="error", access_log=False, timeout_graceful_shutdown=1))
    # Two first runs at once would both create the database.
    migrating = FileLock(home / ".starting", thread_local=False)
    startup = server.startup

    async def start_alone(sockets: list[socket.socket] | None = None) -> None:
        with migrating:
            await startup(sockets)
        gc.freeze()
        gc.enable()
        threading.Thread(target=keep_pruned, daemon=True).start()

    def keep_pruned() -> None:
        while True:
            prune(home / "prefect.db")
            time.sleep(PRUNING_SECONDS)

    def follow_parent() -> None:
        sys.stdin.read()
        server.should_exit = True
        with FileLock(home / ".starting"):  # a migration that is cut short leaves the database unusable
            threading.Timer(SHUTDOWN_SECONDS, os._exit, [0]).start()

    server.startup = start_alone
    threading.Thread(target=follow_parent, daemon=True).start()
    server.run([listener])


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), sys.argv[4] if "--full" in sys.argv else None)
    os._exit(0)
