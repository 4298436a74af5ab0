"""Fit a model of series on its normal rows: those with no label of an anomaly, and in no episode."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ...errors import InputError, counted, listed, quoted
from ...metrics.thresholds import PrecisionRecallCurve, sweep
from ...numeric.sampling import sample_rows
from ...outliers.supervised import MAX_ROWS, fit_votes
from ...splitting import FOLDS, equal_blocks
from ...tables.encoding import DAY, Feature
from ..training import NEEDS_LABELS, AnomalyData, ThresholdTarget, learn_features, threshold_basis, train
from .baselines import LEAST_ROWS as LEAST_OWN_ROWS
from .baselines import Baselines, learn_baselines
from .columns import LEAST_ROWS, SeriesColumns, cadence_of, learn_columns
from .episodes import Episode, find_episodes, least_weight, rows_touched, rows_within, stretches_of, with_aftermath
from .model import FittedSeriesModel, Supervision, vote_features
from .readings import Timeline
from .windows import SHORT_WINDOW, Evidence, SeriesScorer, fit_scorer

# It learns what is normal from the last so many days, or so many steps if that is longer.
RECENT_DAYS, RECENT_STEPS = 35, 2000
# A first look sets a row aside if a value is so many times as far out as a typical stretch's 99% point.
GROSS = 3.0
# Labels move the threshold, and may add a classifier, from so many events. The weights to try for its vote.
LEAST_EVENTS, VOTE_WEIGHTS = 3, (0.0, 2.0, 5.0)
# The gain in average precision for which a classifier is added.
VOTE_GAIN = 0.02
ALONE_ROWS = 2000
TOO_FEW = (
    f"There are too few normal rows in time to learn from: it takes {LEAST_ROWS}, and {LEAST_OWN_ROWS} of one series. "
    "Give more, or set the time to none."
)


@dataclass(frozen=True)
class SeriesData:
    """`frame` has the time, the entity and the values. The masks are of its rows."""

    frame: pd.DataFrame
    time: Feature
    entity: str | None
    is_anomaly: np.ndarray
    # A person says that these are normal, whatever their scores.
    is_vouched: np.ndarray
    # Those that are known to stay out. With `finds_episodes`, so do any that the rows themselves show.
    episodes: Sequence[Episode] = ()
    finds_episodes: bool = True
    # Whether the anomalies also teach it, or are only left out.
    learns_labels: bool = True


@dataclass(frozen=True)
class SeriesFit:
    model: FittedSeriesModel
    # Those that it found among its rows, and left out.
    episodes: list[Episode]
    curve: PrecisionRecallCurve | None
    notes: list[str]
    # The time of the first row that it took as normal.
    learned_from: float


@dataclass(frozen=True)
class _Pass:
    """A fit, with a line whose rows have their scores out of fold."""

    baselines: Baselines
    deviations: np.ndarray
    scorer: SeriesScorer
    evidence: Evidence
    line: Timeline


def can_learn(line: Timeline, is_normal: np.ndarray) -> bool:
    has_own = np.bincount(line.readings.codes, is_normal).max(initial=0) >= LEAST_OWN_ROWS
    return bool(has_own and np.count_nonzero(is_normal & (line.ages >= SHORT_WINDOW - 1)) >= LEAST_ROWS / 2)


def train_series(data: SeriesData, goal: ThresholdTarget, seed: int) -> SeriesFit:
    columns = learn_columns(data.frame, data.time, data.entity)
    line, rows, is_recent = _timeline(data, columns)
    is_anomaly, is_vouched = data.is_anomaly[rows], data.is_vouched[rows]

    def without(is_normal: np.ndarray, aside: np.ndarray) -> np.ndarray:
        """With too little left, it learns from them after all."""
        return is_normal & ~aside if can_learn(line, is_normal & ~aside) else is_normal

    if not can_learn(line, usable := is_recent & ~is_anomaly):
        raise InputError(TOO_FEW)
    usable = without(without(usable, with_aftermath(line, is_anomaly)), rows_touched(line, data.episodes))
    learned = learn_baselines(line, usable)
    is_gross = _gross(line, learned[0].deviations(line, learned[1]), usable) & ~is_vouched & data.finds_episodes
    is_normal, found = without(usable, with_aftermath(line, is_gross)), []
    fit = _fit(line, is_normal, goal.false_alarm_rate, seed, None if is_gross.any() else learned)
    if data.finds_episodes:
        open_to_doubt = replace(fit.line.readings, excess=np.where(usable & ~is_vouched, fit.line.readings.excess, -1))
        found = find_episodes(Timeline(open_to_doubt, line.cadence), least_weight(fit.line, usable))
        if not np.array_equal(is_normal, is_normal := without(usable, rows_touched(line, found))):
            fit = _fit(line, is_normal, goal.false_alarm_rate, seed)
    supervision, curve, basis = _supervise(fit, is_anomaly & data.learns_labels, is_normal, goal, seed)
    sample = data.frame.iloc[rows[is_normal][sample_rows(int(is_normal.sum()), ALONE_ROWS, seed)]]
    examples = AnomalyData(sample := sample[columns.encoder.columns], sample[:0], np.empty(0, bool))
    features = learn_features(examples, gaussianize=True, ratios=False)[0]
    alone = train(examples, features, "auto", ThresholdTarget(goal.false_alarm_rate), seed)[0]
    bar, history = least_weight(fit.line, is_normal), fit.line.remembered()
    model = FittedSeriesModel(columns, line.cadence, fit.baselines, fit.scorer, supervision, bar, history, alone)
    drivers = _with_drivers(fit, found, [columns.encoder.features[source].column for source in columns.dense.source])
    notes = [_described(model), f"The threshold is {model.threshold:.4g}, set {basis}."]
    return SeriesFit(model, drivers, curve, notes, float(line.readings.times[is_recent].min()))


def _timeline(data: SeriesData, columns: SeriesColumns) -> tuple[Timeline, np.ndarray, np.ndarray]:
    """The rows that play a part, their positions in the frame, and a mask of those that are recent enough to learn."""
    readings, rows = columns.read(data.frame)
    if len(readings) < LEAST_ROWS or not np.ptp(readings.times):
        raise InputError(TOO_FEW)
    cadence = cadence_of(readings, data.time.kind == "date")
    # A stray date far ahead is not the newest.
    newest = np.quantile(readings.times, 0.999, method="lower")
    oldest = newest - max(RECENT_DAYS * DAY if cadence.is_dated else np.inf, RECENT_STEPS * cadence.step)
    order = readings.order
    if not (data.learns_labels and data.is_anomaly.any()):
        order = order[readings.times[order] >= oldest - cadence.memory]
    return Timeline(readings.take(order), cadence), rows[order], readings.times[order] >= oldest


def _gross(line: Timeline, deviations: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """A mask. Incidents that are alike would be each other's neighbours, so they are first told by their size."""
    sizes, codes = pd.DataFrame(np.abs(deviations[rows])), line.readings.codes
    typical = sizes.groupby([codes[rows], stretches_of(line, rows)[rows]]).quantile(0.99).groupby(level=0).median()
    limits = GROSS * typical.reindex(range(codes.max() + 1)).to_numpy()[codes]
    # A count that is mostly 0 has no typical size, so only what lasts is gross in it.
    is_out = np.abs(deviations) > limits
    is_lasting = pd.DataFrame(is_out).rolling(SHORT_WINDOW).min().to_numpy() == 1
    return rows & np.where(limits > 0, is_out, is_lasting).any(axis=1)


