"""Watch an anomaly model: its episodes or its alarm rate, and its quality where there are labels."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ...anomaly.series.episodes import Episode, rows_within
from ...anomaly.series.model import ALONE, AnyAnomalyModel, FittedSeriesModel
from ...errors import counted, listed
from ...metrics.comparison import FEW_OF_A_CLASS, FEW_UNITS
from ...metrics.measures import Measure, Positives, share_of
from ...tables.labels import to_flags
from ...tables.names import match_names
from ..anomaly_measures import RUN_ROWS, SURGE, has_surged, in_time, labelled_measures, stray_alarms
from ..episode_log import as_episode
from .base import SEGMENT_ROWS, UNKNOWN_SHARE, Monitor, ScoredBatch, Signals, Watched


class AnomalyMonitor(Monitor[AnyAnomalyModel]):
    label_option = "label"
    judges_values = True

    def watches_drift(self, model: AnyAnomalyModel) -> bool:
        """A model of series follows each level by itself."""
        return not isinstance(model, FittedSeriesModel)

    def alarm_rate(self, model: AnyAnomalyModel, frame: pd.DataFrame) -> float | None:
        return float(np.mean(model.predict(frame) < 0)) if self.watches_drift(model) else None

    def threshold(self, model: AnyAnomalyModel) -> float:
        return model.threshold

    def signals(self, model: AnyAnomalyModel, version: Watched, batch: ScoredBatch) -> Signals:
        is_series = isinstance(model, FittedSeriesModel)
        found = _over_time(model, version, batch) if is_series else _row_by_row(model, version, batch)
        flagged = found.scores["is_anomaly"].to_numpy()[batch.is_new]
        found = replace(found, metrics={"alarm_rate": float(flagged.mean())} | found.metrics if len(flagged) else {})
        flags = _flags(version, batch)
        truth = flags[rows := ~np.isnan(flags)] == 1
        scores = found.scores["anomaly_score"].to_numpy()

        def alarms_among(mask: np.ndarray) -> Measure | None:
            own = mask & batch.is_new
            return (
                share_of("alarm rate", scores > model.threshold, own, None, higher=False)
                if own.sum() >= SEGMENT_ROWS
                else None
            )

        def auc_among(mask: np.ndarray) -> Measure | None:
            own = mask[rows]
            return Positives(truth[own]).roc_auc(scores[rows][own]) if own.sum() >= SEGMENT_ROWS else None

        if truth.all() or not truth.any():
            return replace(found, lead_among=alarms_among)
        positives = Positives(truth)
        if is_series:
            entities, times = model.columns.entities_and_times(batch.frame[rows])
            positives = in_time(truth, pd.factorize(entities)[0], times)
        realised = labelled_measures(positives, scores[rows], model.threshold)
        is_conclusive = len(truth) >= FEW_UNITS and truth.sum() >= FEW_OF_A_CLASS
        return replace(found, realised=realised, is_conclusive=bool(is_conclusive), lead_among=auc_among)


def _flags(version: Watched, batch: ScoredBatch) -> np.ndarray:
    """1, 0 or NaN, in the meaning of training. Where only anomalies are marked, a blank is a normal row."""
    if batch.labels is None:
        return np.full(len(batch.frame), np.nan)
    known, name = version.training.anomaly_labels, str(batch.labels.name)
    flags = to_flags(batch.labels, known.get(match_names([name], known).get(name, "")))
    if not (flags == 0).any():
        flags[batch.labels.isna().to_numpy()] = 0
    return np.where(batch.is_unjudged, np.nan, flags)


def _row_by_row(model: AnyAnomalyModel, version: Watched, batch: ScoredBatch) -> Signals:
    scores, training = model.score(batch.frame), version.training
    flagged, usual = scores["is_anomaly"].to_numpy(), max(training.alarm_rate or 0, version.options["false_alarm_rate"])
    rate = share_of("alarm rate", flagged, batch.is_new, None, higher=False)
    warning = f"it flags {rate.value:.1%} of the new rows, where {usual:.1%} is usual"
    return Signals(scores, warnings=(warning,) * has_surged(flagged[batch.is_new], usual), realised=(rate,))


def _over_time(model: FittedSeriesModel, version: Watched, batch: ScoredBatch) -> Signals:
    judged, (entities, times) = model.judge(batch.frame, batch.recent), model.columns.entities_and_times(batch.frame)

    def reaching(episodes: list[Episode], rows: np.ndarray) -> list[int]:
        return np.unique(rows_within(episodes, entities[rows], times[rows]) + 1).tolist()

    # Another version may see an episode in old rows, which is no news.
    news = [judged.episodes[place - 1] for place in reaching(judged.episodes, batch.is_first_seen) if place]
    log = batch.episodes.entering(news, model)
    numbers = np.array([*(each.id for each in log.records), 0])[
        rows_within(map(as_episode, log.records), entities, times)
    ]
    scores = judged.table.assign(episode=pd.Series(numbers, dtype="Int64").mask(numbers == 0))
    going = [each.id for each in log.numbered(np.unique(numbers[batch.is_new]).tolist()) if each.verdict != "normal"]
    warnings = [f"it found {counted(len(log.new), 'new episode')}"] * bool(log.new)
    if old := [number for number in going if number not in log.new]:
        warnings.append(f"the rows of episode{'s' * (len(old) > 1)} {listed(old, spell=str)} are among them")
    stray, triggers = stray_alarms(judged, batch.is_new), []
    usual = max(version.options["false_alarm_rate"], version.stored.claims.intervals.get(stray.key, (0, 0))[1])
    if not version.stored.had_labels and stray.value > SURGE * usual and stray.value * stray.cases > RUN_ROWS:
        triggers.append(f"it flags {stray.value:.1%} of the new rows outside any episode")
    if (share := np.mean(~np.isin(entities[batch.is_new], model.baselines.entities))) > UNKNOWN_SHARE:
        triggers.append(f"{share:.0%} of the new rows are of a series that it does not know")
    metrics: dict[str, float] = {"new_episodes": len(log.new), ALONE: int(scores[ALONE][batch.is_new].sum())}
    return Signals(scores, metrics, tuple(triggers), tuple(warnings), realised=(stray,), judged=judged, episodes=log)
