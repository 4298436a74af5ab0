"""The compiled kernels against the same maths in plain NumPy."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sluicegate.core.numeric.nearest_neighbours import build_index
from sluicegate.core.outliers.isolation_forest import grow
from sluicegate.core.outliers.subsample_distance import BAG_SIZE, BAGS, fit_subsample_distance


@pytest.mark.parametrize(("rows", "width"), [(3, 1), (127, 3), (128, 4), (129, 5), (1000, 50), (4200, 2)])
def test_the_search_is_exact(rows, width, rng):
    points = rng.normal(size=(rows, width)) + 6 * rng.normal(size=(4, width))[rng.integers(4, size=rows)]
    queries = np.vstack([points[:300] + 0.1, 50 * rng.normal(size=(10, width))])
    exact = cdist(queries, points)
    distances, ids = build_index(points).nearest(queries, 7)
    np.testing.assert_allclose(distances, np.sort(exact)[:, :7], rtol=1e-4, atol=1e-5)
    np.testing.assert_allclose(np.take_along_axis(exact, ids, axis=1), distances, rtol=1e-4, atol=1e-5)


def test_a_row_is_not_its_own_neighbour_but_its_copy_is(rng):
    points = rng.integers(0, 8, (700, 3)).astype(float)
    np.testing.assert_allclose(
        build_index(points).nearest_others(5)[0], np.sort(cdist(points, points))[:, 1:6], rtol=1e-6
    )


def test_ties_go_to_the_lower_id_whatever_else_is_in_the_batch(rng):
    points, queries = rng.integers(0, 6, (900, 2)) * 1.0, rng.integers(0, 6, (200, 2)) + 0.5
    expected = np.argsort(cdist(queries, points), kind="stable")[:, :9]
    index = build_index(points)
    np.testing.assert_array_equal(index.nearest(queries, 9)[1], expected)
    np.testing.assert_array_equal(index.nearest(queries[:1], 9)[1], expected[:1])


def test_bags_give_the_mean_distance_to_the_nearest_member(rng):
    points = rng.normal(size=(4500, 5))
    bags = fit_subsample_distance(points, seed=0)
    distances = cdist(points, bags.members.T, "cityblock").reshape(len(points), BAG_SIZE, BAGS)
    np.testing.assert_allclose(bags.score(points), distances.min(axis=1).mean(axis=1), rtol=1e-5)


def test_the_isolation_forest_walks_as_numpy_does(rng):
    points = rng.normal(size=(4500, 5))
    model = grow(points, seed=0, trees=20)
    forest, nodes = model.forest, np.tile(model.forest.roots, (len(points), 1))
    for _ in range(forest.depths.max()):
        cells = np.take_along_axis(points.astype(np.float32), forest.feature[nodes], axis=1)
        nodes = forest.child[nodes] + (cells > forest.threshold[nodes])
    np.testing.assert_allclose(model.score(points), 2 ** -forest.value[nodes].sum(axis=1))


@pytest.mark.parametrize("far", [1e3, 1e6, 1e18, 1e30])
def test_far_points_cost_the_others_no_neighbour(far, rng):
    points = rng.normal(size=(600, 12)).astype(np.float32)
    points[::40] = far * (1 + rng.normal(size=(15, 12)) / 100)
    near = np.arange(600) % 40 > 0
    distances, ids = build_index(points).nearest(points, 6)
    np.testing.assert_allclose(distances[near], np.sort(cdist(points[near], points))[:, :6], rtol=1e-5)
    assert (ids[:, 0] == np.arange(600)).all() and ids.max() < 600
