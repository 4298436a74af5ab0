"""Every way in which rows are divided into folds or held out.

The holdouts of a retraining run depend on each row's key and the seed, so a row stays on its side from run to run. The
folds within one fit need only be the same for the same rows and seed.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from .tables.encoding import DAY
from .tables.keys import find_key, hash_rows, number_repeats, unit_interval

TRAIN, VALIDATION, TEST = 0, 1, 2
FOLDS = 5
TIME_BLOCKS = 20
# A test in time reaches back for so many labelled events, and leaves at least this share of the rows to learn from.
TESTED_EVENTS, LEAST_TRAINING_SHARE = 10, 0.3
# Above this many rows, one validation part is as good as cross-validation. It has at most MAX_VALIDATION_ROWS.
CROSS_VALIDATE_UP_TO, MAX_VALIDATION_ROWS = 20_000, 40_000
# With a smaller share of distinct rows, equal rows are a sample of a few kinds and not duplicates.
MIN_DISTINCT_SHARE = 0.2
WEEK = 7 * DAY
# A smaller time only puts rows in order, and does not say how old they are.
EARLIEST_DATE = 1e8
# With so many users in a period, a comparison of rankings is no longer thin evidence.
PERIOD_USERS = 100


@dataclass(frozen=True)
class Split:
    """The rows that passed the gate, each with its key and its part. The index of `frame` is the source position."""

    frame: pd.DataFrame
    keys: np.ndarray
    part: np.ndarray
    # Rows with the same number here are not independent, so the bootstrap draws them together.
    units: np.ndarray | None = None
    # Why a row is not learned from, by position in the source.
    removed: dict[int, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    @cached_property
    def kept(self) -> np.ndarray:
        return ~self.frame.index.isin(list(self.removed))

    def mask(self, *parts: int) -> np.ndarray:
        """The rows of these parts, less the removed ones. Test rows are never removed."""
        return np.isin(self.part, parts) & (self.kept | (self.part == TEST))


def row_keys(frame: pd.DataFrame, ignore: list[str]) -> np.ndarray:
    """A hash of each row's id, else of its feature values, so that duplicates stay together."""
    features = frame.drop(columns=ignore)
    key = find_key(features)
    keys = hash_rows(features[[key]] if key else features)
    # A kind of row that was held out with all of its copies could not be learned.
    sample = keys[:20_000]
    return number_repeats(keys) if len(pd.unique(sample)) < MIN_DISTINCT_SHARE * len(sample) else keys


def hash_folds(keys: np.ndarray, seed: int, n_folds: int = FOLDS) -> np.ndarray:
    """A fold for each key, whatever other keys there are."""
    return (unit_interval(keys, seed) * n_folds).astype(int)


def group_folds(groups: np.ndarray, seed: int) -> np.ndarray:
    """A fold for each row, by the hash of its group. Folds that no group falls in are skipped."""
    used, folds = np.unique(hash_folds(groups, seed), return_inverse=True)
    return folds if len(used) > 2 else block_folds(groups)


def block_folds(blocks: np.ndarray) -> np.ndarray:
    """A fold for each row, with the blocks given to the folds in turn."""
    return np.unique(blocks, return_inverse=True)[1] % FOLDS


def stratified_folds(classes: np.ndarray, seed: int, n_folds: int = FOLDS) -> np.ndarray:
    """Shuffled folds over which each class is spread evenly."""
    order = np.random.default_rng(seed).permutation(len(classes))
    folds = np.empty(len(classes), int)
    folds[order[np.argsort(classes[order], kind="stable")]] = np.arange(len(classes)) % n_folds
    return folds


def anomaly_folds(is_anomaly: np.ndarray, time_blocks: np.ndarray | None, seed: int) -> np.ndarray:
    """Folds of whole time blocks, as neighbouring readings are too alike to test each other; else stratified."""
    return stratified_folds(is_anomaly, seed) if time_blocks is None else block_folds(time_blocks)


def unshuffled_folds(n_rows: int, classes: np.ndarray | None) -> np.ndarray:
    """The folds of scikit-learn's `KFold`, or with `classes` of its `StratifiedKFold`."""
    in_turn = np.arange(n_rows) % FOLDS
    if classes is None:
        return np.sort(in_turn)
    codes, folds = pd.factorize(classes)[0], np.empty(n_rows, int)
    for code in range(codes.max() + 1):
        folds[codes == code] = np.sort(in_turn[np.sort(codes) == code])
    return folds


