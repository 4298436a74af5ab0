"""Event logs: their types, sessions and repeats, and rankers that follow order and trend."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from simulator.businesses import Shop, ndcg_by_user
from sluicegate.core.errors import InputError
from sluicegate.core.recommend import Recommender
from sluicegate.core.recommend.columns import find_roles
from sluicegate.core.recommend.evaluation import Feedback
from sluicegate.core.recommend.interactions import to_interactions
from sluicegate.core.recommend.list_network import ListNetwork
from sluicegate.core.recommend.sequences import to_sequences
from sluicegate.core.recommend.sequential import fit_transitions
from sluicegate.core.stored.form import flatten, restore

SHOP = Shop(0, 1)
WEIGHTS = {"view": 1, "cart": 3, "purchase": 5}


@pytest.fixture(scope="module")
def log():
    return SHOP.export(5)


@pytest.fixture(scope="module")
def model(log):
    return Recommender().fit(log)


def types_of(table, **options):
    types = Recommender("popular", **options).fit(table).model_.event_types
    return types.names[types.target], dict(zip(types.names, types.weights.round(2).tolist()))


def test_a_learned_weight_is_the_root_of_the_share_of_pairs_that_are_bought(log):
    pairs = log.groupby(["user_id", "sku"])["event"].agg(set)
    shares = {name: np.mean(["purchase" in own for own in pairs if name in own]) for name in WEIGHTS}
    assert types_of(log) == ("purchase", {name: round(share**0.5, 2) for name, share in shares.items()})


def test_weights_may_be_an_option_a_column_or_the_only_sign_of_the_types(log):
    weighed, expected = log.assign(rating=log["event"].map(WEIGHTS)), {"view": 0.2, "cart": 0.6, "purchase": 1}
    assert types_of(log, event_weights=WEIGHTS) == types_of(weighed) == ("purchase", expected)
    assert types_of(weighed.drop(columns="event")) == ("5", {"1": 0.2, "3": 0.6, "5": 1})
    assert find_roles(weighed.drop(columns="event").rename(columns={"rating": "plays"})).event is None


def test_the_target_is_no_refusal_and_spellings_are_one_type(log):
    names = log["event"].map({"view": "a", "cart": "b", "purchase": "c"})
    names[::500], names[1::9] = "refund", names[1::9].str.upper()
    target, weights = types_of(log.assign(event=names))
    assert (target, len(weights), weights["refund"]) == ("C", 4, 0)
    assert types_of(log, target_event="Cart")[0] == "cart"
    with pytest.raises(InputError, match='no event "buy"'):
        types_of(log, target_event="buy")


def test_ratings_are_not_taken_for_events(ratings):
    assert find_roles(pd.concat([ratings, ratings]).assign(type="comedy")).event is None
    assert find_roles(ratings.assign(action=np.resize(["view", "like"], len(ratings)))).rating == "rating"


def test_an_analytics_export_needs_no_flags(log):
    export = log.set_axis(["user_pseudo_id", "ga_session_id", "item_id", "event_name", "event_timestamp"], axis=1)
    export.insert(0, "event_date", log["time"].dt.normalize())
    export = export.assign(event_timestamp=log["time"].dt.as_unit("us").astype("int64"))
    export = export.assign(user_id=log["user_id"].where(log["user_id"] % 9 == 0))
    model, plain = (Recommender("trending").fit(table).model_ for table in (export, log))
    assert {*model.columns.values()} == {*export.columns} - {"user_id", "event_date"}
    assert model.present == plain.present


def test_a_log_with_no_users_goes_by_its_sessions(log):
    assert find_roles(log.drop(columns="user_id")).user == "session_id"


def test_what_was_bought_is_offered_again_only_if_it_runs_out(log, model):
    bought = log.query("event == 'purchase'")[["user_id", "sku"]].set_axis(["user", "item"], axis=1)
    again = model.recommend().merge(bought)["item"]
    assert len(again) > 100 and (again % 6 < 2).all()


def test_repeated_views_are_not_repeated_purchases(log):
    once = log[~(log.duplicated(["user_id", "sku", "event"]) & (log["event"] == "purchase"))]
    assert not Recommender("popular").fit(once).model_.data.repeats


def test_it_beats_last_weeks_top_ten_and_offers_new_items(model):
    wanted, top = SHOP.purchases(6), SHOP.purchases(5).drop_duplicates()["item"].value_counts().index[:10]
    lists = model.recommend(wanted["user"].unique())
    plain = wanted[["user"]].drop_duplicates().merge(pd.DataFrame({"item": top, "rank": range(1, 11)}), "cross")
    assert ndcg_by_user(lists, wanted).mean() > 1.3 * ndcg_by_user(plain, wanted).mean()
    assert (lists["item"] >= SHOP.OLD + 5 * SHOP.NEW).mean() > 0.1  # the last week's are 4% of the items


def test_a_list_follows_a_posted_session_and_says_why(log, model):
    viewed = log["sku"].value_counts().index[:20]
    history = pd.DataFrame({"user": [f"new {sku}" for sku in viewed], "item": viewed, "event": "view"})
    lists = model.recommend(history["user"], 3, history=history, reasons=True)
    expected = {f"after item {sku}, people choose item {SHOP.goes_with(sku)}" for sku in viewed}
    assert len(expected & set(lists["reason"])) >= 17
    with pytest.raises(InputError, match=r"Unknown event .*veiw"):
        model.recommend(history["user"], history=history.assign(event="veiw"))


def test_a_posted_purchase_bars_its_item_and_a_posted_view_does_not(log, model):
    durable = log.query("sku % 6 >= 2")["sku"].mode()[0]

    def offered(event):
        history = pd.DataFrame({"user": ["new"], "sku": durable, "event": event})
        return durable in set(model.recommend(["new"], 1000, history=history)["item"])

    assert (offered("view"), offered("purchase")) == (True, False)


def test_posting_events_that_it_has_learned_repeats_none(log, model):
    user = log["user_id"].mode()[0]
    own, users = log[log["user_id"] == user], pd.Series([user])
    assert (
        model.model_.user_batch(users, own).events.item.tolist() == model.model_.user_batch(users).events.item.tolist()
    )


@pytest.mark.parametrize("method", ["auto", "sequential", "trending"])
def test_a_stored_model_gives_the_same_lists_alone_or_among_others(method, log, model):
    fitted = (model if method == "auto" else Recommender(method).fit(log)).model_
    stored = restore(json.loads(json.dumps(flatten(fitted, arrays := []))), arrays)
    alone, among = stored.recommend([700], reasons=True), fitted.recommend([700, "new", 5], reasons=True)
    pd.testing.assert_frame_equal(alone.drop(columns="user"), among.drop(columns="user").head(10), rtol=1e-3)
    assert len(stored.similar([3])) == 10 and np.isfinite(stored.score(log.head())["prediction"]).all()


def test_a_method_that_follows_time_says_when_there_is_none(ratings):
    with pytest.raises(InputError, match="needs the time"):
        Recommender("sequential").fit(ratings)


def test_the_history_of_a_next_choice_has_no_view_of_the_item(log, model):
    events, is_test = find_roles(log).by_role(log), (log["time"] > log["time"].quantile(0.8)).to_numpy()
    test = Feedback(events, None, model.model_.event_types).holdout(is_test, ~is_test, 0).next_choices
    chosen = test.relevant.assign(user=test.users[test.relevant["row"]].to_numpy())
    assert len(test.history) > len(chosen) > 100 and test.history.merge(chosen, on=["user", "item"]).empty


@given(st.integers(0, 2**32 - 1))
def test_transitions_are_the_plain_sums(seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"user": rng.integers(3, size=90), "item": rng.permutation(90) % 8, "time": np.arange(90)})
    data, expected = to_interactions(table[["user", "item"]].drop_duplicates(), None), np.zeros((8, 8))
    for _, own in table.groupby("user")["item"]:
        for first, source in enumerate(own):
            for steps, target in enumerate(own.iloc[first + 1 : first + 21]):
                expected[source, target] += np.exp(-steps / 3) * (source != target)
    counts = np.bincount(table["item"]) + 1.0
    expected = (expected + 0.3 * expected.T) / np.outer(counts**0.5, counts**0.2)
    found = fit_transitions(to_sequences(table, data, data.users.find(table["user"]), 3), 8).matrix.toarray()
    np.testing.assert_allclose(found, expected, rtol=1e-4)


def test_the_networks_gradients_are_those_of_its_loss():
    rng = np.random.default_rng(0)
    network = ListNetwork(np.zeros(3), np.ones(3), *(rng.normal(size=shape) for shape in ((3, 4), 4, 4, 3)))
    features, is_listed, wanted = rng.normal(size=(5, 6, 3)), np.ones((5, 6), bool), np.eye(5, 6)

    def loss():
        return -np.log(network.probabilities(features, is_listed)[wanted > 0]).mean()

    for part, gradient in zip(network.parameters, network.gradients(features, is_listed, wanted)):
        for place in np.ndindex(part.shape):
            before = loss()
            part[place] += 1e-7
            assert (loss() - before) / 1e-7 == pytest.approx(gradient[place], abs=1e-4)
