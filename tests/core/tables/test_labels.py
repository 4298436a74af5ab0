import numpy as np
import pandas as pd
import pytest
from sluicegate.core.anomaly import AnomalyModel
from sluicegate.core.errors import InputError
from sluicegate.core.tables.labels import to_flags
from sluicegate.core.validation import accept_batch, learn_contract


@pytest.mark.parametrize(
    ("labels", "flags"),
    [
        (["no", "not checked", "yes"], [0, np.nan, 1]),
        (["PASS", "passed", "failed"], [0, 0, 1]),
        (["normal", "leak", "wear"], [0, 1, 1]),
        ([0, 1, 2], [0, 1, 1]),
        ([1, 1, -1], [0, 0, 1]),
    ],
)
def test_labels(labels, flags):
    np.testing.assert_array_equal(to_flags(pd.Series(labels)), flags)


@pytest.mark.parametrize("labels", [["no", "yes", "maybe"], ["red", "green"]])
def test_a_label_that_could_mean_either_is_refused(labels):
    with pytest.raises(InputError, match=labels[-1]):
        to_flags(pd.Series(labels))


def test_the_contract_keeps_the_meaning_of_minus_one():
    first = pd.DataFrame({"x": np.arange(200) % 7, "label": np.where(np.arange(200) % 10, 1, -1)})
    outage = first.assign(label=-first["label"])
    sign = accept_batch(learn_contract(first), outage).terms.columns["label"].anomaly_label
    assert to_flags(outage["label"], sign).sum() == 180
    assert to_flags(pd.Series([1, 1]), sign).tolist() == [0, 0]


def test_an_estimator_scores_labels_in_the_meaning_that_it_learned():
    X = np.random.default_rng(0).normal(size=(300, 2)) + 9 * (np.arange(300) < 30)[:, None]
    y = np.where(np.arange(300) < 30, -1, 1)
    assert AnomalyModel("gaussian").fit(X, y).score(X[:35], y[:35]) == 1
