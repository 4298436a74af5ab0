"""Input past a limit gets a clear refusal, in a process that is short of memory."""

import gzip
import json
import re
import resource
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xlsxwriter
from sluicegate.core.config.pipelines import SelectConfig
from sluicegate.core.errors import InputError
from sluicegate.core.pipelines.selection import choose_for_target
from sluicegate.storage import fetching, read_table

CAP = 1 << 30


def stray_cell(folder):
    with xlsxwriter.Workbook(path := folder / "t.xlsx") as book:
        book.add_worksheet().write_column("A1", ["a", 1, 2])
        book.worksheets()[0].write("ZZ100000", "x")
    return path, 'nearly empty.*sheet "Sheet1"'


def ids_as_keys(folder):
    (path := folder / "t.jsonl").write_text("\n".join(json.dumps({f"key{n}": n}) for n in range(40_000)))
    return path, "40,000 rows and 40,000 columns"


def gzip_bomb(folder):
    (path := folder / "t.csv.gz").write_bytes(gzip.compress(b"1,2\n" * (1 << 22)) * 600)
    return path, "unpacks to over 200 times"


def zip_bomb(folder):
    with zipfile.ZipFile(path := folder / "t.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("t.csv", bytes(260 << 20))
    return path, "unpacks to over 200 times"


@pytest.mark.parametrize("make", [stray_cell, ids_as_keys, gzip_bomb, zip_bomb])
def test_a_small_file_that_would_fill_memory_is_refused(make, tmp_path):
    path, words = make(tmp_path)
    done = subprocess.run(
        [sys.executable, "-m", "sluicegate.app", "inspect", path],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP)),
    )
    assert done.returncode == 2 and re.search(words, done.stderr), done.stderr


def test_clean_refuses_a_bomb_that_it_would_unpack_to_disk(steps, tmp_path):
    with pytest.raises(InputError, match="unpacks to over 200 times"):
        steps("clean", gzip_bomb(tmp_path)[0], partition_mb=1)


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz"])
def test_a_large_packed_file_is_measured_and_then_read_whole(suffix, tmp_path, monkeypatch):
    frame = pd.DataFrame({"a": np.random.default_rng(0).integers(10**9, size=5000)})
    frame.to_csv(path := tmp_path / f"t.csv.{suffix}", index=False)
    monkeypatch.setattr(fetching, "UNMEASURED_BYTES", 1000)
    assert read_table(path).equals(frame)


def test_a_vast_target_is_refused_by_select_and_quarantined_by_training(steps, saved):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=300), "z": rng.normal(size=300)}).assign(
        y=lambda own: own["x"] + own["z"]
    )
    frame.loc[7, "y"] = 1e200
    with pytest.raises(InputError, match=r"1e\+200.*beyond the limit"):
        choose_for_target(frame, SelectConfig(target="y"), print)
    result = steps("retrain_predictor", saved(frame), target="y", method="linear")
    assert result.status == "ok" and "1e+200" in Path(result.quarantine).read_text() and result.metrics["rmse"] < 0.1
    frame.loc[7, ["y", "z"]] = 1, 1e200
    assert "x" in choose_for_target(frame, SelectConfig(target="y"), print).kept
    assert "x" in choose_for_target(frame.assign(y=frame["y"] * 1e29, z=0.5), SelectConfig(target="y"), print).kept
