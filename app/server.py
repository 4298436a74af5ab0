"""Find the Prefect server for a run, or start one.

The embedded server starts before the heavy imports, so the two waits overlap.
"""

import json
import os
import secrets
import subprocess
import sys
import threading
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

from filelock import Timeout

from .. import tasks as tasks  # turns telemetry off, here and in the server
from ..core.config.addresses import redacted
from ..core.errors import InputError
from ..storage.atomic import write_text
from ..storage.folder_store import lock_on
from ..storage.workspace import Workspace
from ..tasks.console_links import CONSOLE_OF
from .loopback import is_loopback

STARTUP_SECONDS = 180


@dataclass(frozen=True)
class Server:
    """A Prefect server running in a child process."""

    process: subprocess.Popen[str]
    api_url: str
    log: Path

    def open(self) -> None:
        """Let the server start using the workspace's database."""
        assert self.process.stdin
        self.process.stdin.write("\n")
        self.process.stdin.flush()

    def wait_until_ready(self) -> None:
        deadline = time.monotonic() + STARTUP_SECONDS
        while not is_healthy(self.api_url):
            if self.process.poll() is not None or time.monotonic() > deadline:
                last = (self.log.read_text(errors="replace").strip().splitlines() or ["it gave no reason"])[-1]
                raise InputError(f"The Prefect server did not start: {last[:300]} See {self.log}.")
            time.sleep(0.05)

    def on_news(self, callback: Callable[[], object]) -> None:
        """Call `callback` from a background thread whenever a run is made."""

        def listen(pipe: int) -> None:
            with suppress(RuntimeError), os.fdopen(pipe, "rb", buffering=0) as news:  # its event loop has ended
                while news.read(4096):
                    callback()

        assert self.process.stdout
        threading.Thread(target=listen, args=[os.dup(self.process.stdout.fileno())], daemon=True).start()

    def on_exit(self, callback: Callable[[], object]) -> None:
        """Call `callback` from a background thread when the server's process ends."""
        threading.Thread(target=lambda: (self.process.wait(), callback()), daemon=True).start()


def bypass_proxy() -> None:
    """Add 127.0.0.1 to `no_proxy`, since a proxy cannot reach this machine's loopback."""
    others = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    os.environ["no_proxy"] = ",".join(filter(None, [others, "127.0.0.1"]))


def is_healthy(api_url: str) -> bool:
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{api_url}/health", timeout=2):
            return True
    except OSError:
        return False


@contextmanager
def started_server(
    workspace: Workspace, port: int = 0, *, full: bool = False, password: str | None = None
) -> Iterator[Server]:
    """Run a Prefect server on loopback for the length of the block. `full` adds what `up` needs."""
    home = workspace.prefect
    lock_on(home / ".starting")  # makes the folder, or says why it cannot be written
    with suppress(PermissionError):
        home.chmod(0o700)  # the database holds Secret blocks, and the key to them
    ours = {
        "PREFECT_HOME": str(home),
        "PREFECT_PROFILES_PATH": str(home / "profiles.toml"),
        "PREFECT_SERVER_DATABASE_CONNECTION_URL": f"sqlite+aiosqlite:///{quote(str(home / 'prefect.db'))}",
        "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_FLUSH_INTERVAL": "1",
        "PREFECT_SERVER_SERVICES_SCHEDULER_LOOP_SECONDS": "10",
        "PREFECT_UI_STATIC_DIRECTORY": str(home / "ui"),
    }
    inherited = {
        name: value
        for name, value in os.environ.items()
        if name not in ("PREFECT_API_URL", "PREFECT_PROFILE") and "DATABASE_CONNECTION" not in name
    }
    environment = inherited | ours | ({"PREFECT_SERVER_API_AUTH_STRING": password} if password else {})
    command = [
        sys.executable,
        "-P",
        "-m",
        f"{__package__}.server_process",
        str(home),
        str(port),
        *["--full", workspace.root] * full,
    ]
    with (log := home / "server.log").open("w") as errors:
        # In its own session, Ctrl-C does not reach it, so the run can still record how it ended.
        process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            env=environment,
            text=True,
            start_new_session=True,
        )
    assert process.stdin and process.stdout
    try:
        if not (bound := int(process.stdout.readline() or 0)):
            raise InputError(f"Port {port} is in use. Choose another with --port.")
        yield Server(process, f"http://127.0.0.1:{bound}/api", log)
    finally:
        with suppress(OSError):
            process.stdin.close()
        process.stdout.close()
        process.wait()


