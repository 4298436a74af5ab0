"""The kernels against plain NumPy."""

import os
import subprocess
import sys

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse
from sluicegate.core.recommend import ease
from sluicegate.core.recommend.interactions import to_interactions
from sluicegate.core.recommend.linalg import nearest_rows, truncated_svd
from sluicegate.core.recommend.ranking import top_items
from sluicegate.core.recommend.sgd import GROUPS, _descend
from sluicegate.core.recommend.solvers import refine_implicit, solve_rows

RNG = np.random.default_rng(0)


def single(*shape):
    return RNG.normal(0, 0.5, shape).astype(np.float32)


@given(arrays(np.float32, (3, 150), elements=st.integers(-5, 5).map(float)), st.integers(1, 20))
def test_top_items_is_a_stable_sort(scores, n):
    np.testing.assert_array_equal(top_items(scores.copy(), n)[0], np.argsort(-scores, axis=1, kind="stable")[:, :n])


def test_solve_rows_is_a_ridge_regression_plus_posterior_noise():
    fixed, targets, offsets, noise, pull = single(30, 16), single(23), single(30), single(1, 16), single(1, 16)
    others, solved = RNG.permutation(30)[:23].astype(np.int32), pull.copy()
    solve_rows(
        0, 1, np.array([0, 23]), others, targets, fixed, offsets, np.eye(16, dtype=np.float32), 0.1, solved, noise
    )
    matrix = (1 + 2.3) * np.eye(16) + fixed[others].T @ fixed[others]
    mean = np.linalg.solve(matrix, pull[0] + fixed[others].T @ (targets - offsets[others]))
    np.testing.assert_allclose(solved[0], mean + np.linalg.solve(np.linalg.cholesky(matrix).T, noise[0]), atol=1e-4)


def test_conjugate_gradients_reach_the_weighted_solution():
    fixed, others, extra, solved = single(40, 16), np.arange(7, dtype=np.int32), np.abs(single(7)), single(1, 16)
    gram = fixed.T @ fixed + np.eye(16, dtype=np.float32)
    refine_implicit(0, 1, np.array([0, 7]), others, extra, fixed, gram, 30, solved)
    expected = np.linalg.solve(gram + (fixed[:7].T * extra) @ fixed[:7], (1 + extra) @ fixed[:7])
    np.testing.assert_allclose(solved[0], expected, atol=1e-4)


def test_one_step_of_descent():
    users, items, zero = single(1, 16), single(1, 16), np.zeros(1, np.uint32)
    error, before = 2 - users[0] @ items[0], (users[0].copy(), items[0].copy())
    edges = np.append(0, np.ones(GROUPS**2, np.int64))
    _descend(0, 1, 0, edges, zero, zero, np.float32([2]), users, items, np.float32(0.1), np.float32(0.5))
    for after, (own, other), constant in ((users, before, 1), (items, before[::-1], 0)):
        np.testing.assert_allclose(
            after[0], own + 0.1 * (np.arange(16) != constant) * (error * other - 0.5 * own), atol=1e-6
        )


def test_ease_is_its_closed_form(ratings):
    for table in (ratings, ratings[ratings["user"] < 60]):  # more users than items, and fewer
        data = to_interactions(table, (1, 5))
        matrix = data.matrix(data.strength).toarray()
        inverse = np.linalg.inv(matrix.T @ matrix + 50 * np.eye(matrix.shape[1]))
        expected = (np.eye(len(inverse)) - inverse / inverse.diagonal()) / (matrix > 0).sum(
            axis=0
        ) ** ease.POPULARITY_DISCOUNT
        np.testing.assert_allclose(ease.fit_ease(data, 50).weights, expected, atol=2e-4)


def test_the_truncated_svd_finds_the_leading_values():
    matrix = single(200, 5) @ single(5, 80) + 0.01 * single(200, 80)
    np.testing.assert_allclose(truncated_svd(matrix, 5, 0)[1], np.linalg.svd(matrix)[1][:5], rtol=1e-3)


def test_factors_are_the_same_on_any_number_of_threads():
    code = """
import numpy as np, pandas as pd
from sluicegate.core.recommend import Recommender
cells = np.random.default_rng(0).integers(1, [2000, 500, 6], (60_000, 3))
table = pd.DataFrame(cells, columns=["user", "item", "rating"])
for method in ("sgd", "als"):
    print(Recommender(method).fit(table).predict(table[:20]).round(5))
"""
    one, three = (
        subprocess.check_output([sys.executable, "-c", code], env=os.environ | {"NUMBA_NUM_THREADS": n}) for n in "13"
    )
    assert one == three != b""


def test_nearest_rows_are_the_largest_positive_cosines():
    matrix = single(60, 25) * (RNG.random((60, 25)) < 0.3)
    norms = np.linalg.norm(matrix, axis=1)
    cosines = np.maximum(matrix @ matrix.T / (np.outer(norms, norms) + 2), 0) * (1 - np.eye(60))
    found = nearest_rows(sparse.csr_array(matrix), sparse.csr_array(matrix), 5, 2, np.arange(60)).toarray()
    np.testing.assert_allclose(found, cosines * (cosines >= np.sort(cosines)[:, [-5]]), atol=1e-6)
