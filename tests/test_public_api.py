"""What the manual shows from Python has help with an example that runs, and refuses bad parameters by name."""

import doctest
import inspect
import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import check_estimator
from sluicegate import flows, storage
from sluicegate.core import validation
from sluicegate.core.anomaly import AnomalyModel
from sluicegate.core.config import pipelines
from sluicegate.core.errors import InputError
from sluicegate.core.outliers import OutlierDetector
from sluicegate.core.predict import Predictor
from sluicegate.core.recommend import Recommender
from sluicegate.core.selection import FeatureSelector

ESTIMATORS = {
    AnomalyModel: pipelines.AnomalyConfig,
    OutlierDetector: pipelines.CleanConfig,
    Predictor: pipelines.PredictorConfig,
    Recommender: pipelines.RecommenderConfig,
    FeatureSelector: pipelines.SelectConfig,
}
FUNCTIONS = [
    *(getattr(storage, name) for name in storage.__all__),
    *filter(inspect.isfunction, (getattr(validation, name) for name in validation.__all__)),
    *(getattr(flows, name).fn for name in pipelines.CONFIGS),
]
TABLE = pd.DataFrame({"user": np.arange(60) % 6, "item": np.arange(60) % 10})


def name_of(each):
    return each.__name__


@pytest.mark.parametrize("public", [*ESTIMATORS, *FUNCTIONS], ids=name_of)
def test_the_help_names_every_parameter_and_its_example_runs(public, tmp_path, monkeypatch, examples, on_server):
    text = inspect.getdoc(public)
    described = {name for line in text.splitlines() if " : " in line for name in line.split(" : ")[0].split(", ")}
    assert set(inspect.signature(public).parameters) <= described
    assert ("Attributes" if public in ESTIMATORS else "Returns") in text
    shutil.copytree(examples, tmp_path / "data/examples")
    monkeypatch.chdir(tmp_path)
    failed, tried = doctest.DocTestRunner().run(doctest.DocTestParser().get_doctest(text, {}, "help", None, 0))
    assert (failed, tried > 1) == (0, True)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=name_of)
def test_an_estimators_defaults_are_its_flows(estimator):
    options = ESTIMATORS[estimator].model_fields
    ours = {name.replace("random_state", "seed"): value for name, value in estimator().get_params().items()}
    shared = ours.keys() & options.keys()
    assert len(shared) > 4
    assert {name: ours[name] or None for name in shared} == {name: options[name].default or None for name in shared}


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=name_of)
def test_every_parameter_refuses_a_bad_value_by_name(estimator):
    for name in estimator().get_params():
        with pytest.raises(InputError, match=f"'{name}' parameter"):
            estimator(**{name: ["bad"]}).fit(TABLE, np.arange(60) % 2)


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (Predictor(task="regresion"), "'task' parameter of Predictor must be 'auto', 'regression' or 'classification'"),
        (Recommender(feedback="implict"), "'feedback'"),
        (Recommender(half_life_days=-1), "greater than 0"),
        (FeatureSelector(criterion="bicc"), "'ebic'.*or a valid number"),
        (AnomalyModel(false_alarm_rate=5), "less than or equal to 1"),
    ],
    ids=range(5),
)
def test_a_misspelt_or_impossible_value_says_what_is_allowed(estimator, message):
    with pytest.raises(InputError, match=message):
        estimator.fit(TABLE, np.arange(60) % 2)


def test_numpys_numbers_are_parameters_too():
    assert OutlierDetector("knn", n_neighbors=np.int64(3), threshold=np.float32(9)).fit(TABLE).threshold_ == 9


@pytest.mark.parametrize("task", ["auto", "regression", "classification"])
def test_a_predictor_passes_scikit_learns_checks(task):
    results = check_estimator(Predictor("linear", task=task), on_fail=None, on_skip=None)
    assert {each["check_name"]: each["exception"] for each in results if each["status"] == "failed"} == {}
    assert len(results) > 35
