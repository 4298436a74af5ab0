"""A model of series: what a score depends on, and what it finds."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from simulator.businesses import Fleet
from sluicegate.core.anomaly import AnomalyModel
from sluicegate.core.anomaly.series.columns import find_entity, is_series
from sluicegate.core.anomaly.series.trailing import trailing_quantile, window_summaries
from sluicegate.core.errors import InputError
from sluicegate.core.pipelines.episode_log import EpisodeLog
from sluicegate.core.stored.form import flatten, restore

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
FLEET = Fleet(0, 100)


def week(number, *incidents):
    return FLEET.rows(number, 0, FLEET.rng(number), list(incidents)).drop(columns="incident")


@pytest.fixture(scope="module")
def model():
    return AnomalyModel(time="time", group_by="host").fit(
        pd.concat([week(0), week(1, ("outage", range(4), 200)), week(2)])
    )


@given(st.integers(0, 1000))
def test_the_kernels_agree_with_pandas(seed):
    values, starts = np.random.default_rng(seed).integers(9, size=(60, 2)) * 1.0, np.arange(60) % 30 == 0
    found = trailing_quantile(values, starts, np.ones(60, bool), 7, 0.5, np.zeros(60, int))
    for rows in (slice(0, 30), slice(30, 60)):
        expected = pd.DataFrame(values[rows]).rolling(7, min_periods=1).quantile(0.5, "higher").shift().fillna(0)
        np.testing.assert_array_equal(found[rows], expected)
    rolling = pd.DataFrame(values).rolling(4)
    expected = np.stack([rolling.mean(), rolling.std(ddof=0), rolling.min(), rolling.max()], axis=1)
    np.testing.assert_allclose(window_summaries(values, np.arange(3, 60), 4), expected[3:], atol=1e-6)


def test_a_score_depends_on_earlier_rows_only_however_they_are_given(model):
    rows = pd.concat([week(3, ("slow", [2], 600)), week(4)], ignore_index=True)
    whole, cut = model.anomaly_score(rows), 4000
    np.testing.assert_allclose(model.anomaly_score(rows[:cut]), whole[:cut], atol=1e-9)
    np.testing.assert_allclose(model.anomaly_score(rows[cut:], history=rows[:cut]), whole[cut:], atol=1e-9)
    np.testing.assert_allclose(model.anomaly_score(rows[::-1])[::-1], whole, atol=1e-9)
    stored = restore(json.loads(json.dumps(flatten(model.model_, arrays := []))), arrays)
    remembered = stored.judge(rows[:cut]).remembered()
    assert len(remembered) < 2500
    np.testing.assert_allclose(stored.judge(rows[cut:], remembered).scores, whole[cut:], atol=1e-9)


def test_each_incident_is_one_episode_though_training_had_one(model):
    rows = week(3, ("outage", [0], 96), ("dip", [1], 240), ("storm", [3], 500))
    found = model.episodes(rows)
    assert found["entity"].tolist() == ["web-0", "web-1", "web-3"]
    starts = pd.Timestamp("2025-01-27") + pd.to_timedelta([96, 240, 500], "m") * 15
    assert (abs(found["start"] - starts) <= pd.Timedelta("30min")).all()
    assert (abs(found["end"] - starts - pd.to_timedelta([96, 12, 12], "m") * 15) <= pd.Timedelta("4h")).all()
    assert "requests" in found["drivers"][1] and "errors" in found["drivers"][2]
    assert model.episodes(week(3)).empty and np.mean(model.predict(week(3)) < 0) < 0.02


def test_a_row_alone_is_judged_by_its_host_and_hour_and_says_so(model):
    rows = week(5).set_index(["host", "time"], drop=False)
    night, noon = (rows.loc[[("web-0", pd.Timestamp(f"2025-02-11 {hour}:00"))]] for hour in ("03", "15"))
    cases = [noon, noon.assign(requests=night["requests"].item()), noon.assign(host="web-3")]
    found = pd.concat([model.explain(case) for case in cases])
    assert found["is_anomaly"].tolist() == [False, True, True] and found["judged_alone"].all()
    assert found["reason"].iloc[1].startswith("requests ") and "below the expected" in found["reason"].iloc[1]
    for stranger in (noon.assign(host="new"), noon.drop(columns="time"), noon.assign(time=pd.NaT)):
        found = model.explain(pd.concat([stranger, stranger.assign(latency=30_000)]))
        assert found["is_anomaly"].tolist() == [False, True] and found["judged_alone"].all()


def test_a_level_that_lasts_is_no_endless_incident_and_hides_no_later_one(model):
    rows = pd.concat([week(3), week(4, ("dip", [2], 340))], ignore_index=True)
    rows.loc[(rows["host"] == "web-2") & (rows["time"] >= "2025-01-28"), "latency"] += 200
    found = model.episodes(rows)
    assert (found["end"] - found["start"]).max() < pd.Timedelta(days=3.5) and len(found) <= 3
    assert found["start"].iloc[-1].floor("D") == pd.Timestamp("2025-02-06")


def test_missing_values_text_and_a_new_host_are_scored(model):
    rows = week(3).assign(latency=lambda rows: rows["latency"].mask(rows.index % 3 == 0))
    rows = pd.concat([rows, rows.query("host == 'web-1'").assign(host="web-9")])
    assert model.episodes(rows.assign(time=rows["time"].astype(str))).empty


def test_the_series_and_the_time_are_found_and_separate_events_are_none():
    rng, rows = np.random.default_rng(0), week(0)
    rows["region"], rows["status"] = np.where(rows["host"] < "web-2", "eu", "us"), rng.choice(["ok", "warm"], len(rows))
    jittered = rows.assign(time=rows["time"] + pd.to_timedelta(rng.integers(20, size=len(rows)), "s"))
    numbered = rows.assign(unit=pd.factorize(rows["host"])[0]).drop(columns="host")
    assert [find_entity(each, "time") for each in (rows, jittered, numbered, rows.query("host == 'web-0'"))] == [
        "host",
        "host",
        "unit",
        None,
    ]
    times = pd.Timestamp("2026-01-01") + pd.to_timedelta(rng.exponential(600, 3000).cumsum().round(), "s")
    payments = pd.DataFrame({"time": times, "store": rng.choice(list("abc"), 3000), "amount": rng.lognormal(size=3000)})
    assert not is_series(payments, "time", find_entity(payments, "time"))


@pytest.mark.parametrize(
    ("options", "rows", "words"),
    [
        ({"group_by": "host"}, 500, "needs a time"),
        ({"time": "host"}, 500, "dates or numbers"),
        ({"time": "tme"}, 500, 'Did you mean "time"'),
        ({"time": "time", "method": "knn"}, 500, "the method is auto"),
        ({"time": "time", "group_by": "host"}, 30, "too few"),
        ({"time": "time"}, 4, "too few"),
    ],
)
def test_what_is_no_series_is_refused_with_the_reason(options, rows, words):
    with pytest.raises(InputError, match=words):
        AnomalyModel(**options).fit(week(0)[:rows])


def test_in_daily_rows_each_closure_is_its_own_episode_and_rare_counts_and_counters_are_none():
    rng, days = np.random.default_rng(0), np.repeat(np.arange(260), 8)
    rows = pd.DataFrame(
        {"day": pd.Timestamp("2026-01-01") + pd.to_timedelta(days, "D"), "store": np.tile(range(8), 260)}
    )
    rows["sales"] = 100 * (2 + rows["store"]) * (1 + 0.3 * (days % 7 == 2)) * rng.lognormal(0, 0.07, len(rows))
    rows["refusals"], rows["served"] = rng.poisson(0.01, len(rows)), days * 50.0 + rng.uniform(0, 9, len(rows))
    rows.loc[(rows["store"] == 7) & np.isin(days, [205, 213, 240]), "sales"] = 0
    found = AnomalyModel(time="day", group_by="store").fit(rows[days < 200]).episodes(rows[days >= 200])
    assert (found["start"].dt.day_of_year - 1).tolist() == [205, 213, 240] and (found["entity"] == "7").all()
    assert (found["end"] - found["start"]).max() <= pd.Timedelta(days=3)


def test_a_time_of_day_is_no_series():
    times = pd.Series(pd.date_range("2026-01-01", periods=2400, freq="h"))
    assert find_entity(pd.DataFrame({"day": times.dt.floor("D"), "at": times.dt.strftime("%H:%M")}), "day") is None


def test_spikes_that_go_on_for_days_are_one_episode_and_no_new_normal(model):
    rows = week(3)
    rows.loc[(rows["host"] == "web-0") & (rows.index % 32 == 0) & (rows.index < 800), "latency"] *= 50
    log = EpisodeLog().entering(model.model_.judge(rows).episodes, model.model_)
    assert [each.persists for each in log.records] == [False] and log.new == (1,)