def record_of_up(workspace: Workspace) -> dict[str, Any]:
    """What `sluicegate up` says of itself, if it is running for this workspace."""
    if not (record := workspace.prefect / "up.json").exists():
        return {}
    try:
        with lock_on(workspace.prefect / ".up").acquire(timeout=0):
            return {}
    except Timeout:
        return json.loads(record.read_text())


def address_of_up(workspace: Workspace) -> str | None:
    """The API URL of its server."""
    return record_of_up(workspace).get("api_url")


def new_password() -> str:
    """In the form that Prefect's own login asks for."""
    return f"admin:{secrets.token_hex(12)}"


def password_of(workspace: Workspace) -> str:
    """That of `up`, which is made on first use. A person may write another into its file."""
    if not (path := workspace.prefect / "password").exists() or not path.read_text().strip():
        write_text(path, "")
        path.chmod(0o600)
        path.write_text(new_password() + "\n")
    if not ((password := path.read_text(errors="replace").strip()).isascii() and password.isprintable()):
        raise InputError(f"{path} must hold one line of ASCII text. Delete it to get a new password.")
    return password


def settings_for_up(workspace: Workspace) -> dict[Any, str]:
    """Prefect's settings for the server of `up`; none if it is not running, or another server is configured."""
    from prefect import settings

    url, configured = address_of_up(workspace), urlsplit(settings.get_current_settings().api.url or "")
    if not url or (
        configured.netloc and not (is_loopback(configured.hostname or "") and configured.port == urlsplit(url).port)
    ):
        return {}
    return {settings.PREFECT_API_URL: url, settings.PREFECT_API_AUTH_STRING: password_of(workspace)}


@contextmanager
def prefect_session(workspace: Workspace, prepare: Callable[[], object]) -> Iterator[None]:
    """Within the block, run flows on the configured server, else on that of `up`, else on an embedded one.

    `prepare` does the heavy imports, while the embedded server starts.
    """
    with ExitStack() as stack:
        password, has_server = new_password(), address_of_up(workspace) or os.environ.get("PREFECT_API_URL")
        embedded = None if has_server else stack.enter_context(started_server(workspace, password=password))

        from prefect import settings

        updates = {} if embedded else settings_for_up(workspace)
        if not updates and (configured := settings.get_current_settings().api.url):
            stack.close()
            prepare()
            _check_reachable(configured)
        else:
            if embedded:
                embedded.open()
                updates = {settings.PREFECT_API_URL: embedded.api_url, settings.PREFECT_API_AUTH_STRING: password}
            os.environ[CONSOLE_OF] = workspace.root
            client = stack.enter_context(settings.temporary_settings(updates)).client  # pyright: ignore
            prepare()
            if embedded:
                embedded.wait_until_ready()
                # It will not come back, and each of the run's last calls would wait for it in turn.
                embedded.on_exit(lambda: setattr(client, "max_retries", 0))
        yield


def _check_reachable(url: str) -> None:
    import httpx
    from prefect.client.orchestration import get_client

    with get_client(sync_client=True) as client:
        error = client.api_healthcheck()
    if error is not None:
        reason = (
            f"it answered {error.response.status_code}"
            if isinstance(error, httpx.HTTPStatusError)
            else str(error) or type(error).__name__
        )
        raise InputError(
            f"The Prefect server at {redacted(url)} cannot be reached: {reason}. Start it, "
            "or unset PREFECT_API_URL to use an embedded one."
        )
