"""The estimators as people use them: on their own frames, and among scikit-learn's tools."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sluicegate.core.anomaly import AnomalyModel
from sluicegate.core.config.pipelines import CleanConfig
from sluicegate.core.errors import InputError
from sluicegate.core.outliers import OutlierDetector
from sluicegate.core.predict import Predictor
from sluicegate.core.recommend import Recommender
from sluicegate.core.recommend.columns import find_roles
from sluicegate.core.selection import FeatureSelector
from sluicegate.core.validation import check_contract, learn_contract
from sluicegate.data import generate


@pytest.fixture
def table():
    """Its index is shuffled, and the row labelled 7 is an outlier."""
    frame = pd.DataFrame(np.random.default_rng(0).normal(50, 5, (300, 3)).round(2), columns=list("abc"))
    frame.loc[7, "a"] = 9000
    return frame.sample(frac=1, random_state=0)


def test_results_join_with_the_callers_frame(table):
    usual = table.drop(index=7)
    assert OutlierDetector().fit(table).explain().index.tolist() == [7]
    assert AnomalyModel().fit(usual).explain(table)["anomaly_score"].idxmax() == 7
    assert Predictor("linear").fit(usual[["a"]], usual["a"]).model_.score(table)["prediction"].idxmax() == 7
    outcome = check_contract(table, learn_contract(usual + 0.01))
    assert outcome and list(outcome.quarantined) == [7] and outcome.frame.loc[7, "a"] == 9000
    assert not check_contract(table[["a"]], learn_contract(usual)) and len(repr(outcome)) < 500


def test_numbers_that_pandas_read_as_text_are_still_numbers(table):
    table = table.assign(a=table["a"].astype("str").mask(table.index == 3, " "))
    assert OutlierDetector().fit(table).explain().index.tolist() == [7]


def test_a_search_over_anomaly_models_prefers_the_one_that_finds_the_anomalies():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(600, 1)) + 0.1 * rng.normal(size=(600, 2)), np.arange(600) % 20 == 0
    X[y, 1] *= -1
    search = GridSearchCV(AnomalyModel(), {"method": ["gaussian", "multivariate_gaussian"]}, cv=3).fit(X, y)
    assert search.best_params_ == {"method": "multivariate_gaussian"} and search.best_score_ > 0.9


def test_logistic_is_known_to_be_a_classifier_and_a_selection_of_nothing_predicts_the_mean(table):
    assert cross_val_score(Predictor("logistic"), *load_iris(return_X_y=True), cv=3).min() > 0.9
    noise = pd.Series(np.random.default_rng(1).normal(size=300), table.index)
    model = make_pipeline(FeatureSelector("forward"), Predictor()).fit(table, noise)
    assert model.predict(table) == pytest.approx(noise.mean(), abs=0.05)
    assert model.score(table, noise.mask(noise > 2)) == pytest.approx(0, abs=0.05)


def test_a_recommender_takes_its_ratings_as_y_and_its_columns_by_name():
    ratings = generate.ratings().iloc[:, :3].set_axis(["who", "what", "rating"], axis=1)
    named = Recommender("bias", user="who", item="what")
    expected = named.fit(ratings).predict(ratings)
    np.testing.assert_array_equal(named.fit(ratings[["who", "what"]], ratings["rating"]).predict(ratings), expected)
    pairs = ratings[["who", "what"]].to_numpy()
    np.testing.assert_array_equal(Recommender("bias").fit(pairs, ratings["rating"]).predict(pairs), expected)
    with pytest.raises(InputError, match="matrix=True"):
        Recommender().fit(ratings.to_numpy())


def test_options_take_paths(tmp_path):
    assert CleanConfig(source=tmp_path / "a.csv").source == str(tmp_path / "a.csv")


@pytest.mark.parametrize(
    ("columns", "user", "item"),
    [
        ("account_id product_code user item", "user", "item"),
        ("track_number household_id song customer", "customer", "song"),
        ("product_name product sku email", "email", "sku"),
        ("stock stock_id user", "user", "stock_id"),
        ("Stock StockCode Description CustomerID", "CustomerID", "StockCode"),
        ("product product_id customer_email customer_id", "customer_id", "product_id"),
    ],
)
def test_the_likeliest_columns_are_taken_for_the_user_and_the_item(columns, user, item):
    roles = find_roles(pd.DataFrame(columns=columns.split()))
    assert (roles.user, roles.item) == (user, item)
