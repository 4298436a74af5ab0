"""How the retraining chain fits and reviews a model of series, with its episodes kept out."""

from collections.abc import Callable
from dataclasses import replace
from typing import Self, cast

import numpy as np
import pandas as pd

from ...anomaly.series.columns import COUNTS_UP, counters_among, entities_in, find_entity, is_series, time_feature
from ...anomaly.series.episodes import BEYOND, rows_within
from ...anomaly.series.model import AnyAnomalyModel, FittedSeriesModel
from ...anomaly.series.training import RECENT_DAYS, RECENT_STEPS, SeriesData, SeriesFit, train_series
from ...config.pipelines import AnomalyConfig
from ...errors import InputError, counted, listed, quoted
from ...metrics.measures import Measure
from ...splitting import FOLDS, TEST, Split, present_of
from ...tables.encoding import DAY, Feature, learn_encoder
from ...tables.periods import to_order
from ...tables.roles import ColumnRoles
from ..anomaly_measures import stray_alarms
from ..episode_log import EpisodeLog, as_episode
from ..result import EpisodeRecord
from ..stored_version import StoredVersion
from .anomaly_testing import AnomalyTesting
from .base import IGNORED, Fitted, Review, RunContext, Selection

# Anomalies are planted so many rows apart at least, or they would be a lasting change, and so many of them at most.
PLANTED_APART, MOST_PLANTED = 24, 200
# A candidate is tried on the latest so many episodes. It must flag this share of as many rows as the live model does.
RETRIED, STILL_CAUGHT = 20, 0.5


def series_roles(config: AnomalyConfig, frame: pd.DataFrame, settled: dict[str, str]) -> ColumnRoles | None:
    """As the options say, or else as the live model has them, or else as the rows show. None if they are no series."""
    group = None if config.group_by == "none" else config.group_by
    if config.time == "none" or config.method != "auto":
        if group:
            raise InputError("group_by scores a row against its own series, which needs a time and the method auto.")
        return None
    given = ColumnRoles.named(frame.columns, config.ignore, label=config.label, time=config.time, group=group)
    kept = settled.get("time", "")
    if kept in frame and given.time in (None, kept) and settled["group_by"] in ("", *frame.columns):
        group = given.group if config.group_by else settled["group_by"] or None
        if group not in given.ignored and kept not in given.ignored:
            return replace(given, time=kept, group=group)
    rows = frame.drop(columns=[*given.ignored, *filter(None, [given.label])], errors="ignore")
    dates = [str(name) for name, column in rows.items() if column.dtype.kind == "M" and column.notna().mean() > 0.9]
    for time in [given.time] if given.time else dates:
        rows[time] = frame[time]
        entity = given.group if config.group_by else find_entity(rows, time)
        if (given.group and time_feature(frame[time])) or is_series(rows, time, entity):
            return replace(given, time=time, group=entity)
    if given.group:
        raise InputError(f"group_by needs a time of dates or numbers to order {quoted(given.group)} by. Give --time.")
    return None


