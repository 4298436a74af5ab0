import json

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.preprocessing import PolynomialFeatures, scale
from sklearn.svm import SVC, SVR, LinearSVC
from sluicegate.core.errors import InputError
from sluicegate.core.predict import METHODS, Predictor
from sluicegate.core.stored.form import flatten, restore


def mixed(task, rows=400, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {"a": rng.normal(size=rows), "b": rng.normal(size=rows), "shop": rng.choice(list("NES"), rows)}
    )
    signal = 2 * table["a"] + table["b"] + 2 * (table["shop"] == "N") + rng.normal(0, 0.5, rows)
    table = table.assign(b=table["b"].mask(rng.random(rows) < 0.05), day=pd.date_range("2026-01-01", periods=rows))
    return table, signal if task == "number" else pd.Series(
        np.array(["low", "mid", "top"])[np.digitize(signal, [0, 2][: task - 1])]
    )


@pytest.mark.parametrize("method", METHODS.names)
@pytest.mark.parametrize("task", ["number", 2, 3])
def test_every_method_learns_a_raw_table_and_can_be_stored(method, task):
    (table, target), (new, truth) = mixed(task), mixed(task, seed=1)
    if (method, task) == ("logistic", "number"):
        with pytest.raises(InputError, match="predicts classes"):
            Predictor(method).fit(table, target)
        return
    model = Predictor(method).fit(table, target)
    assert model.score(new, truth) > 0.75
    stored = restore(json.loads(json.dumps(flatten(model.model_, arrays := []))), arrays)
    np.testing.assert_array_equal(stored.estimate(new), model.model_.estimate(new))
    np.testing.assert_allclose(stored.estimate(new[:1]), stored.estimate(new)[:1], atol=1e-9)
    assert np.isfinite(stored.estimate(pd.DataFrame({"a": [1e30], "b": None, "shop": "unheard of", "day": None}))).all()


def test_named_methods_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    X = scale(rng.normal(size=(300, 3)))
    y = X[:, 0] * X[:, 1] + X[:, 2] + rng.normal(0, 0.3, 300)

    def ours(method, target, **settings):
        model = Predictor(method, settings=settings).fit(X, target)
        return model.predict(X) if target is y else np.log(np.divide(*model.predict_proba(X).T[::-1]))

    squares = PolynomialFeatures(2, include_bias=False).fit_transform(X)
    np.testing.assert_allclose(ours("linear", y, penalty=5), Ridge(5).fit(X, y).predict(X), atol=1e-8)
    np.testing.assert_allclose(ours("polynomial", y, penalty=5), Ridge(5).fit(squares, y).predict(squares), atol=1e-8)
    machine = SVR(C=2, gamma=1 / 8).fit(X, scale(y))
    np.testing.assert_allclose(
        ours("gaussian_svm", y, C=2, sigma=2), y.mean() + y.std() * machine.predict(X), atol=0.01
    )
    # Calibration may scale and shift a classifier's margins.
    for method, settings, twin in (
        ("logistic", {"penalty": 2}, LogisticRegression(alpha=2)),
        ("linear_svm", {"C": 1}, LinearSVC()),
        ("gaussian_svm", {"C": 2, "sigma": 2}, SVC(C=2, gamma=1 / 8)),
    ):
        assert np.corrcoef(ours(method, y > 0, **settings), twin.fit(X, y > 0).decision_function(X))[0, 1] > 0.9999


@pytest.mark.parametrize("method", ["auto", "linear_svm"])
def test_probabilities_are_calibrated_with_a_rare_class(method):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(12_000, 3))
    probabilities = 1 / (1 + np.exp(4 - 1.5 * X[:, 0]))
    model = Predictor(method).fit(X[:4000], (rng.random(12_000) < probabilities)[:4000])
    assert np.abs(model.predict_proba(X[4000:])[:, 1] - probabilities[4000:]).mean() < 0.012


def test_a_threshold_trades_recall_for_precision():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, 1))
    y = X[:, 0] + rng.normal(0, 0.7, 6000) > 1.3
    precise, complete = (
        Predictor("logistic", **goal).fit(X[:3000], y[:3000]).predict(X[3000:])
        for goal in ({"precision": 0.85}, {"recall": 0.9})
    )
    assert y[3000:][precise].mean() > 0.78 and complete[y[3000:]].mean() > 0.85 and precise.sum() < complete.sum() / 2


def test_a_skewed_target_gets_a_model_whose_causes_multiply():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1600, 4))
    mean = np.exp(X @ [0.8, 0.5, 0.3, 0])
    model = Predictor().fit(X[:600], (mean * rng.lognormal(-0.02, 0.2, 1600))[:600])
    assert model.score(X[600:], mean[600:]) > 0.97


@pytest.mark.parametrize("finding", ["underfits", "overfits", "fits well"])
def test_the_diagnosis_is_right_and_its_remedy_helps_on_fresh_rows(finding):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 60 if finding == "overfits" else 3))
    y = X[:, 0] + 2 * X[:, 1] * X[:, 2] * (finding == "underfits") + rng.normal(size=3000)
    model = Predictor("linear", settings={"penalty": 0.001}).fit(X[:120], y[:120])
    diagnosis = model.diagnose()
    assert diagnosis.finding == finding
    helpful = [remedy.action for remedy in diagnosis.remedies if remedy.helps and remedy.treats == finding]
    if finding == "underfits":
        assert "polynomial features (degree=2)" in helpful
        assert (
            Predictor("polynomial").fit(X[:120], y[:120]).score(X[120:], y[120:]) > model.score(X[120:], y[120:]) + 0.3
        )
    elif finding == "overfits":
        larger = float(next(action for action in helpful if "lambda" in action).partition("=")[2].rstrip(")"))
        cured = Predictor("linear", settings={"penalty": larger}).fit(X[:120], y[:120])
        assert cured.score(X[120:], y[120:]) > model.score(X[120:], y[120:]) + 0.1


@pytest.mark.parametrize(("settings", "words"), [({"depth": 3}, "no setting"), ({"C": -1}, "above zero")])
def test_a_bad_setting_is_refused(settings, words):
    with pytest.raises(InputError, match=words):
        Predictor("linear_svm", settings=settings).fit(*mixed(2))
