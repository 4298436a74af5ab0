"""What every anomaly method promises."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score
from sklearn.utils.estimator_checks import check_estimator
from sluicegate.core.anomaly import METHODS, AnomalyModel
from sluicegate.core.stored.form import flatten, restore

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

UNSUPERVISED = [name for name in METHODS.names if name != "supervised"]


@pytest.mark.parametrize("method", METHODS.names)
def test_with_labels_it_finds_new_faults_and_scores_the_same_alone_and_after_storage(method, machines):
    (X, y), (new, truth) = machines(800, 30), machines(500, 30)
    model = AnomalyModel(method, gaussianize=True, ratios=True).fit(X, y)
    assert f1_score(truth, model.predict(new) == -1) > 0.85

    scores = model.anomaly_score(new)
    for row in (0, int(new["noise"].isna().argmax())):
        np.testing.assert_allclose(model.anomaly_score(new.iloc[[row]]), scores[row], rtol=1e-5)
        np.testing.assert_allclose(model.anomaly_score(new.iloc[[row] * 500]), scores[row], rtol=1e-5)

    arrays = []
    stored = restore(json.loads(json.dumps(flatten(model.model_, arrays))), arrays)
    pd.testing.assert_frame_equal(stored.score(new), model.explain(new))
    np.testing.assert_array_equal(stored.predict(new), model.predict(new))


@pytest.mark.parametrize("method", UNSUPERVISED)
def test_without_labels_it_holds_its_false_alarm_rate(method, machines):
    model = AnomalyModel(method, false_alarm_rate=0.05).fit(machines(1500)[0])
    new, truth = machines(3030, 30)
    alarms = model.predict(new) == -1
    assert 0.025 < alarms[truth == 0].mean() < 0.08
    assert alarms[truth == 1].all()


@pytest.mark.parametrize("method", ["auto", "gaussian", "multivariate_gaussian", "mahalanobis", "kmeans"])
def test_few_rows_for_each_column_do_not_make_every_new_row_an_anomaly(method, rng):
    model = AnomalyModel(method).fit(rng.normal(size=(120, 60)))
    assert np.mean(model.predict(rng.normal(size=(500, 60))) == -1) < 0.08


@pytest.mark.parametrize("method", UNSUPERVISED)
def test_constant_and_collinear_columns_and_unusual_rows_give_finite_scores(method, machines):
    X = machines(300)[0].assign(mode=1, kelvin=lambda frame: frame["heat"] + 273.15)
    model = AnomalyModel(method, gaussianize=True).fit(X)
    unusual = X.head(4).assign(site="new", noise=[-5, 0, np.nan, 1e300], mode=2)
    assert np.isfinite(model.anomaly_score(pd.concat([X, unusual]))).all()
    assert np.mean(model.predict(X) == -1) < 0.05


@pytest.mark.parametrize("method", ["gaussian", "multivariate_gaussian", "knn"])
def test_scikit_learns_estimator_checks(method):
    names = ["check_estimators_dtypes", "check_classifier_data_not_an_array", "check_fit2d_1feature"]
    expected = dict.fromkeys(names, "the labels 1 and 2 do not say which class is the anomaly")
    if method == "multivariate_gaussian":
        expected["check_n_features_in_after_fitting"] = "it has no more normal rows than features"
    results = check_estimator(AnomalyModel(method, false_alarm_rate=0.1), expected_failed_checks=expected, on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 30
