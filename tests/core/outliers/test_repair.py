"""What clip and impute put in place of an outlier's cells."""

import numpy as np
import pandas as pd
import pytest
from sluicegate.core.outliers.detection import detect_outliers
from sluicegate.core.outliers.repair import repairs


def changes(frame, action, **options):
    log = repairs(frame, detect_outliers(frame, **options).outliers, action)
    return dict(zip(zip(log["row"], log["column"]), log["new"]))


def test_clip_moves_to_the_range_of_the_other_rows_and_impute_to_the_median(readings):
    readings.loc[[3, 9], "flow"] = 700, -40
    others, median = readings["flow"].drop([3, 9]), pytest.approx(readings["flow"].median(), abs=0.006)
    assert changes(readings, "clip") == {(3, "flow"): others.max(), (9, "flow"): others.min()}
    assert changes(readings, "impute") == {(3, "flow"): median, (9, "flow"): median}


def test_every_extreme_cell_of_a_row_is_repaired_and_whole_numbers_stay_whole(rng):
    frame = pd.DataFrame(rng.poisson(30, (400, 6)), columns=list("abcdef"))
    frame.loc[5, list("abcde")] = 900
    apply_changes = changes(frame, "impute")
    assert set(apply_changes) == {(5, name) for name in "abcde"}
    assert set(apply_changes.values()) <= {29, 30, 31}


@pytest.mark.parametrize("action", ["clip", "impute"])
def test_a_value_that_is_an_outlier_in_its_group_is_not_given_another_groups_value(action, rng):
    frame = pd.DataFrame({"size": np.repeat(["small", "large"], 200), "kg": rng.normal(np.repeat([10, 500], 200), 1)})
    frame.loc[[0, 1], "kg"] = 500, 1e6
    assert changes(frame, action, group_by="size") == pytest.approx({(0, "kg"): 10, (1, "kg"): 10}, abs=0.5)


def test_a_broken_relation_is_restored(readings, rng):
    readings["flow"] = 2 * readings["pressure"] + rng.normal(0, 0.2, len(readings))
    readings.loc[3] = [53, 94, 50]
    ((cell, new),) = changes(readings, "impute").items()
    readings.loc[cell] = new
    assert readings.loc[3, "flow"] == pytest.approx(2 * readings.loc[3, "pressure"], abs=0.6)


def test_spikes_and_stuck_runs_take_the_values_around_them(series):
    series["other"] = series["level"] + 5
    true = series.copy()
    series.loc[80, ["level", "other"]] = 15, 20
    series.loc[300:330, "level"] = series.loc[300, "level"]
    apply_changes = changes(series, "impute", time="step")
    assert set(apply_changes) == {(80, "level"), (80, "other"), *((row, "level") for row in range(301, 331))}
    assert apply_changes == pytest.approx({cell: true.loc[cell] for cell in apply_changes}, abs=1)
