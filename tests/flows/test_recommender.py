import numpy as np
import pandas as pd
import pytest
from sluicegate.core.errors import InputError
from sluicegate.core.recommend.invalid_rows import likely_scale
from sluicegate.storage import load_model


@pytest.fixture
def ratings(examples):
    table = pd.read_csv(examples / "ratings.csv")
    return table.assign(timestamp=1_600_000_000 + np.random.default_rng(0).integers(10**7, size=len(table)))


@pytest.mark.parametrize(
    ("usual", "strays", "scale"),
    [
        ([1, 2, 3, 4, 5], [6, 55, -1], (1, 5)),
        ([4, 5], [1, 2, 3], (1, 5)),
        ([0.5, 3, 3.5, 4, 4.5, 5], [45], (0.5, 5)),
        ([5], [3, 4, 99], (3, 5)),
        ([4, 5], [1], (1, 5)),
        (range(-10, 11), [99], (-10, 10)),
    ],
)
def test_the_scale_keeps_rare_levels_and_leaves_out_impossible_ones(usual, strays, scale):
    assert likely_scale(pd.Series([*usual] * 500 + strays)) == scale


def test_bad_rows_are_quarantined_with_their_reasons(steps, saved, ratings, workspace):
    ratings.loc[3, "rating"], ratings.loc[5, "timestamp"], ratings.loc[7, "timestamp"] = 55, 0, 4_000_000_000
    again = ratings.iloc[[9]].assign(rating=1, timestamp=1_700_000_000)
    table = pd.concat([ratings, again], ignore_index=True).astype({"userId": "Int64"})
    table.loc[11, "userId"] = None
    result = steps("retrain_recommender", saved(table), method="ease")
    reasons = pd.read_csv(result.quarantine).set_index("source_row")["reason"]
    expected = {5: "scale of 1 to 5", 7: "too early", 9: "future", 11: "latest stands", 13: "is missing"}
    assert list(reasons.index) == list(expected) and all(words in reasons[row] for row, words in expected.items())
    assert result.status == "ok" and load_model("table", workspace).data.scale == (1, 5)


