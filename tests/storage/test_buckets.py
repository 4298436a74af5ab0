"""A workspace, a source and an output in S3."""

import io
import json
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import patch

import httpx
import pandas as pd
import pytest
from sluicegate.core.errors import InputError
from sluicegate.storage import buckets, lease, load_model, read_table
from sluicegate.storage.state import Pointer
from sluicegate.storage.workspace import Workspace
from warehouses import objects, read, write


def upload(folder, bucket):
    for path in (path for path in folder.rglob("*") if path.is_file()):
        write(f"{bucket}/{path.relative_to(folder).as_posix()}", path.read_bytes())


def test_a_pipeline_lives_in_a_bucket_from_source_to_output(cli, bucket, examples, tmp_path):
    for day in (1, 2):
        write(f"{bucket}/in/day={day}/orders.csv", (examples / f"orders-2026-03-0{day}.csv").read_bytes())
    env, out = {"SLUICEGATE_WORKSPACE": f"{bucket}/state"}, f"{bucket}/out/clean.parquet"

    def clean(day):
        return cli("clean", f"{bucket}/in/day={day}/orders.csv", "--out", out, "--json", env=env, server=True)

    first = clean(1).json
    assert len(pd.read_parquet(io.BytesIO(read(out)))) == first["rows_out"] == 597 and objects(f"{bucket}/out") == [
        "clean.parquet"
    ]
    write(
        first["quarantine"],
        pd.read_csv(io.BytesIO(read(first["quarantine"]))).assign(decision="keep").to_csv(index=False).encode(),
    )
    assert clean(1).json["rows_out"] > 597 and clean(2).code == 3
    assert (
        "Block 1" in cli("status", env=env).out
        and "Blocked" in Path(cli("report", "orders", env=env).out.strip()).read_text()
    )
    assert len(read_table(f"{bucket}/in")) == 1200 and [path.name for path in tmp_path.iterdir()] == []


def test_an_output_that_someone_replaced_is_written_again(steps, bucket, examples):
    options = {
        "source": examples / "customers.csv",
        "out": f"{bucket}/clean.csv",
        "workspace": bucket,
        "method": "none",
    }
    options["source"] = str(options["source"])
    statuses = [steps("clean", **options).status for _ in range(2)]
    write(options["out"], (content := read(options["out"])).upper())
    assert [*statuses, steps("clean", **options).status] == ["ok", "unchanged", "ok"] and read(
        options["out"]
    ) == content


def test_two_workers_take_turns(bucket):
    def work(_):
        pointer = Pointer(Workspace.at(bucket).pipeline("shared"))
        with pointer.held() as state:
            time.sleep(0.02)
            pointer.commit(lambda now: now.with_(last_version=state.last_version + 1))

    with ThreadPoolExecutor(4) as workers, patch.object(lease, "POLL_SECONDS", 0.01):
        list(workers.map(work, range(12)))
    assert Pointer(Workspace.at(bucket).pipeline("shared")).read().last_version == 12


@pytest.mark.parametrize("stalls_in_its_commit", [False, True])
def test_a_worker_that_stalls_is_taken_over_and_cannot_commit(bucket, stalls_in_its_commit):
    stalled, other = (Pointer(Workspace.at(bucket).pipeline("shared")) for _ in range(2))
    replace, taken = buckets.Bucket.replace, []

    def take_over():
        write(f"{bucket}/pipelines/shared/.lock", b'{"until": 1}')
        with other.held() as state:
            taken.append(state.takeovers)

    def late(own, key, *arguments):
        if own is stalled.store.bucket and key.endswith("state.json") and not taken:
            take_over()
        return replace(own, key, *arguments)

    with (
        stalled.held(),
        patch.object(buckets.Bucket, "replace", late),
        pytest.raises(InputError, match="has taken over"),
    ):
        stalls_in_its_commit or take_over()
        stalled.commit(lambda state: state.with_(last_version=7))
    assert taken == [1] and other.read().last_version == 0


def test_a_long_run_keeps_its_lease(bucket):
    store = Workspace.at(bucket).pipeline("slow").store
    with patch.object(lease, "LEASE_SECONDS", 1.5), store.lock(print):
        time.sleep(2)
        assert Workspace.at(bucket).pipeline("slow").store.is_locked()
    assert not store.is_locked()


def test_a_server_that_ignores_conditions_is_refused(bucket):
    store = Workspace.at(bucket).pipeline("any").store
    put = store.bucket.client.put
    with (
        patch.object(store.bucket.client, "put", lambda key, content, mode: put(key, content)),
        pytest.raises(InputError, match="does not honour conditional writes"),
        store.lock(print),
    ):
        pass


def test_addresses_that_cannot_be_a_workspace(bucket, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for address, message in (("ftp://host/state", "a workspace is a folder"), ("s3://no-such-bucket/state", "bucket")):
        with pytest.raises(InputError, match=message):
            Workspace.at(address).names()
    assert not list(tmp_path.iterdir())


def test_a_released_workspace_opens_in_a_bucket(bucket, tmp_path):
    zipfile.ZipFile(Path(__file__).parents[1] / "fixtures/format-1-held.zip").extractall(tmp_path)
    folder = next(tmp_path.rglob("pipelines")).parent
    upload(folder, bucket)
    here, there = (
        [(each.status()["open_blocks"], len(each.status()["runs"])) for each in Workspace.at(place).pipelines()]
        for place in (folder, bucket)
    )
    assert here == there and any(blocks for blocks, _ in there)


def test_the_service_follows_a_bucket(bucket, trained, steps, examples, background, eventually):
    upload(trained / "pipelines/churn", f"{bucket}/pipelines/churn")
    url = json.loads(background("serve", "--port", 0, "--json", "--workspace", bucket).stdout.readline())["url"]

    def served():
        return httpx.get(f"{url}/models", trust_env=False).json()[0]["version"]

    steps(
        "retrain_predictor",
        str(examples / "customers.csv"),
        name="churn",
        target="churned",
        method="logistic",
        workspace=bucket,
    )
    (pipeline := Workspace.at(bucket).existing("churn")).decide.promote(2)
    eventually(lambda: served() == 2)
    assert load_model("churn", bucket).version == 2 and pipeline.decide.roll_back().change.after.version == 1
    eventually(lambda: served() == 1)
