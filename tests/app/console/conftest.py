"""One `up` for all tests of the console, each of which has pipelines of its own in that workspace."""

import json
import os
import signal
import subprocess
import sys
from dataclasses import dataclass

import httpx
import pytest
from sluicegate.storage.workspace import Workspace


@dataclass
class Up:
    url: str
    password: str
    folder: object
    process: int

    def api(self, path, method="POST", **body):
        auth = tuple(self.password.split(":"))
        response = httpx.request(method, f"{self.url}/api/{path}", json=body, auth=auth, trust_env=False, timeout=60)
        return response.raise_for_status().json() if response.content else response.raise_for_status()

    def deployment(self, name):
        return self.api(f"deployments/name/{name}", "GET")

    def pipeline(self, name):
        return Workspace.at(self.folder / "workspace").pipeline(name)


@pytest.fixture(scope="session")
def up(tmp_path_factory, examples):
    folder = tmp_path_factory.mktemp("up")
    files = {
        "orders.yaml": f"source: {examples}/orders-2026-03-01.csv\nout: clean.csv\nschedule: '0 0 1 1 *'\n",
        "lost.yaml": "source: lost.csv\nread: {separator: ';'}\n",
    }
    for name, text in files.items():
        (folder / name).write_text(text)
    command = [
        sys.executable,
        "-m",
        "sluicegate.app",
        "up",
        *files,
        "--workspace",
        "workspace",
        "--port",
        "0",
        "--json",
    ]
    with (
        (folder / "up.log").open("w") as log,
        subprocess.Popen(command, cwd=folder, env=os.environ, stdout=subprocess.PIPE, stderr=log, text=True) as process,
    ):
        started = json.loads(process.stdout.readline())
        yield Up(started["url"], started["password"], folder, process.pid)
        process.send_signal(signal.SIGTERM)
    assert "Traceback" not in (folder / "workspace/prefect/server.log").read_text()


@pytest.fixture
def workspace(up):
    return up.folder / "workspace"


@pytest.fixture
def console(page, up):
    """A browser that has signed in. `console.open("pipelines/orders")` opens a page, and `press` a button."""

    def press(name, within=page):
        with page.expect_navigation():
            within.get_by_role("button", name=name, exact=True).first.click()
        return page.inner_text("main")

    def open_page(part=""):
        page.goto(f"{up.url}/console/{part}")
        return page.inner_text("main")

    page.set_default_timeout(90_000)
    page.goto(f"{up.url}/console/login#{up.password}")
    page.wait_for_url("**/console/")
    page.open, page.press = open_page, press
    page.row = lambda text: page.locator("tr, .items li").filter(has_text=text).first
    yield page
    assert not page.outside and not [each for each in page.errors if "Failed to load resource" not in each]
