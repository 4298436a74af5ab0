"""How unusual the last rows of a series are, from their deviations from what was expected."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ...numeric.nearest_neighbours import build_index
from ...numeric.sampling import sample_rows
from ...outliers.ensemble import Ensemble, combine
from ...outliers.knn import NeighbourDistance
from ...outliers.mahalanobis import ellipsoid
from ...outliers.method import Scorer
from ...splitting import FOLDS, equal_blocks
from ...stored.form import Stored
from .readings import Timeline
from .trailing import trailing_mean, trailing_quantile, window_summaries

# The rows in the windows that are compared with their nearest normal ones, and in those that are judged by their mean.
SHAPE_WINDOWS, MEAN_WINDOWS, SHORT_WINDOW = (4, 16, 64), (4, 16), 4
REFERENCE_ROWS, NEIGHBOURS, ROWS_AT_ONCE = 1024, 3, 20_000
# A window is used if so many normal rows fill it.
LEAST_WINDOWS = 50
# A feature's scale is at least this share of what it is for independent noise. RIDGE is added to each variance.
LEAST_SCALE, RIDGE = 0.5, 0.01
# A row that is so many spreads out, and so many times as far as a later one, explains that one's windows.
WILD, WILDER = 8.0, 3.0
# A score has this share of the mean of so many before it.
SMOOTHING, SMOOTHED_ROWS = 0.3, 32
# What an entity's scores have reached for this share of its memory is usual for it.
LASTING = 0.3
# Single rows get this share of that allowance, as only some lasting changes make them noisier.
SINGLE_HABIT = 0.3
# A row is flagged for a long window only while its short ones are above this quantile of the normal ones, by this
# share of how far the long ones are above the threshold.
STILL_UNUSUAL, KEEPING_UP = 0.9, 0.25
# Its excess over the threshold is at most so many times theirs over that.
FADING = 3.0
# A jump is from the median of so many rows. Single rows have this share of the false alarms.
JUMP_ROWS, SINGLE_SHARE = 5, 0.2
# With fewer rows before it, a row is also judged by its own deviations.
YOUNG = 15
# What a limit is raised by if no row is expected above it, in standard deviations of a score.
MARGIN = 1.5


@dataclass(frozen=True, eq=False)
class Window(Stored):
    """Scores the summaries of the last `rows` rows: all four, or only the mean."""

    rows: int
    statistics: int
    centre: np.ndarray
    scale: np.ndarray
    scorer: Scorer

    def features(self, deviations: np.ndarray, at: np.ndarray) -> np.ndarray:
        """Standardised, by statistic and column."""
        return (window_summaries(deviations, at, self.rows)[:, : self.statistics] - self.centre) / self.scale

    def score(self, deviations: np.ndarray, at: np.ndarray, scorer: Scorer | None = None) -> np.ndarray:
        parts = (part for part in np.array_split(at, len(at) // ROWS_AT_ONCE + 1) if len(part))
        points = (self.features(deviations, part).reshape(len(part), -1) for part in parts)
        return np.concatenate([np.empty(0), *map((scorer or self.scorer).score, points)])


@dataclass(frozen=True, eq=False)
class Member(Stored):
    """A window whose score is a standardised logarithm."""

    window: Window
    scale: Ensemble

    def score(self, deviations: np.ndarray, at: np.ndarray) -> np.ndarray:
        return self.scale.standardise(self.window.score(deviations, at))


@dataclass(frozen=True)
class Evidence:
    """The standardised scores of some rows. A window that the rows before one do not fill scores 0."""

    windows: np.ndarray
    short: np.ndarray
    # Of the row's own deviations, and of its jump from the rows before it.
    single: np.ndarray
    # Whether an earlier row of its longest window was far wilder than it is.
    is_after_wild: np.ndarray

    @property
    def surprise(self) -> np.ndarray:
        """What later rows take from these. The mark of an earlier wild row is no lasting change."""
        return np.where(self.is_after_wild, np.minimum(self.windows, self.short), self.windows)


@dataclass(frozen=True, eq=False)
class SeriesScorer(Stored):
    """The limits are scores of normal rows: the usual, those at the false-alarm rate, and those of `STILL_UNUSUAL`."""

    members: tuple[Member, ...]
    singles: tuple[Member, Member]
    usual: float = 0.0
    limit: float = 0.0
    short_limit: float = 0.0
    single_limits: tuple[float, ...] = (0.0, 0.0)

    def evidence(self, line: Timeline, deviations: np.ndarray, at: np.ndarray) -> Evidence:
        def scored(member: Member, values: np.ndarray) -> np.ndarray:
            found, is_full = np.zeros(len(at)), line.ages[at] >= member.window.rows - 1
            found[is_full] = member.score(values, at[is_full])
            return found

        singles = [*map(scored, self.singles, (deviations, jumps(line, deviations)))]
        return self.joined(line, deviations, at, [scored(member, deviations) for member in self.members], singles)

    def joined(
        self,
        line: Timeline,
        deviations: np.ndarray,
        at: np.ndarray,
        windows: list[np.ndarray],
        singles: list[np.ndarray],
    ) -> Evidence:
        short = [scores for member, scores in zip(self.members, windows) if member.window.rows == SHORT_WINDOW]
        own, every = np.abs(deviations).max(axis=1), np.ones(len(deviations), bool)
        wildest = trailing_quantile(own[:, None], line.ages == 0, every, max(SHAPE_WINDOWS), 1.0, 0 * line.ages)
        is_after_wild = wildest[at, 0] > np.maximum(WILD, WILDER * own[at])
        return Evidence(np.mean(windows, axis=0), np.mean(short, axis=0), np.stack(singles, axis=1), is_after_wild)

    def excess(self, line: Timeline, evidence: Evidence, at: np.ndarray, is_unknown: np.ndarray) -> np.ndarray:
        """How far each row is above the threshold. The rows of `line` have their surprise by now.

        An unknown entity's season shows in its windows, so its rows are judged by their own deviations.
        """
        habit = self._habit(line)[at]
        sustained = smoothed(line, evidence, at) - habit - self.limit
        now = evidence.short - self.short_limit - KEEPING_UP * sustained
        now = np.where(evidence.is_after_wild, np.minimum(now, evidence.single[:, 0] - self.short_limit), now)
        # What is over leaves its mark on a long window. Such a row is not flagged, and ranks above the ordinary ones.
        faded = 0.01 * now / (1 + np.abs(sustained))
        sustained = np.where(sustained > 0, np.where(now > 0, np.minimum(sustained, FADING * now), faded), sustained)
        single = evidence.single - self.single_limits - SINGLE_HABIT * habit[:, None]
        sustained = np.where(is_unknown, single[:, 0], sustained)
        single[line.ages[at] >= YOUNG, 0] = single[line.ages[at] < JUMP_ROWS, 1] = -np.inf
        single = single.max(axis=1)
        return np.where((single > 0) | (line.ages[at] < SHORT_WINDOW - 1), np.maximum(sustained, single), sustained)

    def _habit(self, line: Timeline) -> np.ndarray:
        """How far the entity's scores have been above the usual for long, so that a lasting change is not endless."""
        count, surprise = line.cadence.samples, line.readings.surprise[:, None]
        prior = np.full(len(surprise), count)
        past = trailing_quantile(surprise, line.is_first, line.is_sample, count, 1 - LASTING, prior)
        return np.maximum(past[:, 0] - self.usual, 0)

    def calibrated(self, line: Timeline, evidence: Evidence, rows: np.ndarray, rate: float) -> SeriesScorer:
        """With the limits at which the share `rate` of these normal rows is flagged, and a margin if they are few."""

        def limit(scores: np.ndarray, share: float) -> float:
            # Flags come in runs, so few rows hold few independent ones, and the next rows go further than they did.
            margin = MARGIN / np.sqrt(1 + share * np.count_nonzero(rows))
            return float(np.quantile(scores[rows], 1 - share, method="higher") + margin)

        return replace(
            self,
            usual=float(np.quantile(evidence.windows[rows], 1 - LASTING)),
            limit=limit(smoothed(line, evidence, np.arange(len(rows))), (1 - SINGLE_SHARE) * rate),
            short_limit=float(np.quantile(evidence.short[rows], min(STILL_UNUSUAL, 1 - 5 * min(rate, 0.2)))),
            single_limits=tuple(limit(scores, SINGLE_SHARE * rate) for scores in evidence.single.T),
        )


