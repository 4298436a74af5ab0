"""The searches against known answers, brute force and scikit-learn."""

import json
import re
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.feature_selection import RFE, SequentialFeatureSelector, f_classif
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.preprocessing import scale
from sluicegate.core.errors import InputError
from sluicegate.core.selection import FeatureSelector
from sluicegate.core.selection import branch_and_bound as subset_tree
from sluicegate.core.selection.problem import SearchOptions
from sluicegate.core.selection.select import choose_columns
from sluicegate.storage import read_table


def kept(X, y, method="auto", **options):
    return set(FeatureSelector(method, **options).fit(X, y).get_feature_names_out())


def names(positions):
    return {f"x{position}" for position in positions}


def correlated(seed, rows=200, width=9):
    rng = np.random.default_rng(seed)
    X = scale(rng.normal(size=(rows, width)) @ (np.eye(width) + 0.6 * rng.normal(size=(width, width))))
    return X, X @ (rng.normal(size=width) * (rng.random(width) < 0.5)) + rng.normal(size=rows)


@pytest.mark.parametrize(
    ("title", "file", "target"),
    [("HITTERS", "hitters.csv", "Salary"), ("CREDIT", "credit.csv", "Balance"), ("PROSTATE", "prostate.data", "lpsa")],
)
def test_the_published_subsets(datasets, title, file, target):
    answers = (datasets / "selection/EXPECTED.txt").read_text().partition(f"\n{title} ")[2].partition("\n\n")[0]
    table = read_table(datasets / "selection" / file).dropna(subset=target)
    if "train" in table:
        table = table[table["train"].astype(str).isin(["1", "T", "True"])].drop(columns=["train", table.columns[0]])
    X, y = table.drop(columns=target), table[target]
    lines = re.findall(r"k=(\d+) (\w+): intercept=\S+ (.*)", answers)
    assert len(lines) >= 9
    for size, method, terms in lines:
        expected = {term.partition("=")[0].partition("_")[0] for term in terms.split()}
        assert kept(X, y, method.replace("best", "best_subset"), n_features=int(size)) == expected, (size, method)
    sizes = map(int, re.search(r"BIC (\d+) EBIC\(1\) (\d+)", answers).groups())
    assert [len(kept(X, y, "best_subset", criterion=criterion)) for criterion in ("bic", "ebic")] == list(sizes)


