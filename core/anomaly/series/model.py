"""A fitted model of series: plain arrays, from the raw columns and their past to scores, reasons and episodes."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from ...errors import figure
from ...outliers.reasons import MAX_NAMED
from ...outliers.supervised import TreeVotes
from ...splitting import present_of
from ...stored.form import Stored
from ...tables.dense import NUMBER
from ...tables.encoding import SourceFormat
from ...tables.values import as_frame, index_of
from ..model import FittedAnomalyModel
from .baselines import Baselines
from .columns import SeriesColumns
from .episodes import Episode, find_episodes
from .readings import Cadence, SeriesRows, Timeline
from .trailing import trailing_mean
from .windows import SHORT_WINDOW, YOUNG, Evidence, SeriesScorer, Window

# A value is named as it stands if it is so many spreads from what was expected.
FAR = 3.0
ALONE = "judged_alone"


@dataclass(frozen=True, eq=False)
class Supervision(Stored):
    """What labels taught: a classifier whose vote is added with `weight`, and how far the threshold moves."""

    votes: TreeVotes | None = None
    weight: float = 0.0
    shift: float = 0.0


def vote_features(line: Timeline, deviations: np.ndarray, evidence: Evidence, at: np.ndarray) -> np.ndarray:
    means = [trailing_mean(column, line.ages, rows)[at] for rows in (SHORT_WINDOW, 16) for column in deviations.T]
    return np.column_stack([deviations[at], *means, evidence.windows, evidence.short, evidence.single])


@dataclass(frozen=True, eq=False)
class FittedSeriesModel(Stored):
    """Scores a row against its own entity's level and season, and the rows just before it. Scoring changes nothing."""

    columns: SeriesColumns
    cadence: Cadence
    baselines: Baselines
    scorer: SeriesScorer
    supervision: Supervision
    least_weight: float
    # The last rows that it saw, and the model for a row that has no time or no known past.
    history: SeriesRows
    alone: FittedAnomalyModel

    @property
    def method(self) -> str:
        return self.alone.method

    @property
    def threshold(self) -> float:
        return self.scorer.limit + self.supervision.shift

    @property
    def input_columns(self) -> list[str]:
        return [*self.columns.keys, *self.columns.encoder.columns]

    def unknown_past(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The rows that are later than any that it has of their entity."""
        entities, times = self.columns.entities_and_times(frame)
        known = pd.Series(self.history.times)
        latest = known.where(known <= present_of(self.history.times), -np.inf).groupby(self.history.entities).max()
        return frame[times > latest.reindex(entities, fill_value=-np.inf).to_numpy()]

    def judge(self, data: pd.DataFrame, history: pd.DataFrame | SeriesRows | None = None) -> Judgement:
        """`history` has earlier rows, beyond those that the model keeps."""
        frame, past = as_frame(data), self.history
        own, rows = self.columns.read(frame)
        if history is not None and len(history):
            more = history if isinstance(history, SeriesRows) else self.columns.read(as_frame(history))[0]
            past = past.followed_by(more.named(past.names))
        is_needed = pd.Index(past.entities, dtype=object).isin(pd.unique(own.entities))
        both = past.take(is_needed).followed_by(own)
        line, places = Timeline(both.take(order := both.order), self.cadence), np.full(len(frame), -1)
        places[rows] = np.argsort(order)[len(both) - len(own) :]
        expected = self.baselines.expected(line)
        deviations, is_unknown = self.baselines.deviations(line, expected), self.baselines.places(line) < 0
        if len(at := np.flatnonzero(np.isnan(line.readings.surprise) & line.leading_to(places[rows]))):
            evidence, taught = self.scorer.evidence(line, deviations, at), self.supervision
            line.readings.surprise[at] = evidence.surprise
            votes = taught.votes.score(vote_features(line, deviations, evidence, at)) if taught.votes else 0
            line.readings.excess[at] = (
                self.scorer.excess(line, evidence, at, is_unknown[at]) + taught.weight * votes - taught.shift
            )
        is_new = is_unknown & (line.earlier < YOUNG)
        places[np.append(is_new, True)[places]] = -1
        line.readings.excess[is_new] = -np.inf
        return Judgement(self, frame, index_of(data), line, places, expected, deviations, past.take(~is_needed))

    def anomaly_score(self, data: pd.DataFrame, history: pd.DataFrame | None = None) -> np.ndarray:
        """A score for each row, which is higher for a more abnormal one."""
        return self.judge(data, history).scores

    def predict(self, data: pd.DataFrame, history: pd.DataFrame | None = None) -> np.ndarray:
        """-1 for an anomaly and 1 for a normal row."""
        return np.where(self.anomaly_score(data, history) > self.threshold, -1, 1)

    def score(self, data: pd.DataFrame, history: pd.DataFrame | None = None) -> pd.DataFrame:
        """Each row's score, verdict, drivers and reason, and whether it had to be judged with no recent rows."""
        return self.judge(data, history).table

    def episodes(self, data: pd.DataFrame, history: pd.DataFrame | None = None) -> pd.DataFrame:
        """The entity, start, end, drivers and highest score of each episode among the rows."""
        found = self.judge(data, history).episodes
        rows = [(e.entity, e.start, e.end, ", ".join(e.drivers), e.peak + self.threshold) for e in found]
        table = pd.DataFrame(rows, columns=["entity", "start", "end", "drivers", "anomaly_score"])
        for name in ("start", "end") if self.cadence.is_dated else ():
            table[name] = pd.to_datetime(table[name].astype(float), unit="s")
        return table

    def with_threshold(self, threshold: float) -> FittedSeriesModel:
        """It gives the same scores."""
        rise = threshold - self.threshold
        return replace(
            self,
            supervision=replace(self.supervision, shift=self.supervision.shift + rise),
            history=replace(self.history, excess=self.history.excess - rise),
            alone=self.alone.with_threshold(self.alone.threshold + rise),
        )

    def warm_up(self) -> None:
        self.alone.warm_up()
        keys = dict(
            zip(self.columns.keys, ("2100-01-01" if self.cadence.is_dated else 1e15, self.baselines.entities[0]))
        )
        self.score(pd.DataFrame(dict.fromkeys(self.input_columns, np.nan) | keys, index=range(SHORT_WINDOW)))

    def for_source(self, source: SourceFormat) -> FittedSeriesModel:
        return replace(self, columns=self.columns.for_source(source), alone=self.alone.for_source(source))


@dataclass(frozen=True)
class Judgement:
    """Rows among their past. `places` has each one's position in `line`, or -1 if `model.alone` judges it."""

    model: FittedSeriesModel
    frame: pd.DataFrame
    index: pd.Index | None
    line: Timeline
    places: np.ndarray
    expected: np.ndarray
    deviations: np.ndarray
    # The past of the entities that have no row here.
    others: SeriesRows

    @cached_property
    def scores(self) -> np.ndarray:
        excess, alone = np.append(self.line.readings.excess, 0)[self.places], self.model.alone
        if (is_alone := self.places < 0).any():
            excess[is_alone] = alone.anomaly_score(self.frame[is_alone]) - alone.threshold
        return excess + self.model.threshold

    @cached_property
    def table(self) -> pd.DataFrame:
        places, is_flagged = self.places, self.scores > self.model.threshold
        drivers, reasons = np.full((2, len(places)), "", object)
        drivers[places >= 0] = self._columns[np.abs(self.deviations[places[places >= 0]]).argmax(axis=1)]
        for row in np.flatnonzero(is_flagged & (places >= 0)).tolist():
            names, reasons[row] = self._attributions[places[row]]
            drivers[row] = ", ".join(names)
        if (places < 0).any():
            drivers[places < 0], reasons[places < 0] = (
                self.model.alone.score(self.frame[places < 0])[["drivers", "reason"]].to_numpy().T
            )
        columns = {"anomaly_score": self.scores, "is_anomaly": is_flagged, "drivers": drivers, "reason": reasons}
        return pd.DataFrame(columns | {ALONE: np.append(self.line.ages, 0)[places] == 0}, index=self.index)

    @cached_property
    def episodes(self) -> list[Episode]:
        """Those that have any of the rows. One may have begun before them."""
        drivers = np.full(len(self.line.readings), None, object)
        for place, (names, _) in self._attributions.items():
            drivers[place] = names
        return find_episodes(self.line, self.model.least_weight, drivers)

    def remembered(self) -> SeriesRows:
        """What the next rows need of all that is known by now."""
        return self.others.followed_by(self.line.remembered())

    @cached_property
    def _columns(self) -> np.ndarray:
        """The source's name for each value."""
        columns = self.model.columns
        return np.array([columns.encoder.features[source].column for source in columns.dense.source], object)

    @cached_property
    def _attributions(self) -> dict[int, tuple[tuple[str, ...], str]]:
        """The drivers and the reason of each flagged row, by place."""
        at = self.places[(self.places >= 0) & (self.scores > self.model.threshold)]
        own, shapes = np.abs(self.deviations[at]), np.zeros((len(at), 2, len(self._columns)))
        for window in self._shapes:
            is_full = self.line.ages[at] >= window.rows - 1
            found = window.features(self.deviations, at[is_full])[:, :2]
            shapes[is_full] = np.where(np.abs(found) > np.abs(shapes[is_full]), found, shapes[is_full])
        strengths = np.where(own.max(axis=1, keepdims=True) > FAR, own, np.abs(shapes).max(axis=1) + 1e-3 * own)
        attributions = {}
        for place, strength, shape in zip(at.tolist(), strengths, shapes):
            least = np.clip(strength.max() / 4, min(FAR, strength.max()), 3 * FAR)
            named = [column for column in np.argsort(-strength)[:MAX_NAMED].tolist() if strength[column] >= least]
            reason = ", and ".join(dict.fromkeys(self._describe(place, column, *shape[:, column]) for column in named))
            attributions[place] = tuple(dict.fromkeys(self._columns[named])), reason
        return attributions

    @property
    def _shapes(self) -> list[Window]:
        return [member.window for member in self.model.scorer.members if member.window.statistics > 1]

    def _describe(self, place: int, column: int, mean: float, deviation: float) -> str:
        name, own = self._columns[column], self.deviations[place, column]
        if self.model.columns.dense.role[column] != NUMBER:
            return f"{name} has an unusual value for this time"
        if abs(own) > FAR or not (mean or deviation):
            value, expected = figure(self.line.readings.values[place, column]), figure(self.expected[place, column])
            return f"{name} {value} is {'above' if own > 0 else 'below'} the expected {expected}"
        if abs(mean) >= abs(deviation):
            return f"{name} has been {'above' if mean > 0 else 'below'} its expected level"
        return f"{name} has varied {'more' if deviation > 0 else 'less'} than usual"


type AnyAnomalyModel = FittedAnomalyModel | FittedSeriesModel
