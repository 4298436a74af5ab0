"""An anomaly model's measures, for its own test and for every later one."""

from dataclasses import replace

import numpy as np
from scipy.special import bdtrc

from ..anomaly.series.episodes import rows_within
from ..anomaly.series.model import Judgement
from ..metrics.measures import Measure, Positives, share_of
from ..splitting import TIME_BLOCKS, equal_blocks

# A rate of alarms has surged if it is this many times the usual one, with a p-value this low.
SURGE, SURGE_P_VALUE = 3, 1e-3
# False alarms in a series come in runs of about so many rows.
RUN_ROWS = 10


def has_surged(flagged: np.ndarray, usual: float, factor: float = SURGE) -> bool:
    alarms = int(flagged.sum())
    return bool(alarms > factor * usual * len(flagged) and bdtrc(alarms - 1, len(flagged), usual) < SURGE_P_VALUE)


def event_starts(truth: np.ndarray, entities: np.ndarray, times: np.ndarray) -> np.ndarray:
    """The time at which each run of labelled anomalies begins."""
    order = np.lexsort((times, entities))
    goes_on = np.append(False, truth[order][:-1] & (np.diff(entities[order]) == 0))
    return times[order][truth[order] & ~goes_on]


def in_time(truth: np.ndarray, entities: np.ndarray, times: np.ndarray) -> Positives:
    """Rows that are close in time are resampled together, and an incident is one case."""
    return Positives(truth, equal_blocks(times, TIME_BLOCKS), events=len(event_starts(truth, entities, times)))


def labelled_measures(positives: Positives, scores: np.ndarray, threshold: float) -> tuple[Measure, ...]:
    """ROC-AUC and F1 come first."""
    precision, recall, f1 = positives.of_flags(flagged := scores > threshold)
    false = share_of("false alarm rate", flagged, ~positives.truth, positives.units, higher=False)
    return positives.roc_auc(scores), f1, positives.average_precision(scores), precision, recall, false


def stray_alarms(judged: Judgement, among: np.ndarray | bool = True) -> Measure:
    """With no labels, the flags outside episodes are taken as false."""
    entities, times = judged.model.columns.entities_and_times(judged.frame)
    outside, flagged = (
        (rows_within(judged.episodes, entities, times) < 0) & among,
        judged.scores > judged.model.threshold,
    )
    measure = share_of("false alarm rate", flagged, outside, equal_blocks(times, TIME_BLOCKS), higher=False)
    return replace(measure, cases=-(-measure.cases // RUN_ROWS))
