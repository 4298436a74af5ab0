"""Each method against a published answer or an independent implementation."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import cdist
from sklearn.cluster import DBSCAN, KMeans
from sklearn.covariance import MinCovDet
from sklearn.ensemble import ExtraTreesClassifier, IsolationForest
from sklearn.neighbors import LocalOutlierFactor, NearestNeighbors
from sluicegate.core.outliers import OutlierDetector

# The example of Rosner (1983). At the 5% level the three largest are outliers, though the first two tests find none.
ROSNER = """-0.25 0.68 0.94 1.15 1.20 1.26 1.26 1.34 1.38 1.43 1.49 1.49 1.55 1.56 1.58 1.65 1.69 1.70 1.76 1.77 1.81
1.91 1.94 1.96 1.99 2.06 2.09 2.10 2.14 2.15 2.23 2.24 2.26 2.35 2.37 2.40 2.47 2.54 2.62 2.64 2.90 2.92 2.92 2.93
3.21 3.26 3.30 3.59 3.68 4.30 4.64 5.34 5.42 6.01"""


@pytest.fixture
def X(rng):
    """Standardised already, as the twins do not scale."""
    points = rng.normal(size=(500, 4)) @ (np.eye(4) + 0.4 * rng.normal(size=(4, 4)))
    points[:10] += rng.normal(0, 6, (10, 4))
    return stats.zscore(points)


def scores(method, X, **options):
    return OutlierDetector(method, **options).fit(X).scores_


def flagged_rows(method, X):
    return (np.flatnonzero(OutlierDetector(method).fit(X).flags_) + 1).tolist()


@pytest.mark.parametrize("method", ["mahalanobis", "auto", "robust_zscore", "sequential"])
def test_hbk_has_exactly_its_first_fourteen_rows_flagged(method, datasets):
    table = pd.read_csv(datasets / "selection/hbk.csv")
    assert flagged_rows(method, table[["X1", "X2", "X3"]]) == list(range(1, 15))


def test_the_giants_of_starscyg_are_flagged(datasets):
    rows = set(flagged_rows("mahalanobis", pd.read_csv(datasets / "selection/starscyg.csv")))
    assert {11, 20, 30, 34} <= rows <= {7, 9, 11, 14, 20, 30, 34}


def test_sequential_finds_the_outliers_that_mask_each_other_in_rosners_data():
    values = np.array(ROSNER.split(), float)[:, None]
    assert flagged_rows("sequential", values) == [52, 53, 54]
    assert flagged_rows("zscore", values) == []


def test_standard_scores_agree_with_scipy(X):
    np.testing.assert_allclose(scores("zscore", X), np.abs(stats.zscore(X)).max(axis=1))
    robust = np.abs(X - np.median(X, axis=0)) / stats.median_abs_deviation(X, scale="normal")
    np.testing.assert_allclose(scores("robust_zscore", X), robust.max(axis=1), rtol=1e-5)


def test_iqr_is_tukeys_on_a_symmetric_column_and_wider_on_a_long_side():
    # Quartiles 2, 4, 6; then 2, 3, 7, whose upper half of the box is 4.
    assert scores("iqr", np.c_[[-10, 1, 2, 3, 4, 5, 6, 7, 22.0]])[[0, 4, 8]] == pytest.approx([3, 0, 4])
    assert scores("iqr", np.c_[[-8, 1, 2, 2.5, 3, 5, 7, 9, 23.0]])[[0, 4, 8]] == pytest.approx([2, 0, 2])


def test_mahalanobis_agrees_with_the_minimum_covariance_determinant(X):
    twin = np.sqrt(MinCovDet(random_state=0).fit(X).mahalanobis(X))
    np.testing.assert_allclose(scores("mahalanobis", X), twin, rtol=0.15, atol=0.05)


@pytest.mark.parametrize("k", [1, 5, 20])
def test_knn_and_local_ratio_agree_with_scikit_learns_neighbours(X, k):
    distances, ids = NearestNeighbors(n_neighbors=k).fit(X).kneighbors()
    means = distances.mean(axis=1)
    np.testing.assert_allclose(scores("knn", X, n_neighbors=k), means, rtol=1e-5)
    np.testing.assert_allclose(scores("local_ratio", X, n_neighbors=k), means / means[ids].mean(axis=1), rtol=1e-5)


def test_lof_agrees_with_scikit_learn_on_fitted_and_new_rows(X, rng):
    ours, twin, new = OutlierDetector("lof").fit(X), LocalOutlierFactor(novelty=True).fit(X), rng.normal(size=(50, 4))
    np.testing.assert_allclose(ours.scores_, -twin.negative_outlier_factor_, rtol=1e-5)
    np.testing.assert_allclose(ours.score_samples(new), twin.score_samples(new), rtol=1e-5)


@pytest.mark.parametrize("radius", [0.5, 0.8, 1.5])
def test_dbscan_flags_scikit_learns_noise_at_any_radius(X, radius):
    noise = DBSCAN(eps=radius, min_samples=10).fit(X).labels_ == -1
    np.testing.assert_array_equal(OutlierDetector("dbscan", threshold=radius).fit(X).flags_, noise)


@pytest.mark.parametrize("height", [0.5, 0.8, 1.5])
def test_hierarchical_flags_the_small_clusters_of_scipys_cut(X, height):
    cluster = fcluster(linkage(X, "single"), height, "distance")
    small = np.bincount(cluster)[cluster] < 0.04 * len(X)
    np.testing.assert_array_equal(OutlierDetector("hierarchical", threshold=height).fit(X).flags_, small)


def test_kmeans_measures_from_the_centres_of_large_clusters_only(rng):
    centres = np.array([[0, 0], [0, 10], [0, 20], [10, 0], [10, 10], [10, 20], [20, 0], [60, 60]])
    X = stats.zscore(np.repeat(centres, [70] * 7 + [6], axis=0) + rng.normal(0, 0.3, (496, 2)))
    twin = KMeans(7, init=X[:490:70], n_init=1).fit(X[:490])
    detector = OutlierDetector("kmeans").fit(X)
    np.testing.assert_allclose(detector.scores_, cdist(X, twin.cluster_centers_).min(axis=1), atol=1e-5)
    assert np.flatnonzero(detector.flags_).tolist() == list(range(490, 496))


def test_the_isolation_forest_agrees_with_scikit_learns_up_to_sampling_noise(X):
    ours = np.mean([scores("isolation_forest", X, random_state=seed) for seed in range(5)], axis=0)
    np.testing.assert_allclose(
        ours, -IsolationForest(n_estimators=300, random_state=0).fit(X).score_samples(X), atol=0.04
    )


def test_supervised_votes_as_extra_trees_do(X, rng):
    y, new = X[:, 0] + X[:, 1] > 1.5, rng.normal(size=(300, 4))
    twin = ExtraTreesClassifier(random_state=0).fit(X, y).predict_proba(new)[:, 1]
    assert np.corrcoef(OutlierDetector("supervised").fit(X, y).anomaly_score(new), twin)[0, 1] > 0.97


@pytest.mark.parametrize(
    ("method", "module", "name", "options", "agreement"),
    [
        ("knn", "knn", "KNN", {"n_neighbors": 20, "method": "mean"}, 0.99999),
        ("lof", "lof", "LOF", {}, 0.99999),
        ("mahalanobis", "mcd", "MCD", {"random_state": 0}, 0.99),
        ("isolation_forest", "iforest", "IForest", {"random_state": 0}, 0.95),
    ],
)
def test_it_ranks_as_its_pyod_twin_does(X, method, module, name, options, agreement):
    twin = getattr(pytest.importorskip(f"pyod.models.{module}"), name)(**options).fit(X)
    assert stats.spearmanr(scores(method, X), twin.decision_scores_).statistic > agreement


def test_robust_zscore_is_pyods_mad(X):
    twin = pytest.importorskip("pyod.models.mad").MAD().fit(X[:, :1])
    np.testing.assert_allclose(scores("robust_zscore", X[:, :1]), twin.decision_scores_, rtol=1e-4)