def _fit(
    line: Timeline, is_normal: np.ndarray, rate: float, seed: int, learned: tuple[Baselines, np.ndarray] | None = None
) -> _Pass:
    baselines, expected = learned or learn_baselines(line, is_normal)
    deviations = baselines.deviations(line, expected)
    scorer, evidence = fit_scorer(line, deviations, is_normal, seed)
    line = Timeline(replace(line.readings, surprise=evidence.surprise, excess=np.empty(len(deviations))), line.cadence)
    scorer = scorer.calibrated(line, evidence, is_normal, rate)
    line.readings.excess[:] = scorer.excess(line, evidence, np.arange(len(deviations)), baselines.places(line) < 0)
    return _Pass(baselines, deviations, scorer, evidence, line)


def _supervise(
    fit: _Pass, is_anomaly: np.ndarray, is_normal: np.ndarray, goal: ThresholdTarget, seed: int
) -> tuple[Supervision, PrecisionRecallCurve | None, str]:
    """Also returns the curve out of fold, and how the threshold was set."""
    line, everything = fit.line, np.arange(len(is_anomaly))
    is_start = is_anomaly & (line.is_first | ~np.roll(is_anomaly, 1))
    events, is_wanted = int(is_start.sum()), bool(goal.precision or goal.recall)
    if is_wanted and not events and goal.needs_labels:
        raise InputError(NEEDS_LABELS)
    if events < LEAST_EVENTS and not (is_wanted and events):
        why = f"the labels have only {counted(events, 'event')}" if events else "there are no labelled anomalies"
        curve = sweep(is_anomaly, line.readings.excess + fit.scorer.limit) if events else None
        return Supervision(), curve, f"for a false-alarm rate of {100 * goal.false_alarm_rate:g}%, as {why}"
    rows = everything[is_anomaly | is_normal | with_aftermath(line, is_anomaly)]
    rows = rows[sample_rows(len(rows), MAX_ROWS, seed, is_anomaly[rows].astype(int))]
    truth, excess = is_anomaly[rows], line.readings.excess[rows]
    # An event lies whole in the fold of its start.
    began = np.where(is_anomaly, np.maximum.accumulate(np.where(is_start, everything, 0)), everything)
    starts = np.quantile(line.readings.times[began[rows]], np.arange(1, 2 * FOLDS) / (2 * FOLDS))
    folds = np.searchsorted(starts, line.readings.times[began[rows]]) % FOLDS
    folds = folds if len(np.unique(folds)) == FOLDS else equal_blocks(line.readings.times[rows], FOLDS)
    votes, shares = fit_votes(vote_features(line, fit.deviations, fit.evidence, everything)[rows], truth, folds, seed)
    weights = np.where(truth, is_anomaly.sum() / truth.sum(), (~is_anomaly).sum() / (~truth).sum())
    curves = {weight: sweep(truth, excess + weight * shares + fit.scorer.limit, weights) for weight in VOTE_WEIGHTS}
    weight = max(curves, key=lambda weight: curves[weight].average_precision - VOTE_GAIN * bool(weight))
    shift = curves[weight].choose(goal.precision, goal.recall) - fit.scorer.limit
    basis = threshold_basis(curves[weight], goal, int(truth.sum())) + ", with a classifier" * bool(weight)
    return Supervision(votes if weight else None, weight, shift), curves[weight], basis


