"""Flags that are close in time, and together more than false alarms make."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from ...outliers.reasons import MAX_NAMED
from .readings import Timeline
from .windows import LASTING, SHAPE_WINDOWS, SHORT_WINDOW

# An episode weighs at least this, and so many times as much as the heaviest run in most stretches of a series.
LEAST_WEIGHT, BEYOND, MOST = 12.0, 6.0, 0.7
STRETCHES, STRETCH_ROWS = 12, 50
# It persists once it has lasted this share of the time after which the model takes it as usual.
PERSISTING = 0.8
# And only if this share of its rows is flagged.
STEADY = 0.4
# By this share of the memory, an entity's level has followed a lasting change.
FOLLOWED = 0.55


@dataclass(frozen=True)
class Episode:
    """`entity` is empty for a single series. Dates are seconds since 1970."""

    entity: str
    start: float
    end: float
    drivers: tuple[str, ...] = ()
    # The highest excess over the threshold.
    peak: float = 0.0
    is_steady: bool = True


def runs_of(line: Timeline) -> list[np.ndarray]:
    """The positions of the flagged rows, run by run."""
    flagged = np.flatnonzero(line.readings.excess > 0)
    steps = np.diff(flagged)
    return np.split(flagged, np.flatnonzero((steps > line.cadence.pause) | (steps > line.ages[flagged[1:]])) + 1)[
        : len(flagged)
    ]


def weight_of(line: Timeline, run: np.ndarray) -> float:
    """Squares, with the highest counted for a whole short window, so that one far row outweighs many slight ones."""
    squares = np.square(line.readings.excess[run])
    return float(squares.sum() + (SHORT_WINDOW - 1) * squares.max())


def stretches_of(line: Timeline, rows: np.ndarray) -> np.ndarray:
    """For each row in the mask `rows`, the number of a stretch of its own entity's. The others have -1."""
    found, codes = np.full(len(rows), -1), line.readings.codes[rows]
    counts, earlier = np.bincount(codes)[codes], np.arange(len(codes)) - np.searchsorted(codes, codes)
    found[rows] = codes * STRETCHES + earlier * np.clip(counts // STRETCH_ROWS, 1, STRETCHES) // counts
    return found


def least_weight(line: Timeline, rows: np.ndarray) -> float:
    """What recurs among these rows is routine, however far out it is."""
    stretches = stretches_of(line, rows)
    heaviest = dict.fromkeys(np.unique(stretches[rows]).tolist(), 0.0)
    for run in (own for run in runs_of(line) if len(own := run[rows[run]])):
        heaviest[stretches[run[0]]] = max(heaviest[stretches[run[0]]], weight_of(line, run))
    return max(LEAST_WEIGHT, BEYOND * float(np.quantile(list(heaviest.values()), MOST, method="lower")))


def find_episodes(line: Timeline, least: float, drivers: np.ndarray | None = None) -> list[Episode]:
    """With each row's `drivers`, only those that have a row whose drivers are known, the oldest first."""
    readings, found = line.readings, []
    for run in (run for run in runs_of(line) if weight_of(line, run) >= least):
        own = [] if drivers is None else [names for names in drivers[run] if names]
        if own or drivers is None:
            start, end = readings.times[run[[0, -1]]].tolist()
            entity, peak = str(readings.entities[run[0]]), float(readings.excess[run].max())
            found.append(Episode(entity, start, end, _commonest(own), peak, len(run) > STEADY * int(np.ptp(run))))
    return sorted(found, key=lambda episode: episode.start)


def _commonest(drivers: Sequence[tuple[str, ...]]) -> tuple[str, ...]:
    counts = Counter(name for names in drivers for name in names).most_common(MAX_NAMED)
    return tuple(name for name, count in counts if count >= counts[0][1] / 3)


def persists(episode: Episode, memory: float) -> bool:
    return episode.is_steady and episode.end - episode.start >= PERSISTING * LASTING * memory


def rows_within(episodes: Iterable[Episode], entities: np.ndarray, times: np.ndarray) -> np.ndarray:
    """For each row, the position of its episode, or -1."""
    order, found = np.argsort(times, kind="stable"), np.full(len(times), -1)
    ordered = times[order]
    for place, episode in enumerate(episodes):
        rows = order[np.searchsorted(ordered, episode.start) : np.searchsorted(ordered, episode.end, "right")]
        found[rows[entities[rows] == episode.entity]] = place
    return found


def rows_touched(line: Timeline, episodes: Iterable[Episode]) -> np.ndarray:
    """A mask of their rows, of those that may have led up to them, and of those whose scores still show them."""
    step, memory = line.cadence.step, line.cadence.memory

    def widened(each: Episode) -> Episode:
        followed = each.start + FOLLOWED * memory if persists(each, memory) else each.end
        return Episode(each.entity, each.start - line.cadence.pause * step, max(followed, each.end))

    return with_aftermath(line, rows_within(map(widened, episodes), line.readings.entities, line.readings.times) >= 0)


def with_aftermath(line: Timeline, rows: np.ndarray) -> np.ndarray:
    """The mask `rows`, and the rows whose longest window has one of them."""
    places = np.arange(len(rows))
    since = places - np.maximum.accumulate(np.where(rows, places, -len(rows)))
    return since <= np.minimum(line.ages, max(SHAPE_WINDOWS) - 1)
