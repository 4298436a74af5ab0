"""Which rows an anomaly model learns from, and which test it."""

import numpy as np
import pandas as pd
import pytest
from sluicegate.core.config.pipelines import AnomalyConfig
from sluicegate.core.errors import InputError
from sluicegate.core.pipelines.recipes.anomaly import AnomalyRecipe
from sluicegate.core.pipelines.recipes.base import RunContext
from sluicegate.core.splitting import TEST, TRAIN, VALIDATION


def recipe_for(frame, **options):
    return AnomalyRecipe.for_batch(AnomalyConfig(source="machines.csv", **options), frame, RunContext())


def split(frame, **options):
    return recipe_for(frame, label="fault", **options).split(frame)


@pytest.fixture
def table(machines):
    frame, y = machines(3000, 200)
    return frame.assign(fault=y)


def test_normal_rows_go_60_20_20_and_anomalies_are_halved(table):
    part, faulty = split(table).part, table["fault"] == 1
    shares = [[np.mean(part[rows] == each) for each in (TRAIN, VALIDATION, TEST)] for rows in (~faulty, faulty)]
    assert shares == [pytest.approx([0.6, 0.2, 0.2], abs=0.03), pytest.approx([0, 0.5, 0.5], abs=0.1)]
    assert shares[1][0] == 0


def test_a_row_keeps_its_part_in_a_shuffled_longer_table_and_so_do_its_copies(table):
    later = pd.concat([table, table.head(500)]).sample(frac=1, random_state=0)
    earlier = later.index < 2000
    np.testing.assert_array_equal(
        split(later.reset_index(drop=True)).part[earlier], split(table.head(2000)).part[later.index[earlier]]
    )


def test_with_a_time_the_test_is_the_newest_rows_and_reaches_back_for_an_anomaly(table):
    def first_tested(faulty):
        steps = np.arange(3000)
        part = split(table.assign(step=steps, fault=np.isin(steps, faulty) * 1), time="step", method="knn").part
        assert (np.diff((part == TEST) * 1) >= 0).all() and not (part[faulty] == TRAIN).any()
        return np.argmax(part == TEST)

    assert first_tested([100, 2900]) == first_tested([100]) == 2400
    assert 1200 < first_tested([100, 1500]) < 1500


def test_only_unlabelled_training_rows_are_cleaned(machines):
    frame = machines(2000)[0].assign(fault=np.where(np.arange(2000) % 2, np.nan, 0))
    frame.loc[:39, "heat"] = np.linspace(500, 900, 40)
    recipe = recipe_for(frame, label="fault")
    parts = recipe.clean(recipe.split(frame))
    assert sorted(parts.removed) == [row for row in range(1, 40, 2) if parts.part[row] == TRAIN] != []
    assert not recipe_for(frame, label="fault", outliers="none").clean(recipe.split(frame)).removed


def test_nothing_is_learned_from_the_test_rows(table):
    table = table.iloc[150:1000].reset_index(drop=True).assign(machine_id=lambda frame: frame.index)

    def scores(frame):
        recipe = recipe_for(frame, label="fault")
        parts = recipe.clean(recipe.split(frame))
        model = recipe.fit(parts, recipe.select(parts)).tested
        return [model.threshold, *model.anomaly_score(table)]

    assert scores(table.assign(heat=table["heat"].mask(split(table).part == TEST, 1e4))) == scores(table)


def test_ids_and_constants_are_dropped_but_not_a_column_that_only_anomalies_move(table):
    table = table.assign(reading_id=table.index, plant=7, alarm=table["fault"] * 3)
    recipe = recipe_for(table, label="fault", ignore=["site"])
    selection = recipe.select(recipe.split(table))
    assert set(selection.columns) == {"heat", "speed", "noise", "alarm"}
    assert "is an id" in selection.reasons["reading_id"] and "is constant" in selection.reasons["plant"]
    assert "more Gaussian" in selection.reasons["noise"]


def test_too_few_normal_rows_are_refused(table):
    with pytest.raises(InputError, match="10 normal rows; a model needs at least 20"):
        split(table.head(210))
