import numpy as np
import pandas as pd
import pytest
from sluicegate.core.errors import InputError
from sluicegate.core.recommend import Recommender
from sluicegate.core.recommend.model import ListRequest
from sluicegate.core.recommend.side_tables import in_stock
from sluicegate.core.recommend.unpivot import from_matrix


@pytest.fixture(scope="module")
def model(ratings, films):
    unrated = pd.DataFrame({"movieId": [500], "title": ["The Unseen Attic"], "genres": ["Horror"]})
    return Recommender().fit(ratings, items=pd.concat([films, unrated]))


@pytest.fixture(scope="module")
def genre(films):
    return films.set_index("movieId")["genres"]


def items(model, *arguments, **options):
    return model.recommend(*arguments, **options)["item"].tolist()


def test_a_number_and_its_text_are_one_user_and_an_unknown_user_is_named(model):
    assert items(model, [42]) == items(model, ["42"]) != items(model, ["nobody"])
    assert model.model_.unknown_users([42, "42", "nobody"]) == ["nobody"]
    with pytest.raises(InputError, match="Unknown item"):
        model.similar([12345])


def test_an_unknown_user_is_predicted_each_items_mean_and_not_offered_a_lone_top_rating(ratings):
    table = pd.concat([ratings, pd.DataFrame({"user": [1], "item": [777], "rating": [5]})])
    model, means = Recommender("als").fit(table), table.groupby("item")["rating"].mean()
    np.testing.assert_allclose(model.predict(pd.DataFrame({"user": "new", "item": means.index})), means, rtol=1e-6)
    assert 777 not in items(model, ["new"], 50)


def test_filters(model):
    best = items(model, [7], 20)
    assert items(model, [7], 5, exclude=best[:2]) == best[2:7]
    assert items(model, [7], in_stock=[str(best[9]), best[3]]) == [best[3], best[9]]


def test_related_items_and_a_viewed_item_share_its_genre(model, genre):
    popular = int(np.argmax(model.model_.counts)) + 1
    assert (genre[model.similar([popular], 4)["similar"]] == genre[popular]).mean() >= 0.75
    assert (genre[model.similar([500], 5)["similar"]] == "Horror").all()
    viewing, plain = (
        np.mean(genre.reindex(items(model, range(1, 40), 5, viewing=v)) == genre[popular]) for v in (popular, None)
    )
    assert viewing > plain + 0.2


def test_an_unrated_item_reaches_those_who_like_its_genre(model, genre):
    def rank(liked):
        history = pd.DataFrame({"user": "new", "item": genre.index[genre == liked][:8], "rating": 5})
        return items(model, ["new"], 120, history=history).index(500)

    assert rank("Horror") < 25 < rank("Space")


def test_a_reason_names_a_film_that_the_user_did_like(model, ratings, films):
    liked = set(films.set_index("movieId")["title"][ratings.query("user == 7 and rating >= 4")["item"]])
    assert {
        reason.removeprefix("because you liked ") for reason in model.recommend([7], 5, reasons=True)["reason"]
    } <= liked


def test_diversity_and_freshness_move_their_measures(model, genre):
    plain, varied, fresh = (
        model.recommend(range(1, 40), 5, **knob) for knob in ({}, {"diversity": 0.7}, {"freshness": 0.7})
    )
    spread = [lists["item"].map(genre).groupby(lists["user"]).nunique().mean() for lists in (plain, varied)]
    counts = [model.model_.counts[model.model_.data.items.find(lists["item"])].mean() for lists in (plain, fresh)]
    assert spread[1] > spread[0] + 0.3 and counts[1] < 0.9 * counts[0]


def test_an_ignored_item_fades_and_comes_back(model):
    top, day = items(model, [7])[0], pd.Timestamp("2026-01-01")
    shown = pd.DataFrame({"user": 7, "item": top, "time": [day] * 3})
    assert top not in items(model, [7], 3, shown=shown, now=day + pd.Timedelta(days=1))
    assert items(model, [7], shown=shown, now=day + pd.Timedelta(days=15))[0] == top


def test_the_latest_rating_of_a_history_stands_whatever_its_columns_are_called(model):
    rows = pd.DataFrame({"user": "new", "item": 3, "stars": [1, 5], "time": pd.to_datetime(["2026", "2020"])})
    for history in (rows, rows[::-1]):
        assert model.model_.user_batch(pd.Series(["new"]), history).history.value.tolist() == [1]


def test_a_column_that_scoring_does_not_need_is_no_obstacle(model):
    assert np.isfinite(model.predict(pd.DataFrame({"userId": [7], "movieId": [3], "score": ["good"]}))).all()


def test_a_stock_file_is_believed_or_refused():
    stock = pd.DataFrame({"sku": list("abcde"), "stock": ["In stock", "discontinued", "none", "3", "0"]})
    assert in_stock(stock).tolist() == ["a", "d"]
    with pytest.raises(InputError, match="ask us"):
        in_stock(stock.assign(stock="ask us"))


def test_a_matrix_may_number_its_users_under_any_name():
    matrix = pd.DataFrame({"respondent": range(101, 131), "tea": [1, 2, 3] * 10, "milk": [5, 4] * 15})
    assert set(from_matrix(matrix)["item"]) == {"tea", "milk"}


def test_old_interactions_count_for_less():
    table = pd.DataFrame(
        {
            "user": range(30),
            "item": ["old"] * 20 + ["new"] * 10,
            "time": pd.to_datetime(["2020-01-01"] * 20 + ["2026-01-01"] * 10),
        }
    )
    assert [items(Recommender("popular", half_life_days=days).fit(table), ["x"], 1) for days in (None, 90)] == [
        ["old"],
        ["new"],
    ]


def test_the_latest_rating_of_a_pair_stands():
    table = pd.DataFrame({"user": [1, 1, 2], "item": ["a", "a", "b"], "rating": [1, 5, 3], "time": [9, 2, 1]})
    assert Recommender("bias").fit(table).model_.data.value.tolist() == [1, 3]


def test_where_people_buy_again_a_seen_item_may_be_recommended():
    rng = np.random.default_rng(0)
    user = rng.integers(200, size=4000)
    table = pd.DataFrame(
        {"customer_id": user, "sku": np.where(rng.random(4000) < 0.5, user, rng.integers(500, size=4000))}
    )
    best = Recommender().fit(table).recommend(n=1)
    assert (best["user"] == best["item"]).mean() > 0.9


def test_a_matrix_is_the_same_as_its_long_table(ratings):
    wide = ratings.pivot(index="user", columns="item", values="rating")
    assert items(Recommender("ease").fit(wide, matrix=True), [5]) == items(Recommender("ease").fit(ratings), [5])


def test_unusual_column_names_are_listed_with_the_flags():
    with pytest.raises(InputError, match=r'"s", "d".*--user'):
        Recommender().fit(pd.DataFrame({"s": [1], "d": [2]}))


def test_many_users_are_served_a_block_at_a_time():
    table = pd.DataFrame({"user": np.arange(150_000), "item": np.arange(150_000) % 50})
    sizes = [len(part) for part in Recommender("popular").fit(table).model_.recommend_in_parts(None, ListRequest())]
    assert sum(sizes) == 1_500_000 and max(sizes) <= 200_000
