"""What to expect of each entity at each time: its level, its season and its spread."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ...splitting import FOLDS, equal_blocks
from ...stored.form import Stored
from ...tables.encoding import CALENDAR, DAY
from .readings import Timeline
from .trailing import LEVEL, trailing_quantile

# An entity with fewer normal rows has no baseline of its own.
LEAST_ROWS = 20
# A known entity's level starts from so many samples at its learned centre.
PRIOR_SAMPLES = 32
# A column wanders if this share of its variance is between stretches of time. Its level is then that of its last rows.
WANDERING, SHORT_ROWS = 0.45, 64
# A season is tried with slots of these minutes. It must take this share off the error of every simpler one.
SLOT_MINUTES, SEASON_GAIN = (1440, 60, 20, 5), 0.02
# For each kind of week, the kind of day from Monday to Sunday, and the days of rows that it takes to learn.
WEEKS = (((0,) * 7, 3), ((0, 0, 0, 0, 0, 1, 1), 9), (tuple(range(7)), 14))
STUDIED_ROWS = 30_000
# The spread is learned for each of so many parts of the day.
DAY_PARTS = 8
# Whole numbers have at least this spread, so that one more of something rare is no anomaly.
LEAST_COUNT_SPREAD = 0.4
LIMIT = 1e6


@dataclass(frozen=True, eq=False)
class Season(Stored):
    """For these columns, how far each entity is from its level in each slot of each kind of day."""

    days: tuple[int, ...]
    minutes: int
    columns: np.ndarray
    offsets: np.ndarray

    def cells(self, entities: np.ndarray, times: np.ndarray) -> np.ndarray:
        """Each row's place in `offsets`."""
        per_day, kinds = 1440 // self.minutes, np.array(self.days)
        day = entities * (kinds.max() + 1) + kinds[CALENDAR["weekday"](times).astype(int)]
        return day * per_day + (times % DAY // (60 * self.minutes)).astype(int)


@dataclass(frozen=True, eq=False)
class Baselines(Stored):
    """The arrays have a row for each of `entities`. The last row of `spreads` is for any other entity."""

    entities: np.ndarray
    centres: np.ndarray
    seasons: tuple[Season, ...]
    wanders: np.ndarray
    # By entity, part of the day and column.
    spreads: np.ndarray

    def places(self, line: Timeline) -> np.ndarray:
        """Each row's position among `entities`, or -1."""
        names = pd.Index(line.readings.entities[line.is_first], dtype=object)
        return pd.Index(self.entities, dtype=object).get_indexer(names)[line.readings.codes]

    def seasonal(self, line: Timeline) -> np.ndarray:
        places, found = self.places(line), np.zeros(line.readings.values.shape)
        known = np.flatnonzero(places >= 0)
        for season in self.seasons:
            found[np.ix_(known, season.columns)] = season.offsets[
                season.cells(places[known], line.readings.times[known])
            ]
        return found

    def expected(self, line: Timeline, seasonal: np.ndarray | None = None) -> np.ndarray:
        """For each cell, from earlier rows only."""
        places = self.places(line)
        usual = np.where(places[:, None] >= 0, self.centres[places], 0)
        usual += self.seasonal(line) if seasonal is None else seasonal
        rest, prior = line.readings.values - usual, np.where(places >= 0, PRIOR_SAMPLES, 0)
        level = trailing_quantile(rest, line.is_first, line.is_sample, line.cadence.samples, LEVEL, prior)
        if self.wanders.any():
            every = np.ones(len(rest), bool)
            level[:, self.wanders] = trailing_quantile(
                rest[:, self.wanders], line.is_first, every, SHORT_ROWS, 0.5, 0 * prior
            )
        return usual + level

    def deviations(self, line: Timeline, expected: np.ndarray) -> np.ndarray:
        """In units of the spread. A missing value is as expected, and so is the first row of a new entity."""
        places = self.places(line)
        found = (line.readings.values - expected) / self.spreads[places, _day_parts(line)]
        found[line.is_first & (places < 0)] = 0
        return np.clip(np.nan_to_num(found), -LIMIT, LIMIT)


def _day_parts(line: Timeline) -> np.ndarray:
    return (line.readings.times % DAY * DAY_PARTS // DAY).astype(int) * line.cadence.is_dated


def _medians(values: np.ndarray, cells: np.ndarray, count: int) -> np.ndarray:
    """A row for each of `count` cells, with 0 where one has no value."""
    found, medians = np.zeros((count, values.shape[1])), pd.DataFrame(values).groupby(cells, sort=False).median()
    found[medians.index] = np.nan_to_num(medians.to_numpy())
    return found


def _means(values: np.ndarray, cells: np.ndarray, count: int) -> np.ndarray:
    """NaN where a cell has no value."""
    return pd.DataFrame(values).groupby(cells).mean().reindex(range(count)).to_numpy()


def learn_baselines(line: Timeline, is_normal: np.ndarray) -> tuple[Baselines, np.ndarray]:
    """Also returns the expected values, with a season that was learned without each row's own day."""
    readings, width = line.readings, len(line.readings.names)
    is_known = np.bincount(readings.codes, is_normal) >= LEAST_ROWS
    nothing = np.empty(0)
    baselines = Baselines(readings.entities[line.is_first][is_known], nothing, (), np.zeros(width, bool), nothing)
    places, count = baselines.places(line), int(is_known.sum())
    rows = np.flatnonzero(is_normal & (places >= 0))
    baselines = replace(baselines, centres=_medians(readings.values[rows], places[rows], count))
    level, seasonal = baselines.centres[places], np.zeros(readings.values.shape)
    # A season is found best about the level, and a level without the season. A plain one comes first.
    for layouts in (_layouts(line, rows)[:2], _layouts(line, rows)):
        seasons, seasonal = _learn_seasons(line, readings.values - level, places, rows, layouts)
        level = baselines.expected(line, seasonal) - seasonal
    errors, stretches = (readings.values - level - seasonal)[rows], equal_blocks(readings.times[rows], FOLDS)
    baselines = replace(baselines, seasons=seasons, wanders=_wanders(errors, places[rows], stretches))
    expected = baselines.expected(line, seasonal) if baselines.wanders.any() else level + seasonal
    own = _spreads((readings.values - expected)[rows], places[rows], _day_parts(line)[rows], count)
    is_count = (np.nan_to_num(readings.values[rows]) % 1 == 0).all(axis=0)
    own = np.maximum(own, LEAST_COUNT_SPREAD * is_count)
    # Nothing is known of a new entity's season, so it may vary as much as any other does in all.
    widest = np.sqrt(_means((readings.values[rows] - baselines.centres[places[rows]]) ** 2, places[rows], count))
    other = np.fmax(np.fmax.reduce(widest), own.max(axis=(0, 1)))
    return replace(baselines, spreads=np.vstack([own, np.tile(other, (1, DAY_PARTS, 1))])), expected


def _layouts(line: Timeline, rows: np.ndarray) -> list[Season]:
    """The seasons that the rows are long and fine enough for, the simplest first."""
    days, step = np.ptp(line.readings.times[rows]) / DAY * line.cadence.is_dated, line.cadence.step / 60
    fine_enough = [minutes for minutes, coarser in zip(SLOT_MINUTES, (np.inf, *SLOT_MINUTES)) if step < coarser]
    return [
        Season(week, minutes, np.empty(0, int), np.empty(0))
        for week, least in WEEKS
        for minutes in fine_enough
        if days >= least and step <= 1440 and (max(week) or minutes < 1440)
    ]


def _out_of_fold(rest: np.ndarray, cells: np.ndarray, days: np.ndarray, is_learned: np.ndarray) -> np.ndarray:
    found = np.zeros(rest.shape)
    for is_held in (days % FOLDS == fold for fold in range(FOLDS)):
        others = is_learned & ~is_held
        found[is_held] = _medians(rest[others], cells[others], cells.max() + 1)[cells[is_held]]
    return found


def _learn_seasons(
    line: Timeline, rest: np.ndarray, places: np.ndarray, rows: np.ndarray, layouts: list[Season]
) -> tuple[tuple[Season, ...], np.ndarray]:
    """For each column the layout that best predicts days that it did not see, if any does better than none."""
    times, seasonal = line.readings.times, np.zeros(rest.shape)
    studied = rows[places[rows] % -(-len(rows) // STUDIED_ROWS) == 0]
    sample = np.nan_to_num(rest[studied])
    # So that each entity counts alike, whatever its size.
    sizes = _means(np.abs(sample), places[studied], places.max() + 1)[places[studied]] + 1e-300
    best, chosen = (np.abs(sample) / sizes).mean(axis=0), np.full(rest.shape[1], -1)
    for index, layout in enumerate(layouts):
        cells = layout.cells(places[studied], times[studied])
        guesses = _out_of_fold(sample, cells, times[studied] // DAY, np.ones(len(sample), bool))
        error = (np.abs(sample - guesses) / sizes).mean(axis=0)
        is_better = error < (1 - SEASON_GAIN) * best
        best[is_better], chosen[is_better] = error[is_better], index
    known, seasons = np.flatnonzero(places >= 0), []
    for index in np.unique(chosen[chosen >= 0]).tolist():
        layout, columns, is_learned = layouts[index], np.flatnonzero(chosen == index), np.isin(known, rows)
        cells, own = layout.cells(places[known], times[known]), rest[np.ix_(known, columns)]
        seasonal[np.ix_(known, columns)] = _out_of_fold(own, cells, times[known] // DAY, is_learned)
        count = (places.max() + 1) * (max(layout.days) + 1) * 1440 // layout.minutes
        seasons.append(replace(layout, columns=columns, offsets=_medians(own[is_learned], cells[is_learned], count)))
    return tuple(seasons), seasonal


def _wanders(errors: np.ndarray, places: np.ndarray, stretches: np.ndarray) -> np.ndarray:
    """A mask of the columns that do in most entities."""
    count, cells = places.max() + 1, places * FOLDS + stretches
    if len(errors) < count * FOLDS * SHORT_ROWS / 2:
        return np.zeros(errors.shape[1], bool)
    middles = _medians(errors, cells, count * FOLDS)[cells]
    overall = _means(errors, places, count)[places]
    within, total = (_means((errors - centre) ** 2, places, count) for centre in (middles, overall))
    return np.mean(within < (1 - WANDERING) * total, axis=0) > 0.5


def _spreads(errors: np.ndarray, places: np.ndarray, parts: np.ndarray, count: int) -> np.ndarray:
    """Half of each variance is the entity's own over the whole day. What never varied has the others' spread, or 1."""
    whole = np.nan_to_num(_means(errors**2, places, count))
    pooled = whole.mean(axis=0)
    whole = np.where(whole > 0, whole, np.where(pooled > 0, pooled, 1))[:, None]
    by_part = _means(errors**2, places * DAY_PARTS + parts, count * DAY_PARTS).reshape(count, DAY_PARTS, -1)
    return np.sqrt((np.where(np.isnan(by_part), whole, by_part) + whole) / 2)