@given(st.integers(0, 10_000), st.sampled_from(["aic", "bic", 0.05]))
def test_the_exact_search_is_brute_force_with_a_category_and_a_dependent_column(seed, criterion):
    X, y = correlated(seed, 60, 6)
    table = pd.DataFrame(X[:, :5], columns=list("abcde")).assign(
        f=X[:, 0] + X[:, 1], g=pd.qcut(X[:, 5], 3, labels=list("pqr"))
    )
    blocks = {name: pd.get_dummies(table[[name]], drop_first=True).to_numpy(float) for name in table}

    def score(chosen):
        design = np.hstack([np.ones((60, 1)), *(blocks[name] for name in chosen)])
        error = np.mean((y - design @ np.linalg.lstsq(design, y)[0]) ** 2)
        price = {"aic": 2, "bic": np.log(60)}.get(criterion)
        return 60 * np.log(error) + price * design.shape[1] if price else error + criterion * len(chosen)

    best = min(score(chosen) for size in range(8) for chosen in combinations(table, size))
    assert score(kept(table, y, "best_subset", criterion=criterion)) == pytest.approx(best, abs=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_the_exact_logistic_search_is_brute_force(seed):
    X, y = correlated(seed, 300, 7)
    y = y > np.median(y)
    losses = {
        c: log_loss(y, LogisticRegression(alpha=1e-3).fit(X[:, c], y).predict_proba(X[:, c]))
        for c in combinations(range(7), 3)
    }
    assert kept(X, y, "best_subset", n_features=3) == names(min(losses, key=losses.get))


def test_a_long_search_states_its_limit_shows_progress_and_says_that_it_stopped(monkeypatch):
    monkeypatch.setattr(subset_tree, "SLICES", 1)
    noise, messages = np.random.default_rng(0).normal(size=(300, 91)), []
    chosen = choose_columns(
        pd.DataFrame(noise[:, 1:]).rename(columns=str),
        noise[:, 0],
        0,
        "best_subset",
        SearchOptions(30, progress=messages.append),
    )
    assert "limit" in messages[0] and "100% of its limit" in messages[1] and "reached its limit" in chosen.notes[0]
    with pytest.raises(InputError, match="the limit is 5,000"):
        kept(noise[:, 1:], noise[:, 0], "best_subset", estimator=LinearRegression())


@pytest.mark.parametrize("direction", ["forward", "backward"])
@pytest.mark.parametrize("estimator", [None, KNeighborsRegressor()])
def test_greedy_searches_agree_with_scikit_learn(direction, estimator):
    X, y = correlated(3, width=7)
    theirs = SequentialFeatureSelector(
        estimator or LinearRegression(), n_features_to_select=3, direction=direction
    ).fit(X, y)
    assert kept(X, y, direction, n_features=3, criterion="cv", estimator=estimator) == set(
        theirs.get_feature_names_out()
    )


def test_rfe_and_the_filters_agree_with_scikit_learn_and_numpy():
    X, y = correlated(4, 500)
    for model, target in ((LinearRegression(), y), (LogisticRegression(), y > 0)):
        assert kept(X, target, "rfe", n_features=4) == set(
            RFE(model, n_features_to_select=4).fit(X, target).get_feature_names_out()
        )
    assert kept(X, y > 0, "univariate", n_features=4) == names(np.argsort(-f_classif(X, y > 0)[0])[:4])
    assert kept(X, y, "association", threshold=0.3) == names(np.flatnonzero(np.abs(np.corrcoef(X.T, y)[-1, :-1]) > 0.3))
    assert kept(X, y, "weights", threshold=0.2) == names(
        np.flatnonzero(np.abs(LinearRegression().fit(X, scale(y)).coef_) > 0.2)
    )


def test_backward_drops_nothing_when_every_column_helps():
    X = np.random.default_rng(0).normal(size=(300, 7))
    assert len(kept(X[:, :6], X.sum(axis=1), "backward")) == 6


def test_weights_names_a_collinear_group_and_keeps_it():
    X = np.random.default_rng(0).normal(size=(300, 5))
    X[:, 1] = X[:, 0] + 0.01 * X[:, 1]
    selector = FeatureSelector("weights").fit(X[:, :4], X[:, 0] + X[:, 4])
    assert (
        selector.get_support().tolist() == [True, True, False, False]
        and '"x0", "x1" are collinear' in selector.notes_[0]
    )


def test_auto_keeps_what_matters_together_or_in_a_curve_and_drops_redundant_columns():
    rng = np.random.default_rng(1)
    X = rng.normal(size=(1000, 15))
    X[:, 5], X[:, 6] = X[:, 4] + 0.3 * X[:, 5], X[:, 0] + 0.3 * X[:, 6]
    assert kept(X, (X[:, 0] * X[:, 1] > 0) ^ (rng.random(1000) < 0.1)) == {"x0", "x1"}
    assert kept(X, X[:, 0] * X[:, 1] + np.sin(3 * X[:, 2]) + X[:, 4] + rng.normal(0, 0.5, 1000)) == {
        "x0",
        "x1",
        "x2",
        "x4",
    }


def test_auto_on_madelon(datasets):
    real = json.loads(re.search(r"to another: (\[.*?\])", (datasets / "selection/EXPECTED.txt").read_text())[1])
    table = read_table(datasets / "selection/madelon_valid.csv.gz")
    X, y = table.drop(columns="y").to_numpy(), table["y"]
    found = FeatureSelector().fit(X, y).get_support(indices=True).tolist()
    ours, all_real = (cross_val_score(ExtraTreesClassifier(random_state=0), X[:, c], y).mean() for c in (found, real))
    assert len(set(found) & set(real)) >= 5 and len(set(found) - set(real)) <= 2 and ours > all_real - 0.02


def test_a_column_that_gives_the_target_away_is_named():
    X, y = correlated(0)
    assert (
        "gives the target away"
        in FeatureSelector().fit(np.column_stack([2 * y, X]), y).explain(stability=False)["reason"][0]
    )
