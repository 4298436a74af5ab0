import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, f1_score, roc_auc_score
from sluicegate.core.metrics.comparison import ClaimedScore, Comparison, compare, quality_fell
from sluicegate.core.metrics.intervals import next_interval
from sluicegate.core.metrics.measures import Positives, mean_of, roc_auc
from sluicegate.core.pipelines.promotion import Baseline, VersionComparison, decide
from sluicegate.core.splitting import hash_folds, row_keys

SOUND = Baseline("chance", Comparison("ROC-AUC", 0.9, 0.5, 0.4, 0.01))


def rival(gain, count=1000, error=0.002, label="live version 1"):
    return VersionComparison(label, (Comparison("ROC-AUC", 0.9, 0.9 - gain, gain, error),), count)


@pytest.mark.parametrize(
    ("live", "anchor", "promoted", "words"),
    [
        (None, None, True, "no model was live"),
        (rival(0.05), None, True, "beats live"),
        (rival(-0.008), None, True, "as good as"),
        (rival(-0.02), None, False, "worse than live"),
        (rival(-0.02, error=0.01), None, True, "as good as"),
        (rival(0), rival(-0.02, label="anchor version 1"), False, "worse than anchor"),
        (rival(-0.001, count=50), None, False, "evidence is thin"),
        (VersionComparison("live version 1", obstacle="it cannot score these rows"), None, False, "`promote it`"),
    ],
)
def test_the_rules(live, anchor, promoted, words):
    verdict = decide(SOUND, live, anchor, by_hand="promote it")
    assert verdict.promoted == promoted and words in verdict.sentence


def test_only_a_clear_win_moves_the_anchor_and_only_a_recommender_may_just_match_its_baseline():
    assert [decide(SOUND, rival(gain), None, by_hand="").becomes_anchor for gain in (0.005, 0.05)] == [False, True]
    level = Comparison("NDCG@10", 0.1, 0.1, 0, 0.01)
    assert [decide(Baseline("it", level, must), None, None, by_hand="").promoted for must in (True, False)] == [
        False,
        True,
    ]


@given(st.integers(0, 1000))
def test_measures_agree_with_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    truth, scores = np.arange(60) % 3 == 0, rng.integers(5, size=60) * 1.0
    assert roc_auc(truth, scores).value == pytest.approx(roc_auc_score(truth, scores))
    positives = Positives(truth, weights=(weights := np.where(truth, 1, 2.5)))
    assert positives.of_flags(scores > 2)[2].value == pytest.approx(f1_score(truth, scores > 2, sample_weight=weights))
    expected = average_precision_score(truth, scores, sample_weight=weights)
    assert positives.average_precision(scores).value == pytest.approx(expected)


def test_a_doubt_makes_a_candidate_wait_only_if_it_would_have_gone_live():
    passing, worse = (decide(SOUND, rival(gain), None, by_hand="", doubts=["it fell"]) for gain in (0.05, -0.05))
    assert [(each.promoted, each.waits, "it fell" in each.sentence) for each in (passing, worse)] == [
        (False, True, True),
        (False, False, True),
    ]


@pytest.mark.parametrize("next_rows", [300, 2000])
def test_an_interval_holds_the_next_sample_about_nineteen_times_in_twenty(next_rows):
    rng, held = np.random.default_rng(0), []

    def measures(rows):
        truth = rng.random(rows) < 0.1
        flagged = rng.random(rows) < np.where(truth, 0.8, 0.02)
        return *Positives(truth).of_flags(flagged), mean_of("loss", rng.exponential(size=rows), higher=False)

    for _ in range(100):
        intervals = [next_interval(each, next_rows / 2000) for each in measures(2000)]
        held += [low <= each.value <= high for each, (low, high) in zip(measures(next_rows), intervals)]
    assert 0.92 < np.mean(held) < 0.995


def test_the_standard_error_is_that_of_the_paired_difference():
    shared, own = np.random.default_rng(0).normal(size=(2, 10_000))
    found = compare(mean_of("loss", 10 * shared + own, higher=False), mean_of("loss", 10 * shared, higher=False))
    assert found.standard_error == pytest.approx(0.01, rel=0.15)


@given(st.integers(0, 1000))
def test_a_row_keeps_its_part_as_the_table_grows_and_is_shuffled(seed):
    table = pd.DataFrame(np.random.default_rng(seed).normal(size=(200, 3)), columns=["a", "b", "y"])
    before, after = (
        pd.Series(hash_folds(row_keys(rows, ["y"]), seed), rows.index)
        for rows in (table[:150], table.sample(frac=1, random_state=0).assign(y=0))
    )
    assert (after[before.index] == before).all()


@pytest.mark.parametrize(
    ("claimed", "fell"),
    [
        (ClaimedScore("loss", 0.8, 0.01), True),
        (ClaimedScore("loss", 0.8), True),
        (ClaimedScore("loss", 0.95, 0.001), False),
        (ClaimedScore("loss", 0.8, 0.1), False),
        (ClaimedScore("loss", 1.5, 0.01), False),
        (ClaimedScore("another", 0.1, 0.01), False),
        (None, False),
    ],
)
def test_quality_fell_if_a_tenth_is_lost_beyond_the_noise_of_both_tests(claimed, fell):
    assert quality_fell(claimed, mean_of("loss", np.tile([0.0, 2.0], 5000), higher=False)) == fell