def validation_folds(
    target: np.ndarray, n_classes: int, seed: int, units: np.ndarray | None = None, n_folds: int = FOLDS
) -> np.ndarray:
    """Stratified folds that keep each unit whole. A large table gets only fold 0, and -1 for every other row."""
    is_large = len(target) > CROSS_VALIDATE_UP_TO
    n_folds = max(8, len(target) // MAX_VALIDATION_ROWS) if is_large else n_folds
    if units is not None and units.max() >= 2:
        folds = np.random.default_rng(seed).permutation(units.max() + 1)[units] % n_folds
    else:
        folds = stratified_folds(target.astype(np.int8) if n_classes else np.zeros(len(target), bool), seed, n_folds)
    return np.where(folds == 0, 0, -1) if is_large else folds


def equal_blocks(order: np.ndarray, count: int) -> np.ndarray:
    """Cut the rows, sorted by `order`, into `count` consecutive blocks of equal size."""
    return np.argsort(np.argsort(order, kind="stable")) * count // max(1, len(order))


def random_holdout(rows: np.ndarray, one_in: int, seed: int) -> np.ndarray:
    """A mask of one in `one_in` of the rows in the mask `rows`."""
    shuffled, held = np.random.default_rng(seed).permutation(np.flatnonzero(rows)), np.zeros(len(rows), bool)
    held[shuffled[: len(shuffled) // one_in]] = True
    return held


def systematic_holdout(n_rows: int, one_in: int) -> np.ndarray:
    """A mask of every `one_in`-th row."""
    return np.arange(n_rows) % one_in == 0


def newest_holdout(times: np.ndarray) -> np.ndarray:
    """A mask of the newest fifth. If the last period has more rows than that, it is held out whole."""
    held = times > np.quantile(times, 1 - 1 / FOLDS, method="lower")
    return held if held.any() else (times == times.max()) & (times > times.min())


def present_of(times: np.ndarray) -> float:
    """The time that the rows run up to. A few that are dated far beyond the rest do not move it."""
    nearly = np.nanquantile(times, 0.999, method="lower")
    return float(times[times <= nearly + max(WEEK, 0.02 * (nearly - np.nanmin(times)))].max())


@dataclass(frozen=True)
class TimeSpan:
    """The times after `start`, up to `end`."""

    start: float
    end: float

    @property
    def length(self) -> float:
        return self.end - self.start

    def earlier(self, periods: int) -> TimeSpan:
        return TimeSpan(self.start - periods * self.length, self.end - periods * self.length)


def last_period(times: np.ndarray, users: np.ndarray, length: float | None = None) -> TimeSpan | None:
    """The period that one cut in time holds out, or None if the times allow no cut.

    Unless its `length` is given, it is a week: doubled until it has enough `users`, or made shorter in a short log, so
    that it has at most a quarter of the rows. A user of -1 does not count.
    """
    if np.isnan(times).all():
        return None
    end, fifth = present_of(times), float(np.nanquantile(times, 1 - 1 / FOLDS, method="lower"))
    if not length:
        longest = end - np.nanquantile(times, 0.75, method="lower")
        length = next((each for each in (WEEK, DAY) if each <= longest and end > EARLIEST_DATE), 0)
        while 0 < 2 * length <= longest and len(np.unique(users[(times > end - length) & (users >= 0)])) < PERIOD_USERS:
            length *= 2
    start = end - length if length else min(fifth, times[times < end].max(initial=-np.inf))
    return TimeSpan(float(start), end) if np.mean(times <= start) >= LEAST_TRAINING_SHARE else None


def newest_with_events(times: np.ndarray, event_starts: np.ndarray, longest: float) -> np.ndarray:
    """A mask of the newest fifth, or of the last `longest` of time if that is less.

    It reaches back for a few events, to a fifth at most, and if it still has none, for the last one.
    """
    fifth = newest_holdout(times)
    if not fifth.any():
        return fifth
    start, starts = times[fifth].min(), np.sort(event_starts)
    cut = max(start, min(np.quantile(times, 0.999, method="lower") - longest, *starts[-TESTED_EVENTS:][:1], np.inf))
    if len(starts) and starts[-1] < cut and np.mean(times < starts[-1]) >= LEAST_TRAINING_SHARE:
        cut = starts[-1]
    if cut in starts:  # with some of the normal rows that led up to it
        cut = max(np.quantile(times[times <= cut], 0.85, method="lower"), start if cut >= start else -np.inf)
    return times >= cut


def parts_by_hash(keys: np.ndarray, is_anomaly: np.ndarray, seed: int, swap: bool) -> np.ndarray:
    """Normal rows go 60/20/20 to training, validation and test, and anomalies half each to the last two.

    `swap` exchanges validation and test.
    """
    test, validation = (VALIDATION, TEST) if swap else (TEST, VALIDATION)
    part = np.array([test, validation, TRAIN, TRAIN, TRAIN])[hash_folds(keys, seed)]
    halves = hash_folds(keys[is_anomaly], seed, 2)
    if len(halves) > 1 and np.ptp(halves) == 0:
        halves = equal_blocks(keys[is_anomaly], 2)
    part[is_anomaly] = np.array([test, validation])[halves]
    return part


def parts_by_time(times: np.ndarray, is_anomaly: np.ndarray, is_test: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's part and block of time. Before the test rows, the anomalies and every fourth block validate."""
    blocks = np.zeros(len(times), int)
    for first, rows in enumerate((~is_test & ~is_anomaly, ~is_test & is_anomaly, is_test)):
        blocks[rows] = first * TIME_BLOCKS + equal_blocks(times[rows], TIME_BLOCKS)
    return np.where(is_test, TEST, np.where(is_anomaly | (blocks % 4 == 1), VALIDATION, TRAIN)), blocks


def fifth_of_each_user(users: np.ndarray, seed: int) -> np.ndarray:
    """A mask of a random fifth of each user's rows, rounded to the nearest."""
    order = np.lexsort((np.random.default_rng(seed).random(len(users)), users))
    counts = np.bincount(users)
    held = np.empty(len(users), bool)
    held[order] = np.repeat(np.cumsum(counts) - (counts + FOLDS // 2) // FOLDS, counts) <= np.arange(len(users))
    return held
