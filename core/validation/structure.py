"""Checks on a batch's shape: unreadable cells, ragged and held rows, new columns, duplicates, volume and age."""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from statistics import median

import numpy as np
import pandas as pd

from ..errors import counted, figure, listed, quoted
from ..tables.keys import is_among, is_repeat
from .case import Case
from .findings import Finding
from .suite import usual_volume

LOW_VOLUME = 0.6


def check_cells(case: Case, malformed: Mapping[int, str]) -> Iterator[Finding]:
    ragged = np.array([row for row in malformed if not case.growth.held[row]], dtype=int)
    if len(ragged):
        message = f"{counted(len(ragged), 'row')} cannot be lined up with the header: {malformed[ragged[0]]}."
        if case.are_few(ragged[case.growth.new[ragged]], case.limits.max_quarantined):
            yield Finding("quarantine", "ragged", message, (), ragged, tuple(malformed[row] for row in ragged))
        else:
            yield Finding("block", "ragged", f"{message} Values that hold the separator need quotes.", (), ragged)
    for name, unreadable in case.batch.unreadable.items():
        rows = np.setdiff1d(np.flatnonzero(unreadable & ~case.growth.held), ragged, assume_unique=True)
        terms, cells = case.batch.columns[name], case.batch.source[name].iloc[rows]
        if not len(rows) or (case.contract.terms.columns and name not in case.contract.terms.columns):
            continue
        found = (
            f"Column {quoted(name)}: {counted(len(rows), 'value')} cannot be read as a {terms.kind}, "
            f"such as {quoted(cells.iloc[0])}"
        )
        if case.are_few(rows[case.growth.new[rows]], terms.max_unreadable):
            reasons = tuple(f"{name} {quoted(cell)} is not a {terms.kind}" for cell in cells)
            yield Finding("quarantine", "unreadable", f"{found}.", (name,), rows, reasons)
        else:
            share = f"That is {case.judged[rows].sum() / case.judged.sum():.0%} of the batch"
            yield Finding(
                "block",
                "unreadable",
                f"{found}. {share}; the contract allows {terms.max_unreadable:.0%}.",
                (name,),
                rows,
            )


def check_columns(case: Case) -> Iterator[Finding]:
    known = case.contract.terms.columns
    if known and (added := [name for name in case.batch.columns if name not in known]):
        message = (
            f"New columns: {listed(added)}. No check or model uses them until you run `sluicegate contract accept`."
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


def check_held(case: Case) -> Iterator[Finding]:
    for batch in case.growth.still_held:
        rows = np.flatnonzero(is_among(case.growth.keys, batch.rows))
        message = f"{counted(len(rows), 'row')} that the gate blocked earlier are still in the source. {batch.reason}"
        if case.growth.new.any():
            yield Finding("quarantine", "held", message, (), rows, (f"blocked earlier: {batch.reason}",) * len(rows))
        else:
            yield Finding("block", "held", message)


def check_duplicates(case: Case) -> Iterator[Finding]:
    hashes = case.hashes_of(case.judged)
    scopes = [(case.judged, case.profile.duplicates)]
    if case.growth.appended:
        # A source that was written out twice has new rows that repeat nothing among themselves.
        everything = ~case.growth.held
        copies = is_repeat(case.batch.row_hashes) & case.growth.new
        scopes.append((everything, copies.sum() / everything.sum()))
    usual = max((profile.duplicates for profile in case.history.recent), default=None)
    for scope, share in scopes:
        if not share:
            continue
        counts = pd.Series(hashes).value_counts().to_numpy() if share >= 0.5 else np.ones(1, int)
        all_doubled = scope is case.judged and len(counts) >= (10 if usual is None else 2) and not (counts % 2).any()
        all_doubled &= len(counts) >= 20 or (usual or 0) < 0.1
        if all_doubled or (usual is not None and _rose(case, share, usual, scope)):
            expected = "every row is there twice" if usual is None else f"recent batches had at most {usual:.0%}"
            rows = np.flatnonzero(scope)[is_repeat(case.batch.row_hashes[scope])]
            yield Finding(
                "block",
                "duplicates",
                f"{share:.0%} of the rows are duplicates; {expected}.",
                (),
                rows[case.growth.new[rows]],
            )
            return


def _rose(case: Case, share: float, usual: float, scope: np.ndarray) -> bool:
    """Where rows can coincide, more rows coincide more often, so compare as many as earlier batches had."""
    rows = max(profile.rows for profile in case.history.recent)
    if usual and scope is case.judged and scope.sum() > 2 * rows:
        share = float(is_repeat(np.random.default_rng(0).permutation(case.batch.row_hashes[scope])[:rows]).mean())
    return share >= usual + case.limits.duplicate_rise and share * scope.sum() >= 3


def check_volume(case: Case) -> Iterator[Finding]:
    rows, before = len(case.judged), len(case.contract.seen)
    grows = bool(case.history.recent) and not case.history.recent[-1].whole
    if (
        case.growth.seen_share > 0.99
        and rows < LOW_VOLUME * before
        and (grows or max(p.duplicates for p in case.history.recent) < 0.5)
    ):
        yield Finding("block", "volume", f"The source has lost rows and gained none: {rows:,} are left of {before:,}.")
    elif not case.growth.new.any():
        yield Finding("drift", "no new rows", "The source has no new rows.")
    elif (usual := usual_volume(case.history, case.profile.whole)) and case.profile.rows < LOW_VOLUME * median(usual):
        yield Finding(
            "drift",
            "low volume",
            f"The batch has {counted(case.profile.rows, 'row')}; recent ones had about {median(usual):,.0f}.",
        )


def check_freshness(case: Case, now: datetime | None) -> Iterator[Finding]:
    def day(seconds: float) -> str:
        return str(np.datetime64(int(seconds), "s")).replace("T", " ").removesuffix(" 00:00:00")

    dates = [name for name, terms in case.batch.columns.items() if terms.kind == "date"]
    for name in dates if case.growth.new.any() else []:
        newest = case.profile.columns[name].high
        past = [profile.high or 0 for profile in case.history.with_values(name)]
        steps = np.diff(past)
        if newest is not None and past and (steps >= 0).all() and newest < past[-1] + 0.1 * min(steps, default=0):
            message = (
                f"Column {quoted(name)} is stale: its newest date is {day(newest)}, "
                f"and the last batch reached {day(past[-1])}."
            )
            yield Finding("drift", "stale", message, (name,))
    allowed = case.limits.max_age_days
    if (
        now
        and allowed
        and (latest := {name: case.batch.frame[name].max() for name in dates if case.batch.frame[name].notna().any()})
    ):
        name = max(latest, key=lambda name: latest[name])
        if (age := (now.astimezone(UTC).replace(tzinfo=None) - latest[name]).total_seconds() / 86_400) > allowed:
            yield Finding(
                "block",
                "age",
                f"Column {quoted(name)}: the newest date is {age:,.1f} days old; the contract allows {allowed:g}.",
                (name,),
            )
