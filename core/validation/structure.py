"""Checks on a batch's shape: new columns and codes, duplicates, low volume and stale dates."""

from collections.abc import Iterator
from statistics import median

import numpy as np
import pandas as pd

from ..errors import counted, figure, quoted
from ..numeric.positions import values_at
from ..tables.keys import is_repeat
from .case import Case
from .contract import History
from .findings import Finding
from .suite import usual_volume

LOW_VOLUME = 0.6
RESENT_ROWS, RESENT_SHARE, SELDOM = 20, 0.9, 0.25


def check_columns(case: Case) -> Iterator[Finding]:
    known = case.contract.terms.columns
    if known and (added := [name for name in case.batch.columns if name not in known]):
        message = (
            f"New columns: {case.listed_new(added)}. No check or model uses them until you run `sluicegate "
            "contract accept`."
        )
        yield Finding("drift", "new columns", message, tuple(added))
    for name, terms in case.batch.columns.items():
        if terms.missing_codes and terms.missing_codes != (known[name].missing_codes if name in known else []):
            count = int(case.batch.source[name].isin(terms.missing_codes).sum())
            message = (
                f"Column {quoted(name)}: {figure(terms.missing_codes[-1])} is taken as a missing-value code "
                f"({counted(count, 'cell')})."
            )
            yield Finding("drift", "code", message, (name,))


def check_duplicates(
    rows: np.ndarray, hashes: np.ndarray, copies: np.ndarray, history: History, rise: float
) -> Iterator[Finding]:
    """Of the `rows`, among the source's `hashes`. `copies` are those that repeat any earlier row."""
    repeats, usual = (
        is_repeat(own := values_at(hashes, rows)),
        max((each.duplicates for each in history.recent), default=None),
    )
    share = float(repeats.mean())
    counts = pd.Series(own).value_counts().to_numpy() if share >= 0.5 else np.ones(1, int)
    all_doubled = len(counts) >= (10 if usual is None else 2) and not (counts % 2).any()
    if (all_doubled and (len(counts) >= 20 or (usual or 0) < 0.1)) or (
        usual is not None and repeats.sum() >= 3 and _like_for_like(own, share, usual, history) >= usual + rise
    ):
        suspects = rows[repeats]
    elif usual is not None and len(copies) >= max(3, (usual + rise) * len(hashes)):
        # A source that was written out twice has new rows that repeat nothing among themselves.
        suspects, share = copies, len(copies) / len(hashes)
    else:
        return
    expected = "every row is there twice" if usual is None else f"recent batches had at most {usual:.0%}"
    yield Finding("block", "duplicates", f"{share:.0%} of the rows are duplicates; {expected}.", (), suspects)


def check_resent(rows: np.ndarray, copies: np.ndarray, hashes: np.ndarray, ids: np.ndarray) -> Iterator[Finding]:
    """New `rows` that are nearly all `copies` of earlier ones, in a table whose rows seldom coincide."""
    if len(copies) >= max(RESENT_ROWS, RESENT_SHARE * len(rows)):
        usual = (np.count_nonzero(hashes != ids) - len(copies)) / max(1, len(ids) - len(rows))
        if usual < SELDOM:
            message = f"{len(copies) / len(rows):.0%} of the new rows repeat earlier ones; before, {usual:.0%} did."
            yield Finding("block", "duplicates", message, (), copies)


def _like_for_like(hashes: np.ndarray, share: float, usual: float, history: History) -> float:
    """Where rows can coincide, more rows coincide more often, so compare as many as earlier batches had."""
    rows = max(profile.rows for profile in history.recent)
    if usual and len(hashes) > 2 * rows:
        return float(is_repeat(np.random.default_rng(0).permutation(hashes)[:rows]).mean())
    return share


def check_volume(case: Case) -> Iterator[Finding]:
    rows = len(case.positions)
    if (usual := usual_volume(case.history, case.whole)) and rows < LOW_VOLUME * min(median(usual), case.usual_then):
        message = f"The batch has {counted(rows, 'row')}; recent ones had about {median(usual):,.0f}."
        yield Finding("drift", "low volume", message)


def check_freshness(case: Case) -> Iterator[Finding]:
    def day(seconds: float) -> str:
        return str(np.datetime64(int(seconds), "s")).replace("T", " ").removesuffix(" 00:00:00")

    dates = [name for name, terms in case.batch.columns.items() if terms.kind == "date"]
    for name in dates:
        newest = case.profile.columns[name].high
        past = [profile.high or 0 for profile in case.history.with_values(name)]
        steps = np.diff(past)
        if newest is not None and past and (steps >= 0).all() and newest < past[-1] + 0.1 * min(steps, default=0):
            message = (
                f"Column {quoted(name)} is stale: its newest date is {day(newest)}, "
                f"and the last batch reached {day(past[-1])}."
            )
            yield Finding("drift", "stale", message, (name,))
