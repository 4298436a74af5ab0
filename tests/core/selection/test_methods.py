"""What holds for every selection method."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator
from sluicegate.core.selection import METHODS, FeatureSelector

pytestmark = pytest.mark.parametrize("method", METHODS.names)


def mixed(task, rows=500):
    rng = np.random.default_rng(2)
    table = pd.DataFrame(rng.normal(size=(rows, 5)), columns=["a", "b", "noise", "more_noise", "incomplete"])
    table["shop"], table["colour"] = rng.choice(list("NESW"), rows), rng.choice(["red", "blue", "green"], rows)
    signal = table["a"] - table["b"] + table["incomplete"] + 2 * (table["shop"] == "N") + rng.normal(0, 0.7, rows)
    table = table.assign(incomplete=table["incomplete"].mask(rng.random(rows) < 0.1), constant=1, row_id=range(rows))
    return table, signal if task == "number" else pd.qcut(signal, task, labels=list("xyz")[:task]).astype(str)


@pytest.mark.parametrize("task", ["number", 2, 3])
def test_it_keeps_what_matters_whole_in_any_order_of_columns(method, task):
    table, target = mixed(task)
    for columns in (table.columns, table.columns[::-1]):
        assert set(FeatureSelector(method).fit(table[columns], target).get_feature_names_out()) == {
            "a",
            "b",
            "incomplete",
            "shop",
        }


def test_every_column_gets_a_reason_and_a_stability(method):
    told = FeatureSelector(method).fit(*mixed("number")).explain().set_index("column")
    assert told["reason"].str.len().min() > 10 and "an id" in told.loc["row_id", "reason"]
    assert told.loc["a", "stability"] == 1 and told.loc["noise", "stability"] < 0.3


def test_selecting_nothing_is_an_answer(method):
    table, _ = mixed("number")
    assert FeatureSelector(method).fit(table, np.random.default_rng(5).normal(size=len(table))).transform(
        table
    ).shape == (500, 0)


def test_a_fixed_number_inside_a_pipeline(method):
    table, target = mixed("number")
    numbers = table[["noise", "a", "more_noise", "b"]]
    assert make_pipeline(FeatureSelector(method, n_features=2), LinearRegression()).fit(numbers, target)[
        0
    ].get_support().tolist() == [False, True, False, True]


def test_equal_columns_and_more_columns_than_rows(method):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(60, 150))
    X[:, 1], X[:, 4] = X[:, 0], X[:, 2] + X[:, 3]
    kept = set(
        FeatureSelector(method).fit(X, 3 * X[:, 0] + 3 * X[:, 9] + rng.normal(0, 0.3, 60)).get_support(indices=True)
    )
    assert 9 in kept and kept & {0, 1} and len(kept) <= 4


def test_scikit_learns_checks(method):
    results = check_estimator(FeatureSelector(method, n_features=2), on_fail=None, on_skip=None)
    assert [result["check_name"] for result in results if result["status"] == "failed"] == []