def _with_drivers(fit: _Pass, episodes: list[Episode], names: list[str]) -> list[Episode]:
    within = rows_within(episodes, fit.line.readings.entities, fit.line.readings.times)
    sizes = pd.DataFrame(np.abs(fit.deviations[within >= 0])).groupby(within[within >= 0]).mean().to_numpy()
    named = ([names[column] for column in np.argsort(-own)[:3] if own[column] >= own.max() / 3] for own in sizes)
    return [replace(episode, drivers=tuple(dict.fromkeys(own))) for episode, own in zip(episodes, named)]


def _described(model: FittedSeriesModel) -> str:
    columns, baselines = model.columns, model.baselines
    whose = f"its own {quoted(columns.entity)}, of which it knows {len(baselines.entities):,}" if columns.entity else ""
    names = [columns.encoder.features[source].column for source in columns.dense.source]
    seasons = []
    for kind, is_weekly in (("daily", False), ("weekly", True)):
        found = [names[at] for each in baselines.seasons if bool(max(each.days)) == is_weekly for at in each.columns]
        seasons += [f" A {kind} season is taken out of {listed(dict.fromkeys(found), 6)}."] if found else []
    return (
        f"It scores a row against the rows before it by {quoted(columns.time.column)}{whose and f', within {whose}'}."
        + "".join(seasons)
    )
