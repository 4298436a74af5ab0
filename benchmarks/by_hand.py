"""The peers of whole runs: a bare Prefect flow, and the chain written by hand in Prefect, GX and scikit-learn.

python benchmarks/by_hand.py [TABLE.csv]
"""

import sys

import great_expectations as gx
import pandas as pd
from prefect import flow, task
from prefect.cache_policies import NO_CACHE
from sklearn.ensemble import HistGradientBoostingClassifier, IsolationForest
from sklearn.feature_selection import SelectKBest, f_classif
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split

step = task(cache_policy=NO_CACHE)


def read(path):
    table = pd.read_csv(path)
    return table.assign(**{name: pd.factorize(table[name])[0] for name in table.select_dtypes("str")})


@step
def validate(table):
    source = gx.get_context(mode="ephemeral").data_sources.add_pandas("source")
    batch = (
        source.add_dataframe_asset("table").add_batch_definition_whole_dataframe("all").get_batch({"dataframe": table})
    )
    rules = gx.expectations
    checks = [
        check
        for name in table
        for check in (
            rules.ExpectColumnValuesToNotBeNull(column=name),
            rules.ExpectColumnValuesToBeBetween(column=name, min_value=-1e6, max_value=1e6),
            rules.ExpectColumnMeanToBeBetween(column=name, min_value=-1e3, max_value=1e3),
        )
    ]
    assert batch.validate(gx.ExpectationSuite("suite", checks)).success


@step
def clean(X, y):
    kept = IsolationForest(contamination=0.001, n_jobs=-1, random_state=0).fit_predict(X) == 1
    return X[kept], y[kept]


@flow
def chain(path):
    table = step(read)(path)
    validate(table)
    X, X_test, y, y_test = train_test_split(table.drop(columns="y"), table["y"], test_size=0.2, random_state=0)
    X, y = clean(X, y)
    columns = step(lambda: SelectKBest(f_classif, k=8).fit(X, y).get_feature_names_out())()
    model = step(lambda: HistGradientBoostingClassifier(random_state=0).fit(X[columns], y))()
    print(log_loss(y_test, model.predict_proba(X_test[columns])))


@flow
def bare():
    step(lambda: None)()


chain(sys.argv[1]) if sys.argv[1:] else bare()
