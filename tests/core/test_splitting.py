import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import KFold, StratifiedKFold
from sluicegate.core import splitting

SEEDS = st.integers(0, 1000)


@given(SEEDS)
def test_unshuffled_folds_are_scikit_learns(seed):
    classes = np.random.default_rng(seed).permutation(np.arange(40 + seed % 17) % 3)
    for given_classes, splitter in ((None, KFold()), (classes, StratifiedKFold())):
        folds = splitting.unshuffled_folds(len(classes), given_classes)
        expected = [test.tolist() for _, test in splitter.split(classes, classes)]
        assert [np.flatnonzero(folds == fold).tolist() for fold in range(5)] == expected


@given(SEEDS)
def test_each_class_is_spread_evenly_and_each_unit_stays_whole(seed):
    rng = np.random.default_rng(seed)
    classes, units = rng.integers(3, size=200), rng.integers(30, size=200)
    folds = splitting.validation_folds(classes, 3, seed)
    assert all(np.ptp(np.bincount(folds[classes == each], minlength=5)) <= 1 for each in range(3))
    for folds in (splitting.validation_folds(classes, 3, seed, units), splitting.group_folds(units.astype("u8"), seed)):
        assert len(set(zip(units, folds))) == len(set(units))


@given(SEEDS)
def test_what_is_held_out_by_time_is_newer_than_the_rest(seed):
    rng = np.random.default_rng(seed)
    users, times = rng.integers(8, size=200), rng.permutation(200) * 1.0
    assert sorted(times[splitting.newest_holdout(times)]) == list(range(160, 200))
    held = splitting.fifth_of_each_user(users, 0)
    for own in (users == user for user in range(8)):
        assert held[own].sum() == round(own.sum() / 5)


@given(SEEDS)
def test_one_cut_in_time_is_a_week_that_a_stray_date_does_not_move(seed):
    rng = np.random.default_rng(seed)
    times, users = 1.7e9 + rng.uniform(0, 70 * 86_400, 5000), rng.integers(2000, size=5000)
    period = splitting.last_period(times, users)
    assert (period.end, period.length) == (times.max(), splitting.WEEK)
    assert splitting.last_period(np.append(times, 4e9), np.append(users, 0)) == period
    assert splitting.last_period(times, users % 50).length == 2 * splitting.WEEK
    assert np.mean(times > splitting.last_period(times / 1e5, users).start * 1e5).round(2) == 0.2
    assert splitting.last_period(times * 0, users) is None
