"""Densities, thresholds, features and reasons."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.io import loadmat
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, precision_recall_curve, precision_score, recall_score, roc_auc_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sluicegate.core.anomaly import AnomalyModel
from sluicegate.core.anomaly.logistic_votes import fit_logistic_votes
from sluicegate.core.anomaly.transforms import choose_transform
from sluicegate.core.errors import InputError


def ex8(datasets, number, **options):
    """The F1 on the validation rows, and how many training rows are flagged."""
    data = loadmat(datasets / f"anomaly/ex8data{number}.mat")
    model = AnomalyModel("gaussian", **options).fit(data["X"], validation=(data["Xval"], data["yval"]))
    return f1_score(data["yval"], model.predict(data["Xval"]) == -1), int((model.predict(data["X"]) == -1).sum())


@pytest.fixture
def overlapping(rng):
    """Normal rows, then validation rows whose anomalies are only partly apart from them."""
    truth = np.arange(600) < 60
    return rng.normal(size=(500, 2)), (rng.normal(size=(600, 2)) + 2 * truth[:, None], truth)


def test_ex8data1(datasets):
    assert ex8(datasets, 1, epsilon=8.990853e-05) == (0.875, 6)
    assert ex8(datasets, 1)[0] == 0.875


def test_ex8data2(datasets):
    assert ex8(datasets, 2, epsilon=1.377229e-18) == (pytest.approx(0.615, abs=5e-4), 117)
    assert ex8(datasets, 2)[0] == 0.75


def test_the_gaussians_score_minus_log_p_in_the_users_units(rng):
    X, new = (rng.normal(size=(rows, 3)) @ [[5, 1, 0], [0, 0.1, 30], [0, 0, 200]] + 7 for rows in (300, 20))
    diagonal = stats.norm(X.mean(axis=0), X.std(axis=0)).logpdf(new).sum(axis=1)
    full = stats.multivariate_normal(X.mean(axis=0), np.cov(X.T, bias=True)).logpdf(new)
    np.testing.assert_allclose(AnomalyModel("gaussian").fit(X).anomaly_score(new), -diagonal)
    np.testing.assert_allclose(AnomalyModel("multivariate_gaussian").fit(X).anomaly_score(new), -full, rtol=1e-5)


def test_a_density_too_small_for_a_float_still_separates(rng):
    model = AnomalyModel("gaussian").fit(rng.normal(0, 100, (200, 300)))
    assert model.predict([[0] * 300, [200] * 300]).tolist() == [1, -1]


def test_only_the_full_covariance_sees_a_broken_relation(rng):
    X = rng.normal(size=(500, 1)) + rng.normal(0, 0.1, (500, 2))
    assert [AnomalyModel(name).fit(X).predict([[1, -1]])[0] for name in ("gaussian", "multivariate_gaussian")] == [
        1,
        -1,
    ]


def test_the_full_covariance_needs_more_rows_than_features(rng):
    with pytest.raises(InputError, match=r"more rows than features.*Use the method gaussian"):
        AnomalyModel("multivariate_gaussian").fit(rng.normal(size=(10, 10)))


def test_the_threshold_is_the_best_f1_of_all_or_meets_what_is_wanted(overlapping):
    X, (held, truth) = overlapping

    def flags(**goal):
        return AnomalyModel("gaussian", **goal).fit(X, validation=(held, truth)).predict(held) == -1

    precision, recall, _ = precision_recall_curve(truth, AnomalyModel("gaussian").fit(X).anomaly_score(held))
    assert f1_score(truth, flags()) == pytest.approx(np.max(2 * precision * recall / (precision + recall + 1e-12)))
    assert precision_score(truth, flags(precision=0.9)) >= 0.9
    assert recall_score(truth, flags(precision=0.9)) == recall[precision >= 0.9].max()
    assert recall_score(truth, flags(recall=0.95)) >= 0.95
    assert precision_score(truth, flags(recall=0.95)) == precision[recall >= 0.95].max()


def test_a_precision_out_of_reach_is_said_to_be(overlapping):
    X, (held, truth) = overlapping
    held[-1] = 50
    assert (
        "the wanted 1 is out of reach"
        in AnomalyModel("gaussian", precision=1).fit(X, validation=(held, truth)).notes_[-1]
    )


@pytest.mark.parametrize(
    ("options", "y", "message"),
    [
        ({"precision": 0.9}, None, "needs labelled anomalies"),
        ({"precision": 0.9, "recall": 0.9}, None, "only one of"),
        ({"false_alarm_rate": 5}, None, "less than or equal to 1"),
        ({"method": "gaussian", "epsilon": 0}, None, "greater than 0"),
        ({"method": "knn", "epsilon": 0.1}, None, "epsilon is a density"),
        ({"method": "supervised"}, None, "needs labels"),
        ({}, np.ones(50), "needs normal rows"),
        ({}, np.ones(3), "one value for each"),
    ],
)
def test_a_goal_that_cannot_be_met_is_refused(options, y, message, rng):
    with pytest.raises(InputError, match=message):
        AnomalyModel(**options).fit(rng.normal(size=(50, 2)), y)


@pytest.mark.parametrize(("faults", "note"), [(0, "no labelled anomalies"), (1, "it has 1"), (2, "adds a classifier")])
def test_auto_says_which_model_it_made_and_why(machines, faults, note):
    assert note in AnomalyModel().fit(*machines(400, faults)).notes_[0]


def test_auto_learns_a_subtle_labelled_kind_and_still_catches_one_it_never_saw(rng):
    X, y = rng.normal(size=(1500, 4)), np.arange(1500) < 100
    X[y, :2] = rng.normal([1.5, -1.5], 0.05, (100, 2))
    model, new = AnomalyModel().fit(X, y), rng.normal(size=(200, 4))
    assert np.mean(model.predict(new) == -1) < 0.04
    assert np.mean(model.predict(new * [0.03, 0.03, 1, 1] + [1.5, -1.5, 0, 0]) == -1) > 0.85
    assert np.mean(model.predict(np.add(new, [0, 0, 7, -7])) == -1) > 0.95


def test_a_barely_novel_row_is_flagged_but_ranks_below_the_labelled_kind(rng):
    X, y = rng.normal(size=(1500, 4)), np.arange(1500) < 100
    X[y, :2] = rng.normal([1.5, -1.5], 0.05, (100, 2))
    model = AnomalyModel().fit(X, y)
    outward = model.anomaly_score(np.linspace(0, 30, 600)[:, None] * [0, 0, 1, -1])
    first = np.argmax(outward > model.threshold_)
    assert first > 0 and (outward[first:] > model.threshold_).all()
    assert outward[first] < np.median(model.anomaly_score(X[y])) and outward[first] < outward[-1]


def test_three_labels_teach_which_of_many_columns_matter(rng):
    def rows(normal, anomalies):
        y = np.arange(normal + anomalies) < anomalies
        return rng.normal(size=(len(y), 30)) + 2 * np.outer(y, np.arange(30) < 4), y

    (X, y), (new, truth) = rows(600, 3), rows(600, 200)
    with_labels, without = AnomalyModel().fit(X, y), AnomalyModel().fit(X[~y])
    assert (
        roc_auc_score(truth, with_labels.anomaly_score(new)) > 0.95 > roc_auc_score(truth, without.anomaly_score(new))
    )


def test_logistic_votes_are_out_of_fold_and_match_scikit_learn(rng):
    X, truth, folds = rng.normal(size=(90, 3)), np.arange(90) < 12, np.arange(90) % 3
    _, held_out = fit_logistic_votes(X, truth, folds)
    reference = LogisticRegression(alpha=10, class_weight="balanced")
    expected = cross_val_predict(reference, np.arcsinh(X), truth, cv=PredefinedSplit(folds), method="predict_proba")
    assert held_out == pytest.approx(expected[:, 1])
    assert (fit_logistic_votes(X, truth, truth * 1)[1] == 0.5).all(), "a fold that holds a whole class"


def test_with_labels_and_more_columns_than_rows_new_normal_rows_pass(rng):
    y = np.arange(75) < 15
    model = AnomalyModel().fit(rng.normal(size=(75, 100)) + y[:, None], y)
    assert np.mean(model.predict(rng.normal(size=(300, 100))) == -1) < 0.1


@pytest.mark.parametrize(
    ("skew", "name"),
    [
        (np.exp, "log"),
        (lambda z: (z + 3.8) ** 3, "cube root"),
        (lambda z: (z + 3.7) ** 2, "square root"),
        (lambda z: -np.exp(z / 2), "Yeo-Johnson"),
    ],
)
def test_a_skewed_feature_gets_the_transform_that_undoes_it(skew, name):
    values = skew(stats.norm.ppf((np.arange(2000) + 0.5) / 2000))
    transform = choose_transform(values)
    assert transform.name == name
    assert abs(stats.skew(transform.apply(values))) < 0.3
    assert (np.diff(transform.apply(np.linspace(-100, 100, 401))) > 0).all(), "also beyond the fitted range"


def test_normal_features_and_flags_are_left_alone(rng):
    assert choose_transform(rng.normal(50, 5, 2000)) is None
    assert choose_transform((rng.random(2000) < 0.1) * 1.0) is None


def test_gaussianising_reveals_an_anomaly_on_the_short_side(rng):
    X = rng.lognormal(0, 1, (2000, 1))
    assert [AnomalyModel("gaussian", gaussianize=on).fit(X).predict([[0.005]])[0] for on in (False, True)] == [1, -1]


def test_a_ratio_is_added_only_if_it_separates_the_anomalies_better(rng):
    load, y = rng.uniform(1, 10, 1500), np.arange(1500) < 40
    X = pd.DataFrame({"cpu": load * rng.normal(1, 0.03, 1500), "io": 50 * load, "fan": rng.uniform(1, 2, 1500)})
    stalled = X.assign(io=X["io"] * np.where(y, 0.6, 1))
    plain, model = (AnomalyModel("gaussian", ratios=on).fit(stalled, y) for on in (False, True))
    assert list(model.model_.features.describe()) == ["cpu / io"]
    assert f1_score(y, plain.predict(stalled) == -1) < 0.3 < 0.95 < f1_score(y, model.predict(stalled) == -1)
    assert set(model.explain(pd.DataFrame([{"cpu": 7, "io": 220, "fan": 1.5}]))["drivers"][0].split(", ")) <= {
        "cpu",
        "io",
    }
    assert not AnomalyModel("gaussian", ratios=True).fit(X.assign(fan=X["fan"] + 5 * y), y).model_.features.ratios


def test_each_score_names_its_drivers_and_each_anomaly_its_reason(machines):
    model = AnomalyModel("gaussian").fit(machines(1000)[0].assign(mode=1))
    new = pd.DataFrame({"heat": [90, 60, 60], "speed": [900, 930, 900], "noise": 1, "site": "north", "mode": [1, 1, 2]})
    explained = model.explain(new)
    assert explained["is_anomaly"].tolist() == [True, False, True]
    assert explained["drivers"].tolist() == ["heat", "speed", "mode"]
    assert explained["reason"].str.fullmatch(r"heat 90 is 1\d robust standard deviations above the median [\d.]+")[0]
    assert explained["reason"][1:].tolist() == ["", "mode 2 is above the usual 1"]


def test_a_reason_never_quotes_a_value_that_the_row_lacks(rng):
    X = pd.DataFrame(rng.normal(size=(1000, 1)) + rng.normal(0, 0.1, (1000, 3)), columns=["left", "middle", "right"])
    new = pd.DataFrame({"left": rng.uniform(1.5, 3, 50), "middle": np.nan, "right": rng.uniform(0, 1, 50)})
    explained = AnomalyModel().fit(X).explain(new)
    assert explained["is_anomaly"].all()
    assert not (explained["reason"] + explained["drivers"]).str.contains("middle").any()
