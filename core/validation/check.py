"""Judge one batch against a contract."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from datetime import datetime

import numpy as np
import pandas as pd

from ..tables.keys import find_key, is_among
from ..tables.table import Table
from ..tables.values import index_of, kind_of
from . import structure
from .batch import align
from .case import Case
from .contract import ColumnTerms, Contract, HeldBatch
from .distributions import check_distributions
from .findings import Finding, Observation, Outcome
from .growth import find_new_rows
from .sizes import check_sizes
from .swaps import check_swaps
from .temperatures import check_temperatures

MIN_KEY_ROWS, KEY_REPEATS = 100, 0.001
ORDER = {"block": 0, "quarantine": 1, "drift": 2}


def check_contract(
    batch: pd.DataFrame,
    contract: Contract,
    *,
    now: datetime | None = None,
    malformed: Mapping[int, str] | None = None,
    vouched: Collection[int] = (),
    supplement: bool = False,
    table: Table | None = None,
) -> Outcome:
    """Check a batch against a contract: quarantine bad rows, block a broken batch and report drift.

    Parameters
    ----------
    batch : DataFrame
        The batch.
    contract : Contract
        It is not changed.
    now : datetime, optional
        The present, for the limit `max_age_days`.
    malformed : mapping of int to str, optional
        By position, why the reader could not line a row up with the header.
    vouched : collection of int, optional
        The positions of rows that a person chose to keep.
    supplement : bool, default=False
        The batch is no fair sample, as a corrected quarantine file is not, so only its rows are judged.
    table : Table, optional
        What the flows read the batch from. With it, rules on text and dates see each cell as it was written.

    Returns
    -------
    Outcome
        `passed` is false only if the batch is blocked. `quarantined` has the reason for each bad row by index label,
        `findings` everything that was found, and `frame` the batch as models see it.

    Examples
    --------
    >>> import pandas as pd
    >>> from sluicegate.core.validation import check_contract, learn_contract
    >>> monday = pd.DataFrame({"price": [10 + n % 17 / 4 for n in range(200)]})
    >>> outcome = check_contract(monday * 100, learn_contract(monday))
    >>> outcome.passed, outcome.findings[0].check
    (False, 'size')
    """
    from .rules import check_rules  # loads Great Expectations, which reading a contract does not need

    aligned = align(batch, contract)
    case = Case(aligned, find_new_rows(aligned.row_hashes, contract, vouched), contract, table)
    if not len(aligned.frame):
        findings = [Finding("block", "empty", "The batch has no rows; at least one is expected.")]
    else:
        findings = [
            *check_rules(case),
            *structure.check_cells(case, malformed or {}),
            *structure.check_held(case),
            *structure.check_duplicates(case),
            *check_sample(case, now),
            *structure.check_volume(case),
        ]
    if supplement:
        findings = [
            f for f in findings if f.check in ("empty", "columns", "suite", "rule", "unreadable", "ragged", "size")
        ]
    findings = most_telling([sparing(finding, vouched) for finding in findings])
    frame = aligned.frame[
        [name for name in aligned.frame if name in contract.terms.columns or not contract.terms.columns]
    ]
    labels = index if (index := index_of(batch)) is not None and index.is_unique else None
    frame = frame if labels is None else frame.set_axis(labels)
    return Outcome(tuple(findings), frame, case.growth.keys, case.growth.new, observe(case, findings), labels)


def check_sample(case: Case, now: datetime | None) -> Iterator[Finding]:
    """The checks for which a sample of the rows will do."""
    for check in (structure.check_columns, check_swaps, check_sizes, check_temperatures, check_distributions):
        yield from check(case)
    yield from structure.check_freshness(case, now)


def sparing(finding: Finding, vouched: Collection[int]) -> Finding:
    """A person's word outweighs a learned bound, but not a written rule or a value that cannot be read."""
    if not len(vouched) or finding.effect != "quarantine" or finding.check not in ("range", "key", "held", "ragged"):
        return finding
    kept = ~np.isin(finding.rows, list(vouched))
    return replace(finding, rows=finding.rows[kept], reasons=tuple(np.array(finding.reasons, dtype=object)[kept]))


def most_telling(findings: list[Finding]) -> list[Finding]:
    """Blocks first, and one finding for a blocked column: a swap explains a change of size, which explains drift."""
    rank = {"held": 0, "columns": 0, "swap": 1, "unreadable": 2, "duplicates": 2, "size": 3}
    kept, explained = [], set()
    for finding in sorted(findings, key=lambda finding: (ORDER[finding.effect], rank.get(finding.check, 4))):
        repeats = finding.columns and explained.issuperset(finding.columns) and finding.check != "rule"
        if not repeats and (finding.effect != "quarantine" or len(finding.rows)):
            kept.append(finding)
        if finding.effect == "block":
            explained.update(finding.columns)
    return kept


def observe(case: Case, findings: list[Finding]) -> Observation:
    growth, frame = case.growth, case.batch.frame
    blocks = [finding for finding in findings if finding.effect == "block"]
    bad, stray = np.zeros(len(frame), bool), np.zeros(len(frame), bool)
    for finding in findings:
        bad[finding.rows] |= finding.effect == "quarantine"
        stray[finding.rows] |= finding.check == "range"
    good = case.judged & ~bad
    profile = None
    if (good & growth.new).any():
        profile = case.profile if (good == case.judged).all() else case.profile_of(good)
    # A key is looked for only when it can be adopted: on the first batch, or by accepting a blocked one.
    key = _key_of(frame) if blocks or not case.history.batches else None
    faults = tuple((finding.check, finding.columns) for finding in blocks)
    seen = growth.keys if blocks or not growth.held.any() else growth.keys[~growth.held]
    columns, held = _columns_if_accepted(case, blocks), _held_after(case, blocks)
    return Observation(profile, columns, key, seen, growth.keys[stray], held, faults, case.history.batches)


def _key_of(frame: pd.DataFrame) -> str | None:
    key = find_key(frame) if len(frame) >= MIN_KEY_ROWS else None
    return key if key and frame[key].dropna().duplicated().mean() <= KEY_REPEATS else None


def _columns_if_accepted(case: Case, blocks: list[Finding]) -> dict[str, ColumnTerms]:
    columns = dict(case.batch.columns)
    for name in (finding.columns[0] for finding in blocks if finding.check == "unreadable" and case.batch.unreadable):
        share = float(case.batch.unreadable[name][case.judged].mean())
        if share > 0.5 or (kind_of(case.batch.source[name]) == "text" and share > 0.3):
            columns[name] = ColumnTerms(kind="text")
        else:
            columns[name] = columns[name].model_copy(update={"max_unreadable": min(1.0, round(1.5 * share + 0.01, 2))})
    return columns


def _held_after(case: Case, blocks: list[Finding]) -> tuple[HeldBatch, ...]:
    """The blocked batches whose rows are still in the source."""
    growth = case.growth
    if not (growth.appended or growth.edited):
        return case.contract.held if blocks else ()
    if not (suspects := [finding for finding in blocks if len(finding.rows) and finding.check not in ("held", "rule")]):
        return growth.still_held
    keys = growth.keys[np.unique(np.concatenate([finding.rows for finding in suspects]))]
    keys = keys[is_among(keys, growth.keys[growth.new])]
    exact = all(finding.check in ("size", "swap", "recoded", "duplicates") for finding in suspects)
    latest = (HeldBatch(growth.keys[growth.new], keys, exact, suspects[0].message),) if len(keys) else ()
    return growth.still_held + latest
