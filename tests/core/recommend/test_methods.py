"""What holds for every recommender method."""

import json

import numpy as np
import pandas as pd
import pytest
from sluicegate.core.recommend import METHODS, Recommender
from sluicegate.core.stored.form import flatten, restore

NAMES = [name for name in METHODS.names if name not in ("trending", "sequential")]  # those need times
every_method = pytest.mark.parametrize("method", NAMES)
UNPERSONAL = ("popular", "bias")


@pytest.fixture(scope="module", params=[(m, kind) for m in NAMES for kind in ("ratings", "events")], ids=str)
def case(request, ratings, films):
    (method, kind), held = request.param, np.random.default_rng(0).random(len(ratings)) < 0.2
    table = ratings.assign(user=ratings["user"].map("{:04d}".format))
    table = table if kind == "ratings" else table[["user", "item"]]
    return Recommender(method).fit(table[~held], items=films), table[~held], table[held]


def test_lists_are_ranked_unseen_and_in_the_users_own_ids(case):
    model, train, _ = case
    lists = model.recommend(n=5)
    assert lists.merge(train, on=["user", "item"]).empty
    assert set(lists["user"]) == set(train["user"]) and lists["item"].dtype.kind == "i"
    assert (lists.groupby("user")["rank"].agg(list).map(lambda ranks: ranks == [1, 2, 3, 4, 5])).all()
    assert (lists.groupby("user")["score"].diff().dropna() <= 0).all()


def test_it_has_learned_something(case):
    model, _, test = case
    if "rating" in test:
        error = np.sqrt(np.mean((model.predict(test) - test["rating"]) ** 2))
        assert error < (0.85 if model.method in ("auto", "bayesian") else 0.99) * test["rating"].std()
    else:
        found = len(model.recommend().merge(test, on=["user", "item"])) / len(test)
        assert found > (1.3 if model.method in UNPERSONAL else 1.8) * 10 / 120


def test_predictions_are_finite_in_order_and_within_the_scale(case):
    model, train, test = case
    pairs = pd.concat([test[["user", "item"]].head(50), pd.DataFrame({"user": ["x", "0001"], "item": [1, 9999]})])
    predicted = model.predict(pairs)
    assert np.isfinite(predicted).all() and ("rating" not in train or 1 <= predicted.min() <= predicted.max() <= 5)
    np.testing.assert_allclose(model.predict(pairs[::-1])[::-1], predicted, atol=1e-5)


def test_a_stored_model_gives_the_same_answers(case):
    model, _, test = case
    described = json.loads(json.dumps(flatten(model.model_, arrays := [])))
    stored = restore(described, [array.copy() for array in arrays])
    pd.testing.assert_frame_equal(
        stored.recommend(["0001", "new"], reasons=True), model.recommend(["0001", "new"], reasons=True)
    )
    pd.testing.assert_frame_equal(stored.similar([3]), model.similar([3]))
    np.testing.assert_array_equal(stored.predict(test), model.predict(test))


def test_a_new_user_is_served_from_a_few_ratings(case, films):
    model, _, _ = case
    horror = films.loc[films["genres"] == "Horror", "movieId"]
    history = pd.DataFrame({"user": "new", "item": horror[:8], "rating": 5})
    items = model.recommend(["new"], 5, history=history)["item"]
    assert len(items) == 5 and not items.isin(history["item"]).any()
    assert model.method in (*UNPERSONAL, "sgd", "bayesian", "als") or items.isin(horror).sum() >= 3


@every_method
@pytest.mark.parametrize("low", [0, -10])
def test_a_binary_or_negative_scale_and_a_user_with_only_the_lowest(method, low, ratings, films):
    table = ratings.head(1500).assign(rating=lambda t: np.where((t["rating"] > 3) & (t["user"] > 1), 1, low))
    predicted = Recommender(method).fit(table, items=films).predict(table)
    assert low <= predicted.min() <= predicted.max() <= 1


@every_method
def test_the_same_seed_gives_the_same_lists_for_any_order_of_rows(method, ratings, films):
    first, second = (
        Recommender(method).fit(table, items=films).recommend([1, 2])
        for table in (ratings[:2000], ratings[:2000][::-1])
    )
    pd.testing.assert_frame_equal(first, second)
