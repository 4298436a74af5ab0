"""Thresholds from the data, and the kind, cause and reason of each outlier."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score
from sluicegate.core.outliers import OutlierDetector, knn
from sluicegate.core.outliers.shared_direction import fit_shared_direction

SHAPES = {
    "normal": lambda rng, size: rng.normal(50, 5, size),
    "lognormal": lambda rng, size: rng.lognormal(0, 0.8, size),
    "count": lambda rng, size: rng.poisson(np.resize([0.3, 2, 40], size[1]), size) * 1.0,
    "mixture": lambda rng, size: rng.normal(50, 1, size) + 8 * rng.choice(3, (size[0], 1), p=[0.6, 0.3, 0.1]),
}


def found(frame, **options):
    return OutlierDetector(**options).fit(frame).explain()


@pytest.mark.parametrize("shape", SHAPES)
def test_auto_keeps_clean_rows_and_finds_gross_errors(shape, rng):
    X = SHAPES[shape](rng, (4000, 6))
    assert OutlierDetector().fit(X).flags_.mean() < 0.002
    columns = rng.integers(6, size=40)
    X[np.arange(40), columns] = 100 * np.quantile(X, 0.9, axis=0)[columns]
    assert OutlierDetector().fit(X).flags_[:40].mean() >= 0.95


@pytest.mark.parametrize("rows", [10, 15])
def test_a_tiny_table_keeps_its_rows_but_not_a_gross_error(rows, rng):
    tables = rng.normal(50, 1, (30, rows, 4))
    assert np.mean([OutlierDetector().fit(X).flags_ for X in tables]) < 0.01
    tables[:, 0, 0] *= 100
    assert all(OutlierDetector().fit(X).flags_[0] for X in tables)


def test_a_rare_flag_or_category_is_no_outlier(readings):
    rare = np.arange(len(readings)) < 2
    assert found(readings.assign(refund=rare * 1, plan=np.where(rare, "gold", "basic"))).empty


def test_mahalanobis_keeps_the_nonzero_rows_of_a_sparse_count(rng):
    assert len(found(rng.poisson([0.1, 0.5, 3], (1000, 3)), method="mahalanobis")) <= 5


def test_a_reason_gives_the_value_its_distance_and_the_median():
    frame = pd.DataFrame({"pressure": [*range(91, 111), *range(91, 111), 912]})
    row = found(frame).loc[40]
    assert (row["kind"], row["reason"]) == (
        "global",
        "pressure 912 is 109 robust standard deviations above the median 101",
    )


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (-200, "a missing-value code"),
        (9999, "a missing-value code"),
        (503.1, "a slipped decimal point"),
        (5.03, "a slipped decimal point"),
        (137, ""),
    ],
)
def test_the_cause_of_one_wrong_value(readings, value, cause):
    readings.loc[7, "flow"] = value
    assert found(readings)["cause"].to_dict() == {7: cause}


def test_several_extreme_values_at_once_are_a_rare_event(readings):
    readings.loc[7] = [75, 80, 20]
    assert found(readings)["cause"].to_dict() == {7: "a real rare event"}


def test_a_small_far_cluster_is_collective(readings):
    readings.loc[:11] += 30
    outliers = found(readings)
    assert outliers.index.tolist() == list(range(12))
    assert set(zip(outliers["kind"], outliers["cause"])) == {("collective", "rows from another source")}


@pytest.mark.parametrize("missing", [False, True])
def test_a_row_that_breaks_a_relation_is_local_even_with_a_missing_value_elsewhere(readings, rng, missing):
    readings["flow"] = 2 * readings["pressure"] + rng.normal(0, 0.2, len(readings))
    readings.loc[3] = [53, 94, np.nan if missing else 50]
    outliers = found(readings)
    assert outliers["kind"].to_dict() == {3: "local"}
    assert "pressure 53" in outliers.loc[3, "reason"] and "flow 94" in outliers.loc[3, "reason"]


@pytest.mark.parametrize("method", ["auto", "mahalanobis", "knn", "lof"])
def test_a_missing_value_alone_makes_no_outlier(readings, rng, method):
    readings["flow"] = 2 * readings["pressure"] + rng.normal(0, 0.01, len(readings))
    readings.loc[::10, "flow"] = np.nan
    assert not OutlierDetector(method).fit(readings).flags_[::10].any()


def test_values_are_judged_within_their_group(rng):
    animal = np.repeat(["mouse", "cat", "whale"], [400, 400, 20])
    frame = pd.DataFrame({"animal": animal, "kg": np.repeat([0.02, 4, 1e5], [400, 400, 20]) * rng.normal(1, 0.1, 820)})
    frame.loc[[0, 819], "kg"] = 4
    outliers = found(frame, group_by="animal")
    assert outliers["kind"].to_dict() == {0: "local", 819: "local"}
    assert outliers.loc[0, "reason"].startswith("kg 4 is far above the median 0.0")
    assert outliers.loc[0, "reason"].endswith("of animal mouse")
    assert 0 not in found(frame).index


def test_a_spike_and_a_stuck_sensor_are_found_in_time_order(series):
    series.loc[80, "level"] = 15
    series.loc[500:540, "level"] = series.loc[500, "level"]
    shuffled = series.sample(frac=1, random_state=0)
    detector = OutlierDetector(time="step").fit(shuffled)
    outliers = detector.explain()
    kinds = dict(zip(outliers.index, zip(outliers["kind"], outliers["cause"])))
    assert kinds == {80: ("local", "")} | dict.fromkeys(range(501, 541), ("collective", "a stuck sensor"))
    assert (detector.predict(shuffled) == 1).all(), "alone, no row is odd"


def test_auto_takes_a_sorted_date_as_the_time(series):
    series.loc[80, "level"] = 15
    series["step"] = pd.date_range("2026-01-01", periods=len(series), freq="h")
    assert found(series).index.tolist() == found(series[::-1]).index.tolist() == [80]
    assert found(series, method="knn").empty


def test_interleaved_sensors_each_have_their_own_time(series):
    both = pd.concat(
        [series.assign(sensor="a"), series.assign(sensor="b", level=series["level"] + 9)], ignore_index=True
    )
    both.loc[80, "level"] = 21
    both = both.sort_values("step", kind="stable")
    assert found(both, group_by="sensor", time="step").index.tolist() == [80]


def test_a_value_that_a_series_often_rests_at_is_not_stuck(series):
    series["level"] = np.maximum(series["level"] - 22, 0)
    assert found(series, time="step").empty


def test_the_orders_of_a_busy_day_are_not_a_stuck_sensor(rng):
    orders = np.where(np.arange(120) == 60, 300, 10)
    frame = pd.DataFrame(
        {
            "day": pd.date_range("2026-01-01", periods=120).repeat(orders),
            "exchange_rate": rng.normal(1.1, 0.01, 120).repeat(orders),
        }
    )
    assert found(frame.assign(amount=rng.normal(50, 5, len(frame)))).empty


@pytest.mark.parametrize("method", ["local_ratio", "lof"])
@pytest.mark.parametrize("others", [0, 200])
def test_a_row_beside_thirty_copies_has_a_moderate_local_score(method, others, rng):
    detector = OutlierDetector(method).fit(np.vstack([np.ones((30, 2)), [[1.001, 1]], rng.normal(size=(others, 2))]))
    assert 0 < detector.scores_.min() <= detector.scores_[:31].max() < 10
    assert not detector.flags_[:31].any()


@pytest.mark.parametrize("method", ["knn", "dbscan", "hierarchical"])
def test_a_gross_error_is_found_where_every_other_row_has_copies(method, rng):
    X = rng.integers(1, 4, (900, 2))
    X[5, 0] = 50
    assert found(X, method=method).index.tolist() == [5]


@pytest.mark.parametrize("method", ["auto", "zscore", "robust_zscore", "iqr", "sequential"])
@pytest.mark.parametrize(("usual", "slip"), [(4.99, 499), (4.99, 49.9), (499, 4.99), (-4.99, -499), (4.99, -499)])
def test_a_slip_is_found_in_a_column_of_one_value(readings, method, usual, slip):
    readings["fee"] = np.where(readings.index == 7, slip, usual)
    assert 7 in found(readings, method=method).index
    assert found(readings[["fee"]], method=method).index.tolist() == [7]


def test_a_slip_is_told_from_the_other_rare_values_of_a_flat_column(readings):
    readings["fee"] = 4.99
    readings.loc[:4, "fee"] = [499, 5.99, 5.99, 0, 9.98]
    readings["shop"] = np.resize(["a", "b"], len(readings))
    for outliers in found(readings), found(readings, group_by="shop"):
        assert outliers["cause"].to_dict() == {0: "a slipped decimal point"}
        assert outliers.loc[0, "reason"] == "fee 499 is far above the median 4.99"


def test_a_slip_is_found_in_new_rows_where_the_fitted_column_was_constant(readings):
    detector = OutlierDetector().fit(readings.assign(fee=4.99))
    assert detector.predict(readings[:3].assign(fee=[4.99, 5.49, 499])).tolist() == [1, 1, -1]


@pytest.mark.parametrize(
    ("usual", "other", "count"),
    [(0, 1, 1), (1, 0, 1), (255, 0, 1), (-1, 1, 1), (1, 2, 1), (0, 499, 2), (4.99, 49.9, 30)],
)
def test_auto_keeps_a_rare_flag_a_rare_nonzero_and_a_second_price(readings, usual, other, count):
    assert found(readings.assign(extra=np.where(readings.index < count, other, usual))).empty


DISTANCE_METHODS = ["knn", "local_ratio", "lof", "kmeans", "dbscan", "hierarchical"]


@pytest.mark.parametrize("method", DISTANCE_METHODS)
@pytest.mark.parametrize("scale", [1, 200])
def test_copies_of_the_commonest_row_are_never_flagged(method, scale):
    X = np.repeat([[1.0], [-50.0]], [95 * scale, 5 * scale], axis=0)
    assert not OutlierDetector(method).fit(X).flags_[: 95 * scale].any()


@pytest.mark.parametrize("method", ["auto", *DISTANCE_METHODS])
@pytest.mark.parametrize("copies", [0, 60, 120])
def test_far_values_are_found_beside_a_plateau_and_evenly_spaced_values(method, copies):
    level = np.r_[[2.0] * copies, np.linspace(2, 3, 180 - copies), [40, 75, 110]]
    assert found(level[:, None], method=method).index.tolist() == [180, 181, 182]
    assert found(level[:180, None], method=method).empty


@pytest.mark.parametrize("method", DISTANCE_METHODS)
def test_far_values_are_found_where_nearly_every_row_has_many_copies(method):
    assert found(np.repeat([[1.0], [2.0], [-50.0]], [60, 38, 2], axis=0), method=method).index.tolist() == [98, 99]


def test_dbscan_on_dense_data_needs_no_list_of_every_pair(rng):
    X = rng.normal(size=(30_000, 2))
    OutlierDetector("dbscan").fit(X[:100])
    tracemalloc.start()
    try:
        flags = OutlierDetector("dbscan", threshold=5).fit(X).flags_
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert not flags.any()
    assert peak < 1000 * len(X)


@pytest.mark.parametrize("method", ["knn", "local_ratio", "lof", "dbscan"])
def test_past_its_budget_a_neighbour_search_samples_and_says_so(method, rng, monkeypatch):
    monkeypatch.setattr(knn, "MAX_WORK", 1)
    X = rng.normal(size=(12_000, 2))
    X[-1] = 40
    detector = OutlierDetector(method).fit(X)
    assert detector.notes_ == ("Looked for neighbours on a sample of 10,000 of the 12,000 rows.",)
    assert detector.scores_.argmax() == 11_999 and detector.flags_[-1]


@pytest.mark.parametrize("name", ["4_breastw", "38_thyroid", "42_WBC"])
def test_auto_ranks_the_plain_anomalies_of_public_sets_first(datasets, name):
    data = np.load(datasets / f"anomaly/adbench/{name}.npz")
    assert roc_auc_score(data["y"], OutlierDetector().fit(data["X"]).scores_) > 0.9


def test_auto_ranks_rows_that_depart_the_same_way_above_rows_as_far_by_chance(rng):
    X, truth = rng.normal(size=(2000, 20)), np.arange(2000) < 80
    X[truth] += 1.1
    by_distance = average_precision_score(truth, np.linalg.norm(X, axis=1))
    assert average_precision_score(truth, OutlierDetector().fit(X).scores_) > by_distance + 0.05


def test_suspects_agree_on_a_direction_only_if_they_share_one(rng):
    X, ordinary, suspects = rng.normal(size=(1000, 5)), np.arange(100, 1000), np.arange(100)
    assert fit_shared_direction(X * np.where(np.arange(1000) < 100, 5, 1)[:, None], ordinary, suspects)[1] < 0.15
    X[suspects, 2] += 20
    direction, agreement = fit_shared_direction(X, ordinary, suspects)
    assert agreement > 0.95
    assert direction.weights / np.linalg.norm(direction.weights) == pytest.approx([0, 0, 1, 0, 0], abs=0.1)


def test_supervised_flags_the_labelled_rows_and_unlabelled_ones_like_them(readings):
    readings.loc[:29, "heat"] += 15
    labels = np.where(np.arange(600) < 20, 1, np.where(np.arange(600) < 30, np.nan, 0))
    labels[100] = 1
    assert np.flatnonzero(OutlierDetector("supervised").fit(readings, labels).flags_).tolist() == [*range(30), 100]