def smoothed(line: Timeline, evidence: Evidence, at: np.ndarray) -> np.ndarray:
    lately = trailing_mean(line.readings.surprise, line.ages, SMOOTHED_ROWS)[at]
    return (1 - SMOOTHING) * evidence.windows + SMOOTHING * lately


def jumps(line: Timeline, deviations: np.ndarray) -> np.ndarray:
    every, prior = np.ones(len(deviations), bool), np.zeros(len(deviations), int)
    return deviations - trailing_quantile(deviations, line.ages == 0, every, JUMP_ROWS, 0.5, prior)


def _neighbours(points: np.ndarray) -> Scorer:
    return NeighbourDistance(build_index(points[sample_rows(len(points), REFERENCE_ROWS)]), NEIGHBOURS)


def _mahalanobis(points: np.ndarray) -> Scorer:
    return ellipsoid(points, RIDGE + np.maximum(0, 1 - points.var(axis=0)))


def _fit_member(
    line: Timeline, values: np.ndarray, is_normal: np.ndarray, rows: int, fit: Callable[[np.ndarray], Scorer], seed: int
) -> tuple[Member, np.ndarray]:
    """Also returns each row's score, by a fit without its own stretch of time."""
    full, statistics = np.flatnonzero(line.ages >= rows - 1), 4 if fit is _neighbours else 1
    normal, times = full[is_normal[full]], line.readings.times
    sample = normal[sample_rows(len(normal), ROWS_AT_ONCE, seed)]
    summaries = window_summaries(values, sample, rows)[:, :statistics]
    noise = np.array([rows**-0.5, (2 * rows) ** -0.5, 0.5, 0.5])
    centre, scale = summaries.mean(axis=0), np.maximum(summaries.std(axis=0), LEAST_SCALE * noise[:statistics, None])
    points = ((summaries - centre) / scale).reshape(len(sample), -1)
    window, folds = Window(rows, statistics, centre, scale, fit(points)), equal_blocks(times[sample], FOLDS)
    starts = [times[sample][folds == fold].min() for fold in range(1, FOLDS)]
    scores, own = np.zeros(len(values)), np.searchsorted(starts, times[full], side="right")
    for fold in range(FOLDS):
        scores[full[own == fold]] = window.score(values, full[own == fold], fit(points[folds != fold]))
    member = Member(window, combine([], [scores[normal]])[0])
    scores[full] = member.scale.standardise(scores[full])
    return member, scores


def fit_scorer(
    line: Timeline, deviations: np.ndarray, is_normal: np.ndarray, seed: int
) -> tuple[SeriesScorer, Evidence]:
    """Also returns the evidence on every row, out of fold."""
    kinds = [(rows, _neighbours) for rows in SHAPE_WINDOWS] + [(rows, _mahalanobis) for rows in MEAN_WINDOWS]
    members, windows = zip(
        *(
            _fit_member(line, deviations, is_normal, rows, fit, seed)
            for rows, fit in kinds
            if rows == SHORT_WINDOW
            or np.count_nonzero(is_normal & (line.ages >= rows - 1)) >= max(LEAST_WINDOWS, 3 * rows)
        )
    )
    singles, scores = zip(
        *(
            _fit_member(line, values, is_normal, 1, _mahalanobis, seed)
            for values in (deviations, jumps(line, deviations))
        )
    )
    scorer = SeriesScorer(members, singles)
    return scorer, scorer.joined(line, deviations, np.arange(len(deviations)), list(windows), list(scores))
