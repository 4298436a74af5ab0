"""Fixtures that every part of the suite shares: the public data sets, and one real Prefect server."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", max_examples=40, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def datasets():
    if not (folder := os.environ.get("SLUICEGATE_DATASETS")) or not Path(folder).is_dir():
        pytest.skip("SLUICEGATE_DATASETS does not name the folder of public data sets")
    return Path(folder).resolve()


@pytest.fixture(scope="session", autouse=True)
def own_prefect_home(tmp_path_factory):
    """Keeps the tests away from the profile and the server of whoever runs them."""
    for name in [name for name in os.environ if name.startswith("PREFECT_") or name == "SLUICEGATE_WORKSPACE"]:
        del os.environ[name]
    os.environ["PREFECT_HOME"] = str(tmp_path_factory.mktemp("prefect-home"))


@pytest.fixture(scope="session")
def prefect_url(tmp_path_factory):
    from sluicegate.app.server import started_server
    from sluicegate.storage.workspace import Workspace

    with started_server(Workspace.at(tmp_path_factory.mktemp("server"))) as server:
        server.open()
        server.wait_until_ready()
        yield server.api_url


@pytest.fixture
def workspace(tmp_path):
    return tmp_path / "workspace"


@pytest.fixture
def on_server(prefect_url):
    """Within the test, flows of this process run on the shared server."""
    from prefect.settings import PREFECT_API_URL, temporary_settings

    with temporary_settings({PREFECT_API_URL: prefect_url}):
        yield


@pytest.fixture
def run(on_server, workspace):
    """`run("clean", source, **options)` is a real flow run in this process. A blocked run is returned as a result."""
    from sluicegate import flows
    from sluicegate.core.config.pipelines import CONFIGS
    from sluicegate.core.result import Blocked

    def run_flow(flow, source, **options):
        try:
            result = getattr(flows, flow)(CONFIGS[flow](source=str(source), workspace=str(workspace), **options))
        except Blocked as blocked:
            result = blocked.result
        assert "could not be drawn" not in Path(result.report).read_text()
        return result

    return run_flow


@dataclass(frozen=True)
class Finished:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(request, tmp_path, workspace):
    """`cli("status", "--json")` is the command in a new process. With `server=True` it uses the shared server."""

    def command(*arguments, server=False, env=None, timeout=240):
        ours = {"SLUICEGATE_WORKSPACE": str(workspace)} | (env or {})
        if server:
            ours["PREFECT_API_URL"] = request.getfixturevalue("prefect_url")
        done = subprocess.run(
            [sys.executable, "-m", "sluicegate.app", *map(str, arguments)],
            cwd=tmp_path,
            env=os.environ | ours,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=timeout,
        )
        assert "Traceback" not in done.stderr, done.stderr
        return Finished(done.returncode, done.stdout, done.stderr)

    return command