class SeriesRecipe(AnomalyTesting[FittedSeriesModel, Selection]):
    constant_roles = ("label", "group")

    @classmethod
    def for_batch(cls, config: AnomalyConfig, frame: pd.DataFrame, context: RunContext) -> Self:
        if not (roles := series_roles(config, frame, context.settled)):
            raise InputError("The rows are no series.")
        return cls(config, roles, context)

    def _time(self, frame: pd.DataFrame) -> Feature:
        if not (feature := time_feature(frame[self.roles.time])):
            raise InputError(f"The time {quoted(self.roles.time)} must hold dates or numbers.")
        return feature

    def longest_test(self, frame: pd.DataFrame) -> float:
        """A fifth of what it learns from."""
        steps = np.diff(np.unique(to_order(frame[self.roles.time])[self.entities(frame) == 0]))
        days = RECENT_DAYS * DAY if self._time(frame).kind == "date" else np.inf
        return max(days, RECENT_STEPS * np.median(steps) if len(steps) else 0) / FOLDS

    def clean(self, parts: Split) -> Split:
        """No single row is removed: a fit leaves whole episodes out."""
        return parts

    def select(self, parts: Split) -> Selection:
        features = self.roles.features(parts.frame[parts.part != TEST])
        constant = self.constants(features)
        rows = parts.frame[parts.part != TEST]
        counters = [name for name in counters_among(rows, self._time(rows), self.roles.group) if name in features]
        encoder, dropped = learn_encoder(features.drop(columns=constant + counters), constants=True)
        dropped |= dict.fromkeys(counters, COUNTS_UP)
        reasons = {
            name: f"kept: the {role}"
            for role, name in (("time", self.roles.time), ("series", self.roles.group))
            if name
        }
        reasons |= dict.fromkeys(encoder.columns, "kept") | dict.fromkeys(self.roles.ignored, IGNORED)
        reasons |= {
            name: f"dropped: it {why}" for name, why in (dropped | dict.fromkeys(constant, "is constant")).items()
        }
        notes = (f"Constant so far, and so not watched: {listed(constant)}.",) if constant else ()
        notes += (f"Not watched, as each {COUNTS_UP}: {listed(counters)}.",) if counters else ()
        return Selection((*filter(None, (self.roles.time, self.roles.group)), *encoder.columns), reasons, notes)

    def fit(self, parts: Split, selection: Selection) -> Fitted[FittedSeriesModel]:
        """Episodes are looked for by the live model among its new rows, and by each fit among its own."""
        frame, is_test, log = parts.frame, parts.part == TEST, self.context.episodes
        live = self.context.load_live()
        if isinstance(live, FittedSeriesModel) and set(live.input_columns) <= set(frame.columns):
            log = log.entering(live.judge(live.unknown_past(frame)).episodes, live)
        learns_labels = bool((self.labels(frame)[~is_test] == 1).any())
        tested = self._fit(parts, selection, ~is_test & parts.kept, log, learns_labels)
        log = log.entering(tested.episodes, tested.model, is_news=False)
        if not isinstance(live, FittedSeriesModel):
            log = log.entering(tested.model.judge(frame[is_test]).episodes, tested.model, is_news=False)
        final = self._fit(parts, selection, parts.kept, log, learns_labels)
        log = log.entering(final.episodes, final.model, is_news=False)
        left_out = [each for each in self._kept_out(frame, log) if each.end >= final.learned_from]
        notes = [*final.notes]
        if left_out:
            notes.append(
                f"It leaves out {counted(len(left_out), 'episode')}: see `sluicegate episodes {self.config.pipeline}`."
            )
        settled = {"time": self.roles.time or "", "group_by": self.roles.group or ""}
        return replace(self.learned(parts, tested.model, final.model, notes), settled=settled, episodes=log)

    def _is_labelled_normal(self, frame: pd.DataFrame) -> np.ndarray:
        """After the last labelled anomaly, a 0 may only mean that nobody has looked yet."""
        labels, times = self.labels(frame), to_order(frame[self.roles.time])
        is_settled = self.config.label_delay_days is not None or times < times[labels == 1].max(initial=-np.inf)
        return (labels == 0) & is_settled

    def _within(self, frame: pd.DataFrame, records: list[EpisodeRecord]) -> np.ndarray:
        return rows_within(
            map(as_episode, records),
            entities_in(frame, self.roles.group),
            self._time(frame).encode(frame[self.roles.time]),
        )

    def _kept_out(self, frame: pd.DataFrame, log: EpisodeLog) -> list[EpisodeRecord]:
        """Those with rows here that nobody calls normal. A new level may be normal, but the jump to it is not."""
        within, count = self._within(frame, [*log.records]), len(log.records) + 1
        rows, normal = (
            np.bincount(within + 1, weights, count)[1:] for weights in (None, self._is_labelled_normal(frame))
        )
        return [
            record
            for record, own, vouched in zip(log.records, rows, normal)
            if own and (record.persists or record.verdict == "real" or (record.verdict == "open" and vouched < own))
        ]

    def _fit(
        self, parts: Split, selection: Selection, rows: np.ndarray, log: EpisodeLog, learns_labels: bool
    ) -> SeriesFit:
        config, frame = self.config, parts.frame
        is_vouched = self._is_labelled_normal(frame)
        is_vouched |= self._within(frame, [each for each in log.records if each.verdict == "normal"]) >= 0
        episodes = [*map(as_episode, self._kept_out(frame, log))]
        data = SeriesData(
            frame[list(selection.columns)][rows],
            self._time(frame),
            self.roles.group,
            (self.labels(frame) == 1)[rows],
            is_vouched[rows],
            episodes,
            config.outliers != "none",
            learns_labels,
        )
        return train_series(data, self.threshold_target, config.seed)

    def false_alarms(
        self, model: FittedSeriesModel, parts: Split, rows: np.ndarray, scores: np.ndarray
    ) -> Callable[[np.ndarray], Measure]:
        """Incidents do not repeat, so it claims only the alarms outside them."""
        judged, places = model.judge(parts.frame[is_test := parts.part == TEST]), np.flatnonzero(rows[is_test])
        return lambda own: stray_alarms(judged, np.isin(np.arange(is_test.sum()), places[own]))

    def planting(self, parts: Split, rows: np.ndarray, names: list[str]) -> tuple[np.ndarray, np.ndarray]:
        """The deviation is that of a step from one row to the next in the same series, which a season hardly moves."""
        entities, times = self.entities(parts.frame), to_order(parts.frame[self.roles.time])
        order = np.lexsort((times, entities))
        at, known = order[rows[order]], order[(parts.part == TEST)[order]]
        at = at[min(len(at), PLANTED_APART) - 1 :: max(PLANTED_APART, len(at) // MOST_PLANTED)]
        steps = parts.frame[names].iloc[known].astype(float).groupby(entities[known]).diff().abs()
        usual = steps.groupby(entities[known]).quantile(0.85).reindex(entities[at]) / 2
        return np.sort(at), usual.where(usual > 0).fillna(steps.std()).replace(0, 1).fillna(1).to_numpy()[
            np.argsort(at)
        ]

    def review(self, parts: Split, fitted: Fitted[FittedSeriesModel], live: StoredVersion | None) -> Review:
        frame = parts.frame
        is_new = ~live.has_learned(frame, parts.keys) if live else np.zeros(len(frame), bool)
        # A measure may tell all of one incident, so only a column that is none can be a leak.
        names = [
            name
            for name in fitted.final.columns.encoder.columns
            if frame[name].dtype.kind not in "iuf" or frame[name].nunique() <= 2
        ]
        review = self.label_review(parts, is_new, names, live)
        if not (live and fitted.episodes):
            return review
        model = cast("AnyAnomalyModel", live.final)
        if isinstance(model, FittedSeriesModel) and is_new.any() and not self.roles.label:
            review = replace(review, realised=(stray_alarms(model.judge(frame[is_new])),))
        return replace(review, fault=self._forgotten(frame, fitted, model, live.version))

    def _forgotten(
        self, frame: pd.DataFrame, fitted: Fitted[FittedSeriesModel], live: AnyAnomalyModel, version: int
    ) -> str:
        """An episode that the live model catches and the candidate does not, in words."""
        records = [each for each in self._kept_out(frame, fitted.episodes or EpisodeLog()) if not each.persists]
        # Its seasons and spreads are those of the weeks that it learned, and say nothing of earlier ones.
        oldest = present_of(fitted.final.history.times) - FOLDS * self.longest_test(frame)
        records = sorted((each for each in records if each.end >= oldest), key=lambda each: each.end)[-RETRIED:]
        if not (is_inside := (within := self._within(frame, records)) >= 0).any():
            return ""
        # One memory settles the level, so that the next shows what scores were usual.
        before = [each.model_copy(update={"start": each.start - 2 * fitted.final.cadence.memory}) for each in records]
        rows, history = frame[is_inside], frame[(self._within(frame, before) >= 0) & ~is_inside]
        theirs, ours = (
            (model.anomaly_score(rows, history) if isinstance(model, FittedSeriesModel) else model.anomaly_score(rows))
            - model.threshold
            for model in (live, fitted.final)
        )
        for place, record in enumerate(records):
            own = within[is_inside] == place
            then, now = int((theirs[own] > 0).sum()), int((ours[own] > 0).sum())
            # One that barely was an episode may fall either way.
            if now < STILL_CAUGHT * then and np.square(theirs[own].clip(0)).sum() > BEYOND * fitted.final.least_weight:
                return (
                    f"it flags {now:,} of the {counted(int(own.sum()), 'row')} of episode {record.id}, and live "
                    f"version {version} flags {then:,}; if that was no anomaly, run "
                    f"`sluicegate episodes {self.config.pipeline} --normal {record.id}`"
                )
        return ""
