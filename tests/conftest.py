"""Fixtures that every part of the suite shares: the public data sets, and one real Prefect server."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
import pytest
from hypothesis import settings
from warehouses import KINDS, new_prefix, warehouse

# Prefect reads its settings when it is imported, which a test module may do as it is collected.
os.environ.update(DO_NOT_TRACK="1")
if "PYTEST_XDIST_WORKER" in os.environ:  # threads that spin would take the cores from the other workers
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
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


@pytest.fixture(params=KINDS)
def db(request, tmp_path):
    """An empty database of each kind. `db("SELECT ...")` gives rows."""
    with warehouse(request.param, tmp_path) as own:
        yield own


@pytest.fixture
def pg(tmp_path):
    with warehouse("postgres", tmp_path) as own:
        yield own


@pytest.fixture
def postgres(pg):
    return pg.url


@pytest.fixture
def bucket():
    """An address in S3 of this test's own."""
    return new_prefix()


@pytest.fixture
def steps(workspace):
    """`steps("clean", source, **options)` runs the flow's steps with no Prefect server, which is quicker."""
    from simulator import harness
    from sluicegate.core.config.pipelines import CONFIGS

    def run_steps(flow, source, **options):
        for path in [source, *source.rglob("*")] if isinstance(source, Path) else []:
            os.utime(path, (path.stat().st_mtime - 5,) * 2)
        return harness.run_flow(CONFIGS[flow](source=str(source), **{"workspace": str(workspace)} | options))

    with harness.without_a_server(skip_plain_rules=True):
        yield run_steps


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
    from sluicegate.core.pipelines.result import Blocked

    def run_flow(flow, source, **options):
        # A run waits for a file that was written a moment ago.
        for path in [source, *source.rglob("*")] if isinstance(source, Path) else []:
            if path.is_file() and path.is_relative_to(workspace.parent):
                os.utime(path, (path.stat().st_mtime - 5,) * 2)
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


@pytest.fixture(scope="session")
def warm_command(tmp_path_factory):
    """A program named sluicegate that spares each command its imports, as `up` does."""
    from sluicegate.app.warm import warm_process

    with warm_process() as warm:
        (path := tmp_path_factory.mktemp("bin") / "sluicegate").write_text(
            f"#!{sys.executable}\nimport sys\nfrom sluicegate.app.warm import start_job\n"
            f"sys.exit(start_job({warm.address!r}, dict(command=sys.argv[1:])).recv(1)[0])\n"
        )
        path.chmod(0o755)
        yield path


@pytest.fixture
def cli(request, tmp_path, workspace):
    """`cli("status", "--json")` is the command in a new process. `server=True` forks it, on the shared server."""

    def command(*arguments, server=False, env=None, timeout=240):
        program = [request.getfixturevalue("warm_command")] if server else [sys.executable, "-m", "sluicegate.app"]
        ours = {"SLUICEGATE_WORKSPACE": str(workspace)} | (env or {})
        if server:
            ours["PREFECT_API_URL"] = request.getfixturevalue("prefect_url")
        done = subprocess.run(
            [*program, *map(str, arguments)],
            cwd=tmp_path,
            env=os.environ | ours,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=timeout,
        )
        assert "Traceback" not in done.stderr and "leaked" not in done.stderr, done.stderr
        return Finished(done.returncode, done.stdout, done.stderr)

    return command


@pytest.fixture(scope="session")
def examples():
    return Path(__file__).parents[1] / "data" / "examples"


@pytest.fixture(scope="session")
def trained(prefect_url, examples, tmp_path_factory):
    """A workspace with a live model of each kind: pumps, films and churn. Copy it before changing it."""
    from prefect.settings import PREFECT_API_URL, temporary_settings
    from sluicegate import flows
    from sluicegate.app.pipeline_files import read_pipeline

    folder = tmp_path_factory.mktemp("trained")
    with temporary_settings({PREFECT_API_URL: prefect_url}):
        for name in ("pumps", "films", "churn"):
            config = read_pipeline(examples.parent / "pipelines" / f"{name}.yaml", {"workspace": str(folder)}).config
            assert getattr(flows, config.flow)(config).status == "ok"
    return folder


@pytest.fixture
def live(trained, workspace):
    """Makes this test's workspace a copy of the trained one."""
    return shutil.copytree(trained, workspace)


@pytest.fixture
def saved(tmp_path):
    """`saved(frame, "name.csv")` is the path of that table as a file."""

    def save(frame, name="table.csv"):
        (path := tmp_path / name).parent.mkdir(exist_ok=True)
        frame.to_csv(path, index=False)
        return path

    return save


@pytest.fixture(scope="session")
def eventually():
    """`eventually(find)` is the first true value that `find()` gives."""

    def wait(find, seconds=120):
        deadline = time.monotonic() + seconds
        while not (found := find()):
            assert time.monotonic() < deadline, "it never happened"
            time.sleep(0.2)
        return found

    return wait


@pytest.fixture
def background(tmp_path, workspace):
    """`background("serve", ...)` is the running command, with its standard error in the file `.log`."""
    started = []

    def start(*arguments, env=None, module="sluicegate.app"):
        log = tmp_path / f"background-{len(started)}.log"
        with log.open("w") as errors:
            process = subprocess.Popen(
                [sys.executable, "-m", module, *map(str, arguments)],
                cwd=tmp_path,
                env=os.environ | {"SLUICEGATE_WORKSPACE": str(workspace)} | (env or {}),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=errors,
                text=True,
                # A shell's background job ignores Ctrl-C, and so would its children.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )
        process.log = log
        started.append(process)
        return process

    yield start
    for process in started:
        family = [*psutil.Process(process.pid).children(recursive=True), process] if process.poll() is None else []
        for member in family:
            with suppress(psutil.NoSuchProcess):
                member.kill()
        process.wait()
        process.stdout.close()


@pytest.fixture
def page():
    """A page in a real browser. It lists its console's `errors`, and its requests to `outside`, which are refused."""
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")):
        pytest.skip("there is no Chromium on the PATH")
    flags = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium, args=flags) as browser:
        page = browser.new_page()
        page.errors, page.outside = [], []
        page.on("console", lambda message: page.errors.append(message.text) if message.type == "error" else None)
        page.on("pageerror", lambda error: page.errors.append(str(error)))
        page.route(
            lambda url: not url.startswith(("http://127.0.0.1:", "file:", "data:", "blob:")),
            lambda route: (page.outside.append(route.request.url), route.abort()),
        )
        yield page
