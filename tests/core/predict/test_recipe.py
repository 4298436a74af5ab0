"""Which rows test a predictor, and what counts as evidence."""

import numpy as np
import pandas as pd
import pytest
from sluicegate.core.config.pipelines import PredictorConfig
from sluicegate.core.errors import InputError
from sluicegate.core.pipelines.evaluation import evaluate_candidate
from sluicegate.core.pipelines.recipes.base import RunContext
from sluicegate.core.pipelines.recipes.predictor import PredictorRecipe
from sluicegate.core.pipelines.stored_version import Claims, StoredVersion
from sluicegate.core.splitting import TEST

MONTHS = pd.date_range("2023-01-01", periods=24, freq="MS")


def recipe_for(table, **options):
    options = {"target": "y", "method": "linear", "selection": "none", "outliers": "none"} | options
    return PredictorRecipe.for_batch(PredictorConfig(source="table.csv", **options), table, RunContext())


def judged(table, live=None, **options):
    recipe = recipe_for(table, **options)
    fitted = recipe.fit(parts := recipe.split(table), recipe.select(parts))
    return evaluate_candidate(recipe, parts, fitted, live, None, "promote"), fitted, parts


def held_out(periods):
    table = pd.DataFrame({"when": np.repeat(periods, 10), "y": np.arange(10 * len(periods)) / 7})
    return list(table["when"][recipe_for(table, time="when").split(table).part == TEST].unique())


@pytest.mark.parametrize("form", ["%b %Y", "%B %Y", "%m/%Y", "%b-%y", "%m/%y", "%YM%m", "%m/%d/%Y 13:00"])
def test_the_newest_periods_are_held_out_however_they_are_spelt(form):
    periods = list((MONTHS + pd.Timedelta(days=14)).strftime(form))
    assert held_out(periods) == periods[-4:]


def test_quarters_weeks_and_years_are_periods_and_seasons_are_not():
    assert held_out([f"Q{quarter} {year}" for year in (2023, 2024) for quarter in (1, 2, 3, 4)]) == ["Q4 2024"]
    assert held_out([f"Week {week}" for week in range(1, 11)]) == ["Week 9", "Week 10"]
    assert held_out([f"{quarter}Q{year}" for year in (23, 24) for quarter in (1, 2, 3, 4)]) == ["4Q24"]
    assert held_out(list(pd.date_range("2024-01-01", periods=40).strftime("%b %d")))[0] == "Feb 02"
    assert held_out([2022, 2023, 2024, 2025]) == [2025]
    for unclear in (["spring", "summer", "autumn"], ["01/02", "02/01", "03/02"]):
        with pytest.raises(InputError, match='"when" has no clear order in time'):
            held_out(unclear)


def hospitals(seed, effect):
    rng, place = np.random.default_rng(seed), np.repeat(np.arange(8), 300)
    age = rng.normal(60, 10, len(place))
    y = rng.normal(10, 3, 8)[place] + effect * age + rng.normal(size=len(place))
    return pd.DataFrame(
        {"place": [f"H{seed}{n}" for n in place], "beds": rng.integers(100, 900, 8)[place], "age": age, "y": y}
    )


def test_a_few_groups_are_a_few_pieces_of_evidence():
    promoted = [
        sum(judged(hospitals(seed, effect), group="place")[0].verdict.promoted for seed in range(12))
        for effect in (0, 2)
    ]
    assert promoted[0] <= 1 and promoted[1] == 12


def test_a_live_model_is_not_tested_on_its_own_rows_when_an_unused_column_goes():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(3000, 3)), columns=["a", "b", "y"]).eval("y = y + a")
    _, live, before = judged(table.assign(clerk=rng.choice(["Al", "Bo"], 3000)), ignore=["clerk"])
    evaluation, _, after = judged(
        table, StoredVersion(live.tested, live.final, live.learned, Claims(1), learned_rows=live.learned_rows)
    )
    assert evaluation.versions[0].count == ((before.part == TEST) & (after.part == TEST)).sum() > 0


@pytest.mark.parametrize("options", [{"precision": 0.9, "recall": 0.9}, {"positive": "a"}], ids=str)
def test_an_option_for_the_threshold_is_never_ignored(options):
    table = pd.DataFrame({"x": np.arange(90) % 7 / 2, "y": list("abc") * 30})
    with pytest.raises(InputError, match="threshold"):
        judged(table, **options)