def test_new_users_are_normal_and_a_collapse_blocks(steps, saved, ratings):
    table = ratings.drop(columns="timestamp")
    assert steps("retrain_recommender", saved(table[table["userId"] <= 300]), method="ease").status == "ok"
    assert steps("retrain_recommender", saved(table), method="ease").live_version == 2
    blocked = steps("retrain_recommender", saved(table.assign(userId=table["userId"] // 10 * 10 + 1)), method="ease")
    assert blocked.status == "blocked" and '"userId" has collapsed' in blocked.message


def test_side_columns_that_help_are_kept(trained):
    model = load_model("films", trained)
    page = next(trained.glob("pipelines/films/runs/*/report.html")).read_text()
    assert "kept: it lifts held-out items" in page.partition("items: genres")[2].partition("</tr>")[0]
    assert model.recommend([1])["title"].str.startswith("The ").all()
    assert model.card.metrics["rmse"] < model.card.metrics["bias_rmse"]


def test_a_table_of_other_items_is_refused(steps, saved, examples):
    items = saved(pd.DataFrame({"movieId": [9001, 9002], "title": ["a", "b"]}), "items.csv")
    with pytest.raises(InputError, match="does not match the ratings"):
        steps("retrain_recommender", examples / "ratings.csv", items=str(items))


def test_a_matrix_goes_through_the_flow(steps, saved, ratings, workspace):
    wide = ratings.pivot(index="userId", columns="movieId", values="rating").add_prefix("film ").reset_index()
    result = steps("retrain_recommender", saved(wide), matrix=True, method="ease")
    assert (result.status, result.rows_in) == ("ok", len(ratings))
    assert load_model("table", workspace).recommend([1])["item"].str.startswith("film ").all()


def test_shilling_users_are_caught_and_their_item_stays_out_of_the_lists(steps, saved, datasets, workspace):
    real, rng = pd.read_csv(datasets / "ratings/movielens-small/ratings.csv").iloc[:, :3], np.random.default_rng(1)
    means, counts = (real.groupby("movieId")["rating"].agg(how) for how in ("mean", "size"))
    pushed, fakes = counts.index[counts == 3][40], []
    for user in range(1000, 1012):
        films = [*counts.nlargest(5).index, *rng.choice(counts.index[counts < 100], 65, replace=False)]
        fakes.append(
            pd.DataFrame({"userId": user, "movieId": [*films, pushed], "rating": [*means[films].round().clip(1), 5]})
        )
    result = steps("retrain_recommender", saved(pd.concat([real, *fakes])), method="item_knn")
    quarantined = pd.read_csv(result.quarantine)
    users = set(quarantined.loc[quarantined["reason"].str.contains("shilling|bot"), "userId"])
    assert len(users & set(range(1000, 1012))) >= 11 and len(users - set(range(1000, 1012))) <= 3
    assert pushed not in set(load_model("table", workspace).recommend()["item"])


def test_a_bot_is_quarantined(steps, saved, ratings):
    bot = pd.DataFrame({"userId": 999, "movieId": range(1, 121), "rating": 5, "timestamp": 1_600_000_000})
    quarantined = pd.read_csv(steps("retrain_recommender", saved(pd.concat([ratings, bot])), method="ease").quarantine)
    assert set(quarantined["userId"]) == {999} and quarantined["reason"].str.contains("likely a bot").all()


@pytest.fixture
def orders():
    """A shop's export. The last customer returns one of two things."""
    rng = np.random.default_rng(0)
    customer = rng.integers(60, size=600)
    product = rng.integers(10, size=600) + 10 * (customer % 3)
    lines = [(f"c{who}@example.com", f"S-{what}", f"Thing {what}", 1) for who, what in zip(customer, product)]
    lines += [("r@example.com", f"S-{what}", f"Thing {what}", count) for what, count in ((1, 1), (25, 2), (25, -2))]
    return pd.DataFrame(lines, columns=["Customer Email", "SKU", "Product Name", "Quantity"])


def test_a_shops_export_needs_no_flags_and_a_return_undoes_its_purchase(run, cli, saved, orders, workspace):
    result = run("retrain_recommender", saved(orders, "shop.csv"), method="item_knn")
    assert 'user "Customer Email", item "SKU"' in " ".join(result.notes)
    assert pd.read_csv(result.quarantine)["reason"].tolist() == [
        "the user returned this item",
        "Quantity “-2” is a return",
    ]
    model = load_model("shop", workspace)
    assert model.score(orders.tail(1))["known_item"].tolist() == [True]
    assert set(model.recommend("r@example.com", 5, exclude=model.typed_items(["S-1,S-2"]))["item"]) < {
        f"S-{n}" for n in (0, *range(3, 10))
    }
    stock = saved(pd.DataFrame({"Stock": [0, 4, 2], "SKU": ["S-3", "S-4", "S-5"]}), "stock.csv")
    offered = cli("recommend", "shop", "--user", "r@example.com", "--in-stock", stock, "--json").json["results"]
    assert {each["item"] for each in offered} == {"S-4", "S-5"}
    renamed = run("retrain_recommender", saved(orders, "shop.csv"), method="item_knn", item="Product Name")
    assert renamed.status == "rejected" and 'those of "SKU"' in renamed.message


def test_a_showing_fades_an_item_only_while_it_is_recent(cli, saved, live):
    def first(*options):
        return cli("recommend", "films", "--user", 7, *options, "--json").json["results"][0]["item"]

    shown = pd.DataFrame({"user": 7, "item": [top := first()] * 3})
    assert first("--shown", saved(shown.assign(time="2020-01-01"))) == top
    assert first("--shown", saved(shown.assign(time=f"{pd.Timestamp.now():%Y-%m-%d}"))) != top
