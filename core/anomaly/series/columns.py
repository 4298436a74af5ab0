"""Which columns make a table a series, and its rows as readings."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ...errors import InputError, listed
from ...numeric.sampling import sample_rows
from ...outliers.feature_space import MAX_LABELS
from ...stored.form import Stored
from ...tables.dense import NUMBER, Dense, learn_dense
from ...tables.encoding import Encoder, Feature, SourceFormat, learn_encoder
from ...tables.names import match_names, sounds_like_calendar_part, sounds_like_id, sounds_like_origin
from ...tables.values import kind_of, to_labels, to_measure
from .readings import Cadence, SeriesRows

# Times are regular if this share of the steps is within a tenth of the usual one.
REGULAR = 0.6
# Rows follow on from each other if a column's rank correlation with its last value is this high.
CORRELATED = 0.3
# Most rows must belong to entities that have so many.
LEAST_LENGTH = 20
STUDIED_ROWS = 200_000
# A series has at least so many normal rows.
LEAST_ROWS = 60
COUNTS_UP = "only counts up; give its rate instead"


@dataclass(frozen=True, eq=False)
class SeriesColumns(Stored):
    time: Feature
    entity: str | None
    encoder: Encoder
    dense: Dense

    @property
    def keys(self) -> list[str]:
        return [self.time.column, *filter(None, [self.entity])]

    @property
    def names(self) -> tuple[str, ...]:
        """Of the values: a column of numbers, or a column and one of its categories."""
        features = [self.encoder.features[source] for source in self.dense.source]
        return tuple(
            each.column if role == NUMBER else f"{each.column}={each.labels[role] if role >= 0 else ''}"
            for each, role in zip(features, self.dense.role)
        )

    def entities_and_times(self, frame: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """A row that lacks either has the time NaN."""
        spelled = match_names(self.keys, frame.columns)
        if len(spelled) < len(self.keys):
            return np.full(len(frame), "", object), np.full(len(frame), np.nan)
        entities = entities_in(frame, spelled.get(self.entity or ""))
        times = self.time.encode(frame[spelled[self.time.column]])
        return entities, np.where((entities != "") | (not self.entity), times, np.nan)

    def read(self, frame: pd.DataFrame) -> tuple[SeriesRows, np.ndarray]:
        """The rows that have an entity and a time, and their positions."""
        (entities, times), role = self.entities_and_times(frame), self.dense.role
        values = self.encoder.transform(frame)[:, self.dense.source]
        flags = values[:, role != NUMBER]
        values[:, role != NUMBER] = np.where(role[role != NUMBER] < 0, np.isnan(flags), flags == role[role != NUMBER])
        rows = np.flatnonzero(np.isfinite(times))
        return SeriesRows.unscored(self.names, entities[rows], times[rows], values[rows].clip(-1e100, 1e100)), rows

    def for_source(self, source: SourceFormat) -> SeriesColumns:
        time = replace(self.time, date_order=source.date_orders.get(self.time.column))
        return replace(self, time=time, encoder=self.encoder.for_source(source))


def entities_in(frame: pd.DataFrame, name: str | None) -> np.ndarray:
    if not name:
        return np.full(len(frame), "", object)
    codes, labels = to_labels(frame[name])
    return np.array([*(label.strip() for label in labels), ""], object)[codes]


def time_feature(column: pd.Series) -> Feature | None:
    """None unless it holds dates or numbers, if only as text."""
    kinds = ("number", "date") if (kind := kind_of(column)) == "text" else (kind,) * (kind in ("number", "date"))
    return next((Feature(str(column.name), kind) for kind in kinds if not to_measure(column, kind)[1].any()), None)


def learn_columns(frame: pd.DataFrame, time: Feature, entity: str | None) -> SeriesColumns:
    counters = dict.fromkeys(counters_among(frame, time, entity), COUNTS_UP)
    encoder, dropped = learn_encoder(
        frame.drop(columns=[time.column, *filter(None, [entity]), *counters]), constants=True
    )
    dropped |= counters
    if not encoder.features:
        raise InputError(
            f"No column is left to learn from: {listed(f'{name} {why}' for name, why in dropped.items()) or 'none'}."
        )
    sample = encoder.transform(frame.iloc[sample_rows(len(frame), STUDIED_ROWS)])
    return SeriesColumns(time, entity, encoder, learn_dense(sample, encoder, max_labels=MAX_LABELS, for_weights=False))


@dataclass(frozen=True)
class _Steps:
    """The steps in time within each entity, between the rows `before` and `after`."""

    sizes: np.ndarray
    before: np.ndarray
    after: np.ndarray
    is_long: bool

    @classmethod
    def of(cls, entities: np.ndarray, times: np.ndarray) -> _Steps:
        known = np.flatnonzero(np.isfinite(times))
        codes = pd.factorize(entities[known])[0]
        order = np.lexsort((times[known], codes))
        is_step, rows = np.diff(codes[order]) == 0, known[order]
        is_long = len(known) >= LEAST_ROWS and np.mean(np.bincount(codes)[codes] >= LEAST_LENGTH) > 0.5
        return cls(np.diff(times[rows])[is_step], rows[:-1][is_step], rows[1:][is_step], bool(is_long))

    @property
    def are_distinct(self) -> bool:
        """Whether the entities are long, and seldom have two rows at one time."""
        return self.is_long and bool(np.mean(self.sizes > 0) > 0.9)

    @property
    def regularity(self) -> float:
        usual = np.median(self.sizes) if self.are_distinct else np.nan
        return float(np.mean(np.abs(self.sizes - usual) <= usual / 10)) if usual > 0 else 0.0


def cadence_of(readings: SeriesRows, is_dated: bool) -> Cadence:
    steps = _Steps.of(readings.entities, readings.times).sizes
    if not (steps > 0).any():
        raise InputError("No series has rows at two times, so there is no past to score a row against.")
    return Cadence.of(steps[steps > 0], is_dated)


def is_series(frame: pd.DataFrame, time: str, entity: str | None) -> bool:
    """Whether the rows are readings, at regular times or each like the last, and not separate events such as sales."""
    if not (feature := time_feature(frame[time])):
        return False
    steps = _Steps.of(entities_in(frame, entity), feature.encode(frame[time]))
    if not steps.are_distinct or steps.regularity >= REGULAR:
        return steps.are_distinct
    pairs = sample_rows(len(steps.sizes), 5000)
    numbers = frame.select_dtypes("number").drop(columns=[time, entity], errors="ignore")
    numbers = numbers[[name for name in numbers if not sounds_like_id(str(name)) and numbers[name].nunique() > 1]]
    before, after = (
        numbers.iloc[rows[pairs]].astype(float).rank().reset_index(drop=True) for rows in (steps.before, steps.after)
    )
    with np.errstate(invalid="ignore", divide="ignore"):
        return bool((before.corrwith(after) > max(CORRELATED, 4 / np.sqrt(len(pairs)))).any())


def _is_clock(column: pd.Series) -> bool:
    """Whether it says when in the day or the year, which would cut one series into many."""
    is_written = column.dropna().head(50).astype("str").str.fullmatch(r"\d\d?([:.]\d\d){1,2}(\s*[AaPp][Mm])?").all()
    return sounds_like_calendar_part(str(column.name)) or (kind_of(column) == "text" and bool(is_written))


def counters_among(frame: pd.DataFrame, time: Feature, entity: str | None) -> list[str]:
    """The columns that all but always rise, such as an uptime. They have no level."""
    steps = _Steps.of(entities_in(frame, entity), time.encode(frame[time.column]))
    pairs, numbers = sample_rows(len(steps.sizes), 5000), frame.select_dtypes("number")
    before, after = (numbers.iloc[rows[pairs]].to_numpy(float, na_value=np.nan) for rows in (steps.before, steps.after))
    rises, falls = ((after > before).sum(axis=0), (after < before).sum(axis=0))
    is_counter = (rises > len(pairs) / 2) & (falls < 0.01 * rises)
    return [str(name) for name in numbers.columns[is_counter] if name not in (time.column, entity)]


def find_entity(frame: pd.DataFrame, time: str) -> str | None:
    """The column that divides the rows into series: within its values, times are distinct or regular, and else not."""
    if not (feature := time_feature(frame[time])):
        return None
    times = feature.encode(frame[time])
    rows = np.argsort(times, kind="stable")[-STUDIED_ROWS:]
    frame, times = frame.iloc[rows], times[rows]

    def fitness(name: str | None) -> float:
        steps = _Steps.of(entities_in(frame, name), times)
        return steps.are_distinct * (1 + steps.regularity)

    named = [name for name in map(str, frame.columns) if sounds_like_id(name) or sounds_like_origin(name)]
    others = [
        name for name in map(str, frame.columns) if kind_of(frame[name]) == "text" or frame[name].dtype.kind in "iu"
    ]
    counts = {name: frame[name].nunique() for name in (*named, *others) if name != time and not _is_clock(frame[name])}
    fitting = [name for name, count in counts.items() if 2 <= count <= len(frame) / LEAST_LENGTH]
    scores = {name: fitness(name) for name in sorted(fitting, key=lambda name: (name not in named, counts[name]))}
    whole = fitness(None)
    for name, score in scores.items():
        # Stacked files follow one another, and turns interleave, so a column that is named for an origin need only tie.
        is_origin = sounds_like_origin(name) and score >= whole - 0.05 and score > 0
        if (is_origin or score > whole + 0.2) and score >= max(scores.values()) - 0.05:
            return name
    return None
