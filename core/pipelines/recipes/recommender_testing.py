"""Test a recommender against the baselines, on the last period and on some before it."""

from dataclasses import dataclass

import numpy as np

from ...metrics.intervals import next_interval, with_drift
from ...metrics.measures import Measure
from ...recommend.baselines import fit_baselines
from ...recommend.evaluation import Feedback, Holdout, list_metrics
from ...recommend.model import FittedRecommender
from ...recommend.training import TrainingOptions, fit_again, train
from ...splitting import LEAST_TRAINING_SHARE, TEST, TRAIN, Split, TimeSpan
from ..claims import Arrivals
from .base import Assessment, Scores

EARLIER_PERIODS = 2
# A period with a smaller share of the last one's users was closed or held back, and says little of the next.
LEAST_USERS = 0.25
# The least share by which a score moves from one period to the next: of a ranking, and of an error.
RANKING_DRIFT, ERROR_DRIFT = 0.1, 0.02
# With no time, the fit that goes live knows a quarter more of each user than the tested one, and may be so much better.
REFIT_GAIN = 0.05
FINDS_NOTHING = "none of its lists has an item that its user went on to choose (NDCG@10 0)"


@dataclass(frozen=True, kw_only=True)
class InteractionSplit(Split):
    feedback: Feedback
    # The share of rows that repeat a user and an item.
    repeat_share: float
    # Each row's time, and the period that is held out, if they allow a cut.
    times: np.ndarray
    period: TimeSpan | None
    # Removed rows, by index label, that only the test rows exposed. The tested fit keeps them, or the test would leak.
    removed_in_hindsight: tuple[int, ...] = ()

    @property
    def tested_rows(self) -> np.ndarray:
        """A mask of the rows that the tested fit learns from."""
        return self.mask(TRAIN) | (self.frame.index.isin(self.removed_in_hindsight) & (self.part == TRAIN))

    def holdout(self, rows: np.ndarray, seed: int) -> Holdout:
        return self.feedback.holdout(rows, self.part == TRAIN if self.period else None, seed)


@dataclass(frozen=True)
class PeriodScores:
    """One period of the backtest: the recipe's measures, and the NDCG of each baseline by name."""

    period: TimeSpan
    users: int
    measures: tuple[Measure, ...]
    baselines: dict[str, float]


@dataclass(frozen=True)
class RankingAssessment(Assessment):
    backtest: tuple[PeriodScores, ...] = ()


def _earlier_periods(
    parts: InteractionSplit, last: TimeSpan, users: int, options: TrainingOptions
) -> list[PeriodScores]:
    """Each is tested on a fit to the rows before it. What `auto` chose before the first holds for the others."""
    scores, model, times = [], None, parts.times
    for period in map(last.earlier, range(EARLIER_PERIODS, 0, -1)):
        is_earlier = ~(times > period.start)
        holdout = parts.feedback.holdout(~is_earlier & (times <= period.end), is_earlier, options.seed)
        is_learned = is_earlier & parts.tested_rows
        can_learn = is_learned.mean() >= LEAST_TRAINING_SHARE and parts.feedback.is_wanted[is_learned].any()
        if not can_learn or len(holdout.lists.users) < LEAST_USERS * users:
            continue
        events = parts.feedback.events[is_learned]
        model = fit_again(model, events, options) if model else train(events, options)[0]
        baselines = {
            name: float(holdout.lists.rank(each)[1].mean()) for name, each in fit_baselines(events, options).items()
        }
        scores.append(PeriodScores(period, len(holdout.lists.users), holdout.measure(model)[0], baselines))
    return scores


def _interval(measure: Measure, backtest: tuple[PeriodScores, ...], arrivals: Arrivals) -> tuple[float, float]:
    if backtest:
        past = [each for scores in backtest for each in scores.measures if each.name == measure.name]
        return with_drift(next_interval(measure), past, RANKING_DRIFT if measure.higher_is_better else ERROR_DRIFT)
    low, high = next_interval(measure, arrivals.next_rows / max(1, arrivals.test_rows))
    gain = REFIT_GAIN * measure.value
    return (low, high + gain) if measure.higher_is_better else (low - gain, high)


def assess_recommender(
    model: FittedRecommender, parts: InteractionSplit, options: TrainingOptions, arrivals: Arrivals
) -> RankingAssessment:
    """The baseline to match is the one that does best."""
    holdout = parts.holdout(parts.part == TEST, options.seed)
    (measures, metrics), users = holdout.measure(model), holdout.lists.users
    if not measures:
        return RankingAssessment({}, None, None)
    baselines = fit_baselines(parts.feedback.events[parts.tested_rows], options)
    theirs = {name: holdout.measure(each) for name, each in baselines.items()}
    ndcg = {name: own[0].value for name, (own, _) in theirs.items()}
    popular, best = next(iter(theirs.values()))[1], max(ndcg, key=lambda name: ndcg[name])
    metrics |= {f"{'bias' if key in ('rmse', 'mae') else 'popular'}_{key}": value for key, value in popular.items()}
    metrics |= {"buy_again_ndcg_at_10": ndcg["buy again"]} if "buy again" in ndcg else {}
    backtest = ()
    if parts.period:
        backtest = (
            *_earlier_periods(parts, parts.period, len(users), options),
            PeriodScores(parts.period, len(users), measures, ndcg),
        )
    return RankingAssessment(
        metrics | list_metrics(model, users),
        Scores(measures, len(users), "user"),
        theirs[best][0][0],
        best,
        fault="" if measures[0].value else FINDS_NOTHING,
        baseline_metrics=theirs[best][1] | list_metrics(baselines[best], users),
        intervals={each.key: _interval(each, backtest, arrivals) for each in measures},
        backtest=backtest,
    )
