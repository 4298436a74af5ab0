"""A workspace in format 1, with a model of every method, which every release must open. Its pages were left out."""

import json
import pkgutil
import zipfile
import zlib
from dataclasses import MISSING, fields
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sluicegate import core
from sluicegate.app.service.model_cache import LiveModels
from sluicegate.core.errors import InputError
from sluicegate.core.stored.form import Stored, class_of
from sluicegate.core.stored.migration import TAG_OF_FORMAT_1_CLASS
from sluicegate.core.stored.tags import CLASS_OF_TAG
from sluicegate.storage import load_model
from sluicegate.storage.workspace import Workspace

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture
def stored(tmp_path):
    with zipfile.ZipFile(FIXTURES / "format-1.zip") as archive:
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


def with_model_text(folder, old, new):
    """The version in this folder as another release might have written it, with checksums to match."""
    card = json.loads((folder / "card.json").read_text())
    (path := folder / "final/model.json").write_text(path.read_text().replace(old, new))
    card["checksums"]["final/model.json"] = zlib.crc32(path.read_bytes())
    (folder / "card.json").write_text(json.dumps(card))


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [('"tag": "encoder"', '"tag": "tokenizer"', 'unknown tag "tokenizer"'), ('"lenient"', '"lazy"', 'field "lazy"')],
    ids=["tag", "field"],
)
def test_a_part_that_is_unknown_is_a_clear_error_which_rollback_serving_and_training_survive(
    stored, run, old, new, said
):
    def train():
        return run(
            "retrain_predictor", stored / "sales.csv", name="sales-auto", target="y", method="linear", force=True
        )

    workspace = Workspace.at(stored / "workspace")
    pipeline, served = workspace.existing("sales-auto"), LiveModels(workspace)
    assert served.refresh()["sales-auto"].current().version == 1
    pipeline.decide.promote(train().version)
    with_model_text(pipeline.folder / "models/0002", old, new)
    with pytest.raises(InputError, match=f"Version 2 of sales-auto cannot be loaded.*{said}.*rollback"):
        pipeline.load_model()
    cached = served.refresh()["sales-auto"]
    assert cached.current().version == 1 and said in cached.problem
    again = train()
    assert (again.status, again.live_version) == ("rejected", 2) and said in again.message
    assert pipeline.decide.roll_back().change.after.version == 1


def stored_classes(base=Stored):
    for cls in base.__subclasses__():
        yield from (cls, *stored_classes(cls))


def test_every_class_that_can_be_stored_has_a_tag_and_format_1_maps_to_those():
    for module in pkgutil.walk_packages(core.__path__, "sluicegate.core."):
        import_module(module.name)
    concrete = {cls for cls in stored_classes() if not cls.__subclasses__() and not cls.__name__.startswith("_")}
    assert concrete <= {class_of(tag) for tag in CLASS_OF_TAG}
    assert set(TAG_OF_FORMAT_1_CLASS.values()) <= set(CLASS_OF_TAG)


def test_the_fields_under_each_tag_are_as_they_were_stored():
    """A new field needs a default. Renaming or removing one needs a new format and a migration."""
    for tag, names in json.loads((FIXTURES / "stored-fields.json").read_text()).items():
        now = {field.name: field for field in fields(class_of(tag))}
        assert set(names.split()) <= set(now), tag
        assert all(
            {now[name].default, now[name].default_factory} != {MISSING} for name in set(now) - set(names.split())
        ), tag
