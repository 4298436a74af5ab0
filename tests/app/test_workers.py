"""Deployed runs, on a real Prefect worker that keeps nothing."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import httpx
import pytest
import yaml


@pytest.fixture
def worker(prefect_url, examples, tmp_path, eventually):
    """Deploys `prefect.yaml` from a repository. `worker(**options)` is one night, on a disk that is then wiped."""
    repository, disk = tmp_path / "repository", tmp_path / "disk"
    shutil.copytree(examples, repository / "data/examples")
    project = yaml.safe_load((examples.parents[1] / "prefect.yaml").read_text())
    project["pull"] = [{"prefect.deployments.steps.git_clone": {"repository": repository.as_uri()}}]
    (repository / "prefect.yaml").write_text(yaml.safe_dump(project))
    settings = {"PREFECT_API_URL": prefect_url, "PREFECT_RUNNER_AUTO_INSTALL_DEPENDENCIES": "false"}

    def command(words, cwd=repository, **env):
        subprocess.run(words, cwd=cwd, env=os.environ | settings | env, check=True, capture_output=True, timeout=180)

    def api(path, **body):
        return httpx.post(f"{prefect_url}/{path}", json=body, trust_env=False, timeout=60).raise_for_status().json()

    for words in ("init", "add .", "-c user.name=test -c user.email=test@example.test commit -m Start"):
        command(["git", *words.split()])
    for words in ("work-pool create sluicegate --type process --overwrite", "--no-prompt deploy --all"):
        command([sys.executable, "-m", "prefect", *words.split()], SLUICEGATE_WORKSPACE="s3://team/sluicegate")
    deployments = api("deployments/filter", work_pools={"name": {"any_": ["sluicegate"]}})
    [orders] = [each for each in deployments if each["name"] == "orders"]
    assert sum(bool(each["schedules"]) for each in deployments) == 5
    assert orders["parameters"]["config"]["workspace"] == "s3://team/sluicegate"

    def night(day, **options):
        config = {"source": f"data/examples/orders-2026-03-0{day}.csv"} | options
        run = api(f"deployments/{orders['id']}/create_flow_run", parameters={"config": config})["id"]
        disk.mkdir()
        words = [sys.executable, "-m", "prefect", "worker", "start", "--pool", "sluicegate", "--run-once"]
        command(words, disk, HOME=str(disk), TMPDIR=str(disk), PREFECT_HOME=str(disk / "prefect"))
        shutil.rmtree(disk)
        state = api("flow_runs/filter", flow_runs={"id": {"any_": [run]}})[0]["state"]
        return state["name"], state["message"]

    return night


def test_a_worker_whose_disk_is_wiped_blocks_a_broken_night_or_refuses_to_run(worker, bucket, tmp_path, pg):
    state, message = worker(1, workspace=bucket, out=pg.url)
    assert state == "Completed" and message.startswith("Cleaned: 597 of 600 rows kept, and 3 quarantined.")
    assert worker(2, workspace=bucket, out=pg.url)[0] == "Blocked" and pg("SELECT count(*) FROM orders_clean") == [
        (597,)
    ]
    assert "must state its workspace" in worker(2)[1] and "each run makes anew" in worker(2, workspace="state")[1]
    wiped = str(tmp_path / "disk/state")
    assert worker(1, workspace=wiped)[0] == "Completed" and "has run before" in worker(2, workspace=wiped)[1]


def test_a_read_only_install_with_no_home_runs(examples):
    """Nothing can be made below a file, whoever asks. The workspace's name has a percent sign."""
    with tempfile.TemporaryDirectory() as folder:
        (nowhere := Path(folder, "file")).touch()
        for name in ("app", "core", "flows", "storage", "tasks"):
            copy = shutil.copytree(
                examples.parents[1] / name, Path(folder, "sluicegate", name), ignore=lambda *_: ["__pycache__"]
            )
            for package in [copy, *(path for path in copy.rglob("*") if path.is_dir())]:
                (package / "__pycache__").touch()
        env = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("XDG_", "PREFECT_", "NUMBA_", "MPL"))
        }
        words = [
            sys.executable,
            "-m",
            "sluicegate.app",
            "clean",
            examples / "orders-2026-03-01.csv",
            "--workspace",
            "my%20state ?",
        ]
        done = subprocess.run(
            words, cwd=folder, env=env | {"HOME": str(nowhere / "home")}, capture_output=True, text=True, timeout=240
        )
        assert done.returncode == 0 and "597 of 600" in done.stdout, done.stderr
        assert Path(folder, "my%20state ?/prefect/prefect.db").exists()
