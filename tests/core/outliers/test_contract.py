"""What every outlier method promises."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator
from sluicegate.core.errors import InputError
from sluicegate.core.outliers import METHODS, OutlierDetector
from sluicegate.core.stored.form import flatten, restore

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

every_method = pytest.mark.parametrize("method", METHODS.names)
needing_no_labels = pytest.mark.parametrize("method", [name for name in METHODS.names if name != "supervised"])
PLANTED = [5, 100, 200, 300]
SAMPLES_ABOVE = {"auto": 10_000, "mahalanobis": 20_000, "kmeans": 20_000, "hierarchical": 4000}


def labels(count=400):
    return np.isin(np.arange(count), PLANTED).astype(int)


@pytest.fixture
def numbers(rng):
    X = rng.normal(size=(400, 3))
    X[PLANTED] = [[25, 20, 22], [30, -38, 20], [40, 21, -35], [21, -30, -45]]
    return X


@pytest.fixture
def mixed(numbers, rng):
    frame = pd.DataFrame(numbers, columns=["a", "b", "c"])
    return frame.assign(
        b=frame["b"].mask((rng.random(400) < 0.1) & (labels() == 0)),
        count=pd.array(rng.poisson(3, 400), "Int64"),
        plan=rng.choice(np.array(["gold", "basic", None]), 400),
        shop=pd.Categorical(rng.choice(["north", "south"], 400)),
        member=rng.random(400) < 0.4,
        order_id=[f"A{number}" for number in range(400)],
        day=pd.Timestamp("2026-01-01") + pd.to_timedelta(rng.integers(0, 90, 400), "D"),
        empty=np.nan,
    )


@every_method
def test_it_flags_gross_errors_and_next_to_nothing_else(method, numbers):
    detector = OutlierDetector(method).fit(numbers, labels())
    assert detector.flags_[PLANTED].all()
    assert detector.flags_.sum() <= len(PLANTED) + 1
    np.testing.assert_array_equal(detector.flags_, detector.scores_ > detector.threshold_)
    assert detector.predict([[0, 0, 0], [60, 60, 60]]).tolist() == [1, -1]


@needing_no_labels
def test_a_normal_table_loses_next_to_nothing(method, rng):
    assert OutlierDetector(method).fit(rng.normal(size=(2000, 5))).flags_.mean() <= 0.002


@every_method
def test_missing_values_text_and_categories_are_scored_and_each_flag_has_a_reason(method, mixed):
    before = mixed.copy()
    detector = OutlierDetector(method).fit(mixed, labels())
    assert np.isfinite(detector.scores_).all()
    assert set(np.argsort(-detector.scores_)[:4]) == set(PLANTED)
    explained = detector.explain()
    assert explained.index.tolist() == np.flatnonzero(detector.flags_).tolist()
    assert explained["kind"].isin(["global", "local", "collective"]).all()
    assert explained["reason"].str.contains(" is ").all()
    assert np.isfinite(detector.anomaly_score(mixed.head().assign(plan="new", a=np.nan, extra=1))).all()
    pd.testing.assert_frame_equal(mixed, before)


@every_method
def test_a_row_scores_the_same_alone_among_copies_and_in_its_table(method, mixed):
    detector = OutlierDetector(method).fit(mixed, labels())
    whole = detector.anomaly_score(mixed)
    for row in (0, PLANTED[0], int(mixed["b"].isna().argmax())):
        np.testing.assert_allclose(detector.anomaly_score(mixed.iloc[[row]]), whole[row], rtol=1e-5)
        np.testing.assert_allclose(detector.anomaly_score(mixed.iloc[[row] * 500]), whole[row], rtol=1e-5)
    np.testing.assert_array_equal(detector.anomaly_score(mixed[mixed.columns[::-1]]), whole)


@every_method
def test_it_scores_the_same_after_storage_and_after_a_second_fit(method, mixed):
    detector, arrays = OutlierDetector(method).fit(mixed, labels()), []
    text = json.dumps(flatten(detector.detector_, arrays))
    assert all(array.dtype != object for array in arrays)
    restored = restore(json.loads(text), [array.copy() for array in arrays])
    np.testing.assert_array_equal(restored.anomaly_score(mixed), detector.anomaly_score(mixed))
    np.testing.assert_array_equal(OutlierDetector(method).fit(mixed, labels()).scores_, detector.scores_)


@every_method
def test_a_constant_column_and_two_equal_ones_do_no_harm(method, numbers):
    detector = OutlierDetector(method).fit(np.c_[numbers, np.ones(400), numbers[:, 0]], labels())
    assert np.isfinite(detector.scores_).all()
    assert set(np.argsort(-detector.scores_)[:4]) == set(PLANTED)


@every_method
def test_units_do_not_matter(method, numbers):
    plain, rescaled = (
        OutlierDetector(method).fit(X, labels()) for X in (numbers, numbers * [1e-12, 1, 1e9] + [0, 1e6, 0])
    )
    np.testing.assert_array_equal(plain.flags_, rescaled.flags_)


@needing_no_labels
@pytest.mark.parametrize(
    "X",
    [[[1.0, 2.0]], [[1.0, 2.0], [3.0, 5.0]], np.ones((50, 2)), pd.DataFrame({"id": [f"k{n}" for n in range(50)]})],
    ids=["one row", "two rows", "all equal", "only ids"],
)
def test_a_table_with_nothing_to_compare_has_no_outliers(method, X):
    detector = OutlierDetector(method).fit(X)
    assert np.isfinite(detector.scores_).all()
    assert detector.explain().empty


@needing_no_labels
@pytest.mark.parametrize("shape", [(40, 200), (120, 60)])
def test_a_wide_table_keeps_its_rows(method, shape, rng):
    assert OutlierDetector(method).fit(rng.normal(size=shape)).flags_.sum() <= 1


@pytest.mark.parametrize(
    "method", [name for name in METHODS.names if name not in ("supervised", "zscore", "isolation_forest")]
)
@pytest.mark.parametrize("wild", [1e9, 9.97e36, 1e300])
def test_a_wild_value_is_found_and_hides_no_other(method, wild, rng):
    X = rng.normal(size=(400, 3))
    X[[3, 7], 0] = wild, 30
    assert np.flatnonzero(OutlierDetector(method).fit(X).flags_).tolist() == [3, 7]


@pytest.mark.parametrize(("method", "limit"), SAMPLES_ABOVE.items())
def test_it_says_when_it_samples(method, limit, rng):
    X = rng.normal(size=(limit + 500, 2))
    X[-1] = 40
    detector = OutlierDetector(method).fit(X)
    assert f"a sample of {limit:,} of the {len(X):,} rows" in detector.notes_[0]
    assert detector.flags_[-1]
    assert OutlierDetector(method).fit(X[:500]).notes_ == ()


@needing_no_labels
def test_scikit_learns_estimator_checks(method):
    # They want outliers among clean blobs, which only a threshold set by hand gives.
    blobs = dict.fromkeys(["check_outliers_train", "check_outliers_fit_predict"], "clean data has no outliers")
    results = check_estimator(OutlierDetector(method), expected_failed_checks=blobs, on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 30


def test_with_a_threshold_it_passes_every_estimator_check():
    results = check_estimator(OutlierDetector("zscore", threshold=1.5), on_skip=None)
    assert "check_outliers_train" in {result["check_name"] for result in results if result["status"] == "passed"}


def test_it_works_in_a_pipeline(numbers):
    verdicts = make_pipeline(StandardScaler(), OutlierDetector()).fit_predict(numbers)
    assert np.flatnonzero(verdicts == -1).tolist() == PLANTED


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "isolation_forrest"}, 'Did you mean "isolation_forest"'),
        ({"method": "supervised"}, "needs labels"),
        ({"n_neighbors": 0}, "n_neighbors.*greater than or equal to 1"),
        ({"group_by": "plans"}, "plans"),
    ],
)
def test_a_wrong_option_is_named(options, message, mixed):
    with pytest.raises(InputError, match=message):
        OutlierDetector(**options).fit(mixed)
