import numpy as np
import pandas as pd
import pytest
from sluicegate.core.numeric.order_statistics import column_quantiles, in_order
from sluicegate.core.outliers.feature_space import learn_space
from sluicegate.core.outliers.fences import learn_fences
from sluicegate.core.tables.encoding import learn_encoder


def mixed(rows):
    rng = np.random.default_rng(rows)
    table = np.column_stack(
        [
            *(rng.normal(size=rows), rng.lognormal(size=rows), -rng.lognormal(size=rows), rng.standard_cauchy(rows)),
            *(rng.poisson(2, rows), rng.lognormal(size=rows) * (rng.random(rows) < 0.2), np.ones(rows)),
        ]
    )
    return np.hstack([table, np.where((rng.random(table.shape) < 0.3) & (np.arange(rows) > 0)[:, None], np.nan, table)])


@pytest.mark.parametrize("rows", [1, 2, 7, 300, 20_000])
def test_quantiles_are_numpys(rows):
    levels = [0, 0.005, 0.25, 0.5, 0.9, 1]
    np.testing.assert_allclose(column_quantiles(mixed(rows), levels), np.nanquantile(mixed(rows), levels, axis=0))


def test_a_mirrored_column_starts_at_its_largest_value_and_not_at_a_missing_value():
    mirrored = in_order(np.array([[1, 2, 5, np.nan], [0, 3, 4, 9]])).mirrored()
    assert mirrored.at(np.arange(4)).tolist() == [[-5, -2, -1, -1], [-9, -4, -3, 0]]


@pytest.mark.parametrize("rows", [3, 30, 400])
def test_a_columns_fence_and_encoding_do_not_depend_on_the_columns_beside_it(rows):
    table = mixed(rows)
    together = learn_fences(table, np.ones(14, bool)).deviations(table)
    alone = [learn_fences(column, np.ones(1, bool)).deviations(column) for column in np.hsplit(table, 14)]
    np.testing.assert_allclose(together, np.hstack(alone))
    frame = pd.DataFrame(table).add_prefix("x").assign(x0=[np.inf, *table[1:, 0]], order_id=np.arange(rows))
    each = [learn_encoder(frame[[name]])[0].transform(frame) for name in frame]
    np.testing.assert_array_equal(learn_encoder(frame)[0].transform(frame), np.hstack(each))


def test_a_wild_value_in_a_short_table_does_not_spoil_imputation():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(60, 1)) + 0.1 * rng.normal(size=(60, 3)), columns=list("abc"))
    frame["wild"], truth = [1e11, *rng.normal(size=59)], frame.loc[50:, "a"].copy()
    frame.loc[50:, "a"] = np.nan
    space, points, _, _ = learn_space(frame)
    assert np.abs([space.value(0, point) for point in points[50:, 0]] - truth).mean() < 0.4
