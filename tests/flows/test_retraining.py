import json
import shutil

import numpy as np
import pandas as pd
import pytest
from sluicegate.core.errors import InputError
from sluicegate.core.pipelines.recipes.base import RunContext
from sluicegate.data import generate
from sluicegate.storage import load_model

QUICK = {"target": "churned", "method": "logistic", "selection": "forward"}


@pytest.fixture
def customers(examples):
    return pd.read_csv(examples / "customers.csv")


@pytest.mark.parametrize(
    ("flow", "file", "options", "column"),
    [
        ("retrain_anomaly", "tables/skab_valve1_0.csv", {"label": "anomaly"}, "Current"),
        ("retrain_recommender", "ratings/movielens-small/ratings.csv", {}, "rating"),
        ("retrain_predictor", "tables/telco_churn.csv", {"target": "Churn"}, "MonthlyCharges"),
    ],
)
def test_real_data_with_one_percent_more_rows_is_promoted_and_in_wrong_units_is_blocked(
    steps, saved, datasets, workspace, flow, file, options, column
):
    table = pd.read_csv(datasets / file, sep=";" if "skab" in file else ",")
    assert steps(flow, saved(table[: len(table) * 100 // 101]), **options).live_version == 1
    assert steps(flow, saved(table), **options).live_version == 2
    before = load_model("table", workspace).score(table[:50])
    blocked = steps(flow, saved(table.assign(**{column: table[column] * 100})), **options)
    assert blocked.status == "blocked" and column in blocked.message
    assert sorted(path.name for path in workspace.glob("pipelines/table/models/0*")) == ["0001", "0002"]
    assert load_model("table", workspace).score(table[:50]).equals(before)


def test_shuffled_labels_are_rejected_and_the_live_model_stays(steps, saved, customers):
    steps("retrain_predictor", saved(customers), **QUICK)
    result = steps(
        "retrain_predictor",
        saved(customers.assign(churned=customers["churned"].sample(frac=1, random_state=0).to_numpy())),
        **QUICK,
    )
    assert (result.status, result.version, result.live_version) == ("rejected", 2, 1) and "rejected" in result.alerts
    assert "either the world or the labels changed" in result.message


def test_a_weaker_model_is_rejected_and_a_new_schema_names_the_way_out(steps, saved, cli):
    customers = generate.customers(12_000)
    steps("retrain_predictor", saved(customers), **QUICK)
    assert (
        "worse than live version 1" in steps("retrain_predictor", saved(customers), **QUICK, ignore=["tickets"]).message
    )
    renamed = saved(customers.rename(columns={"months": "tenure"}))
    assert steps("retrain_predictor", renamed, **QUICK).status == "blocked"
    assert cli("contract", "accept", "table").code == 0
    message = steps("retrain_predictor", renamed, **QUICK).message
    assert "cannot score" in message and "sluicegate promote table 3" in message


def test_pure_noise_in_many_columns_is_chance(steps, saved):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(200, 2000)).round(3)).add_prefix("c").assign(y=rng.choice(["a", "b"], 200))
    result = steps("retrain_predictor", saved(table), target="y")
    assert (result.status, result.live_version) == (
        "rejected",
        None,
    ) and "no better than always guessing" in result.message


def test_test_rows_teach_nothing(steps, saved, customers, workspace):
    from sluicegate.core.splitting import hash_folds, row_keys

    held = hash_folds(row_keys(customers, ["churned"]), 0) == 0
    spoilt = customers.assign(
        churned=customers["churned"].mask(held, "no"), tickets=customers["tickets"].mask(held, 40)
    )
    for name, table in (("plain", customers), ("spoilt", spoilt)):
        steps("retrain_predictor", saved(table), target="churned", name=name)
    plain, other = (load_model(name, workspace, 1).predict_proba(customers) for name in ("plain", "spoilt"))
    np.testing.assert_array_equal(plain, other)


def test_groups_stay_whole_and_a_time_holds_out_the_newest(customers):
    from sluicegate.core.config.pipelines import PredictorConfig
    from sluicegate.core.pipelines.recipes.predictor import PredictorRecipe

    def held(**options):
        return (
            PredictorRecipe.for_batch(PredictorConfig(source="x", target="churned", **options), customers, RunContext())
            .split(customers)
            .part
            > 0
        )

    assert pd.Series(held(group="months")).groupby(customers["months"]).nunique().max() == 1
    assert customers["months"][held(time="months")].min() > customers["months"][~held(time="months")].max()


def test_the_same_run_stores_the_same_bytes_and_nothing_pickled(run, examples, live):
    run("retrain_predictor", examples / "customers.csv", target="churned", name="again")
    first, second = (
        json.loads((live / f"pipelines/{name}/models/0001/card.json").read_text()) for name in ("churn", "again")
    )
    assert first["checksums"] == second["checksums"]
    assert {path.suffix for path in live.glob("pipelines/*/models/0001/*/*")} == {".json", ".npy"}


def test_a_name_has_one_kind_of_model(run, examples, live):
    with pytest.raises(InputError, match="one kind"):
        run("retrain_anomaly", examples / "pumps.csv", name="churn")


def test_an_unchanged_source_is_skipped_until_something_changes(steps, examples, tmp_path):
    source, out = shutil.copy(examples / "orders-2026-03-01.csv", tmp_path), tmp_path / "out.csv"
    first, second = (steps("clean", source, out=str(out)) for _ in range(2))
    assert (second.status, second.rows_out, second.alerts) == ("unchanged", first.rows_out, ["no-new-rows"])
    out.unlink()
    assert steps("clean", source, out=str(out)).status == "ok" and out.exists()
    assert steps("clean", source, out=str(out), action="flag").status == "ok"
    assert steps("clean", source, out=str(out), action="flag", force=True).status == "ok"


def test_pruning_spares_what_is_needed(steps, saved, customers, workspace):
    from pathlib import Path

    source, options = (
        saved(customers.assign(months=customers["months"].astype(object).mask(customers.index == 4, "many"))),
        QUICK | {"keep_runs": 1, "keep_versions": 1, "force": True},
    )
    results = []
    for number in range(6):
        results.append(steps("retrain_predictor", source, **options, ignore=["months"] * (number == 5)))
        if number == 1:
            edited = Path(results[1].quarantine)
            pd.read_csv(edited, dtype=str).assign(decision="drop").to_csv(edited, index=False)
    assert [result.status for result in results] == ["ok"] * 5 + ["rejected"]
    assert sorted(int(path.name) for path in workspace.glob("pipelines/table/models/0*")) == [1, 4, 5, 6]
    assert [Path(result.report).exists() for result in results] == [True, True, False, True, True, True]


def test_a_stored_model_reads_dates_in_the_order_that_it_learned(steps, saved, workspace):
    days = pd.Series(pd.date_range("2024-01-01", periods=360))
    table = pd.DataFrame({"when": days.dt.strftime("%m/%d/%Y"), "y": days.dt.day_of_year + np.resize([0.5, -0.5], 360)})
    steps("retrain_predictor", saved(table), target="y", method="linear")
    assert load_model("table", workspace).predict(pd.DataFrame({"when": ["12/01/2024"]})) == pytest.approx([336], abs=5)


def test_the_positive_class_stays_when_it_stops_being_the_rarer(steps, saved, workspace):
    for seed, shift in enumerate((-0.2, 0.2)):
        x, noise = np.random.default_rng(seed).normal(size=(2, 1500))
        table = pd.DataFrame({"x": x + shift, "y": np.where(x + shift + noise > 0, "yes", "no")})
        result = steps("retrain_predictor", saved(table), target="y", method="logistic", recall=0.95)
        assert "about the class “yes”" in " ".join(result.notes)
    assert np.mean(load_model("table", workspace, version=2).predict(table[table["y"] == "yes"]) == "yes") > 0.9
