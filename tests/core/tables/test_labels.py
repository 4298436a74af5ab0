import numpy as np
import pandas as pd
import pytest
from sluicegate.core.errors import InputError
from sluicegate.core.tables.labels import to_flags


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
