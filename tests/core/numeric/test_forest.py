"""The forest's prediction kernel, against scikit-learn's trees and a walk in plain Python."""

import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.tree import DecisionTreeRegressor
from sluicegate.core.numeric.forest import Tree, build_forest


def tree_of(model, output=0):
    tree = model.tree_
    right = ~tree.missing_go_to_left.astype(bool)
    return Tree(
        tree.feature, tree.threshold, tree.children_left, tree.children_right, right, tree.value[:, 0, 0], output
    )


def stump(threshold, missing_goes_right=False):
    left, right = np.array([1, -1, -1]), np.array([2, -1, -1])
    return Tree(
        np.zeros(3, int), np.full(3, threshold), left, right, np.full(3, missing_goes_right), np.array([0.0, 1, 2])
    )


@pytest.mark.parametrize("rows", [0, 1, 255, 256, 257, 5000])
@pytest.mark.parametrize("depth", [1, 4, 5, None])
def test_it_reaches_the_leaves_that_scikit_learn_does(rows, depth):
    rng = np.random.default_rng(0)
    X, new = rng.normal(size=(300, 4)), rng.normal(size=(5000, 4))
    model = ExtraTreesRegressor(5, max_depth=depth, random_state=0).fit(X, X[:, 0] * X[:, 1])
    forest = build_forest([tree_of(each) for each in model.estimators_], 4, np.float32)
    np.testing.assert_allclose(forest.total(new[:rows])[:, 0] / 5, model.predict(new)[:rows], atol=1e-12)


def test_missing_values_follow_the_side_that_each_node_learned():
    rng = np.random.default_rng(1)
    X = rng.normal(size=(600, 3))
    y = X.sum(axis=1)
    X[rng.random(X.shape) < 0.2] = np.nan
    model = DecisionTreeRegressor(random_state=0).fit(X[:300], y[:300])
    np.testing.assert_allclose(build_forest([tree_of(model)], 3, np.float32).total(X)[:, 0], model.predict(X))


@pytest.mark.parametrize(("missing_goes_right", "leaf"), [(False, 1), (True, 2)])
def test_a_value_at_the_threshold_goes_left(missing_goes_right, leaf):
    values = np.array([[0.1], [np.nextafter(0.1, 1)], [-np.inf], [np.inf], [np.nan]])
    assert build_forest([stump(0.1, missing_goes_right)], 1).total(values)[:, 0].tolist() == [1, 2, 1, 2, leaf]


def test_each_tree_adds_to_its_own_output_and_a_lone_leaf_is_a_tree():
    leaf = Tree(*(np.array([part]) for part in (-2, -2.0, -1, -1, False, 10.0)), output=1)
    forest = build_forest([leaf, stump(0.0), stump(5.0), stump(0.0)._replace(output=1)], 1)
    assert forest.total(np.array([[-1.0], [1.0]])).tolist() == [[2, 11], [3, 12]]
