"""After each fault there is a whole live model, no stray process and a clear message, and the next run works."""

import json
import signal
import socket
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing

import psutil
import pytest
from sluicegate.core.errors import InputError
from sluicegate.storage import load_model

QUICK = {"name": "churn", "target": "churned", "method": "logistic", "selection": "forward", "force": True}

# Forks after the imports, so that each kill lands in the work of a run.
KILLER = """
import json, os, random, signal, sys, time
import sluicegate.core.validation.rules, sklearn.linear_model
from sluicegate.core.config.pipelines import PredictorConfig
from sluicegate.flows import retrain_predictor
from sluicegate.storage import load_model

config = PredictorConfig(**json.loads(sys.argv[1]))
moments, length = random.Random(0), None
for trial in range(22):
    start = time.monotonic()
    if not (child := os.fork()):
        os._exit(retrain_predictor(config).status != "ok")
    if 0 < trial < 21:
        time.sleep(moments.uniform(0.2, 1) * length)
        os.kill(child, signal.SIGKILL)
    status = os.waitpid(child, 0)[1]
    # A run that ended before its kill shows that runs have become faster.
    length = 0.7 * length if length and not status else length or time.monotonic() - start
    print(status, load_model("churn", config.workspace).version, flush=True)
"""


def servers_of(workspace):
    return [p for p in psutil.process_iter(["cmdline"]) if str(workspace / "prefect") in (p.info["cmdline"] or [])]


@pytest.fixture
def train(examples):
    return "train", "predictor", examples / "customers.csv", "--target", "churned", "--name", "churn", "--force"


def test_sigkill_at_twenty_random_moments(live, examples, prefect_url, monkeypatch):
    monkeypatch.setenv("PREFECT_API_URL", prefect_url)
    config = json.dumps(
        QUICK | {"source": str(examples / "customers.csv"), "workspace": str(live), "keep_runs": 2, "keep_versions": 2}
    )
    done = subprocess.run(
        [sys.executable, "-c", KILLER, config], capture_output=True, text=True, check=True, timeout=400
    )
    statuses, versions = zip(*(map(int, line.split()) for line in done.stdout.splitlines()))
    assert statuses.count(signal.SIGKILL) >= 12 and statuses[-1] == 0 and versions[-1] > versions[-2]
    assert not list(live.rglob(".draft-*")) and all(
        (folder / "manifest.json").exists() for folder in live.glob("pipelines/churn/runs/*")
    )


def test_two_first_runs_at_once_then_ctrl_c_a_kill_and_a_dying_server(background, cli, train, workspace, eventually):
    both = [background(*train, "--method", "logistic", "--json") for _ in range(2)]
    assert sorted(json.loads(process.communicate(timeout=240)[0])["version"] for process in both) == [1, 2]
    for victim, number, code, words in (
        ("run", signal.SIGINT, 130, "Stopped"),
        ("run", signal.SIGKILL, -9, ""),
        ("server", signal.SIGKILL, 2, "stopped answering"),
    ):
        process = background(*train)
        eventually(lambda process=process: "The gate passed" in process.log.read_text())
        (process if victim == "run" else servers_of(workspace)[0]).send_signal(number)
        assert (
            process.wait(60) == code and words in process.log.read_text() and "Traceback" not in process.log.read_text()
        )
        eventually(lambda: not servers_of(workspace), 20)
        assert load_model("churn", workspace).version >= 2
    assert cli(*train, "--method", "logistic").code == 0
    with closing(sqlite3.connect(workspace / "prefect/prefect.db")) as database:
        assert {state for (state,) in database.execute("select state_type from flow_run")} <= {"COMPLETED", "CRASHED"}
        last = "select id from flow_run order by created desc limit 1"
        assert database.execute(
            f"select count(*) from task_run where state_type = 'COMPLETED' and flow_run_id = ({last})"
        ).fetchone() == (10,)


def test_a_full_disk(run, live, examples):
    import resource

    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (9000, limits[1]))
    try:
        with pytest.raises(InputError, match="cannot be written"):
            run("retrain_predictor", examples / "customers.csv", **QUICK)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert load_model("churn", live).version == 1 and not list(live.rglob(".draft-*"))
    assert run("retrain_predictor", examples / "customers.csv", **QUICK).status == "ok"


def test_a_source_that_is_still_being_written_is_waited_for(run, examples, tmp_path):
    lines, source = (examples / "orders-2026-03-01.csv").read_text().splitlines(keepends=True), tmp_path / "orders.csv"
    source.write_text("".join(lines[:301]))

    def write_slowly():
        for start in range(301, 601, 30):
            time.sleep(0.15)
            with source.open("a") as file:
                file.writelines(lines[start : start + 30])

    (writer := threading.Thread(target=write_slowly)).start()
    assert run("clean", str(source)).rows_in == 600
    writer.join()


def test_a_damaged_model_is_named_and_replaced_by_the_next_run(cli, run, live, examples):
    next(live.glob("pipelines/churn/models/0001/final/0.npy")).write_bytes(b"\0" * 100)
    done = cli("score", "churn", examples / "customers.csv")
    assert done.code == 2 and "damaged" in done.err and "rollback" in done.err
    assert run("retrain_predictor", examples / "customers.csv", name="churn", target="churned").live_version == 2


def test_a_configured_server_that_is_down_and_a_password_that_stays_secret(cli, examples, workspace):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        place = f"127.0.0.1:{unused.getsockname()[1]}"
        down = cli("clean", examples / "films.csv", env={"PREFECT_API_URL": f"http://{place}/api"})
        assert down.code == 2 and "cannot be reached" in down.err
        done = cli("clean", f"postgresql://me:hunter2@{place}/shop", "--table", "orders", "--json")
    assert done.code == 2 and "hunter2" not in done.out + done.err
    assert (workspace / "prefect/prefect.db").exists()
    assert not [path for path in workspace.rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()]
