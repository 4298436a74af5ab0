"""A workspace in format 1, with a model of every method, which every release must open. Its pages were left out."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sluicegate.storage import load_model


@pytest.fixture
def stored(tmp_path):
    with zipfile.ZipFile(Path(__file__).parents[1] / "fixtures/format-1.zip") as archive:
        archive.extractall(tmp_path)
    return tmp_path


def test_every_model_gives_the_answers_that_it_gave(stored):
    expected = json.loads((stored / "expected.json").read_text())
    assert len(expected) > 30
    for name, answers in expected.items():
        model = load_model(name, stored / "workspace")
        scores = model.score(pd.read_csv(stored / f"{name.partition('-')[0]}.csv")[:5])
        for column, values in answers["scores"].items():
            np.testing.assert_allclose(scores[column], values, rtol=1e-4, atol=1e-5, err_msg=name)
        if "items" in answers:
            np.testing.assert_allclose(
                model.recommend([1], 3)["score"], answers["items"], rtol=1e-4, atol=1e-5, err_msg=name
            )


def test_its_history_and_contracts_carry_on(stored, run, cli, saved):
    assert cli("status", "orders", "--json").json["runs"][0]["rows_quarantined"] == 3
    orders = pd.read_csv(stored / "orders.csv")
    assert run("clean", saved(orders.assign(price=orders["price"] * 100)), name="orders").status == "blocked"
    again = run("retrain_predictor", stored / "sales.csv", name="sales-auto", target="y", force=True)
    assert again.version == 2 and "live version 1" in again.message
    assert run("monitor", stored / "pumps.csv", name="pumps-auto").status == "ok"


def test_a_newer_format_asks_for_an_upgrade(stored, cli):
    pointer = stored / "workspace/pipelines/sales-auto/models/live.json"
    pointer.write_text(json.dumps(json.loads(pointer.read_text()) | {"format": 99}))
    assert "Upgrade sluicegate" in cli("score", "sales-auto", "sales.csv").err
