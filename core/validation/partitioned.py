"""The gate for a table that is never in memory whole. The same checks run, each on what it needs.

Checks across rows see every row's hash, and are exact. Checks of single rows see each partition, and are exact.
Checks of distributions see a sample.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import groupby

import numpy as np
import pandas as pd

from ..errors import counted, listed
from ..tables.keys import hash_rows, is_repeat, unit_interval
from ..tables.names import match_names
from ..tables.quarantine import REPEATS
from ..tables.table import Table
from . import structure
from .batch import Batch, align
from .case import Case
from .check import KEY_REPEATS, check_sample, most_telling, observe, sparing
from .contract import Contract, Rule, Suite
from .findings import Finding, Outcome
from .growth import Growth, find_new_rows
from .suite import check_of, columns_of, is_untouched, type_of

ROW_WISE = ("_column_values_", "_value_lengths_", "_pair_values_", "_multicolumn_", "_within_record")
SAMPLE_ROWS, SAMPLE_CELLS = 100_000, 2_000_000
Columns = tuple[str, ...]


def _scope(rule: Rule) -> str:
    kind = type_of(rule)
    if kind in ("expect_column_values_to_be_unique", "expect_compound_columns_to_be_unique"):
        return "unique"
    if "_row_count_" in kind:
        return "count"
    is_summary = check_of(rule) in ("gaps", "categories")
    return "rows" if any(part in kind for part in ROW_WISE) and not is_summary else "sample"


def _rules(contract: Contract, scope: str) -> list[Rule]:
    return [rule for rule in contract.terms.suite.expectations + contract.terms.own_rules if _scope(rule) == scope]


def _check_rules(case: Case, scope: str) -> list[Finding]:
    from .rules import check_rules  # loads Great Expectations, which a run that is skipped does not need

    terms = case.contract.terms
    if not terms.suite.expectations or (terms.own_suite and not terms.own_suite.expectations):
        return list(check_rules(case)) if scope == "sample" else []  # which refuses an empty suite
    rules = _rules(case.contract, scope)
    narrowed = case.contract.with_terms(
        suite=Suite(expectations=rules, suite_parameters=terms.suite_parameters), own_suite=None
    )
    return list(check_rules(replace(case, contract=narrowed))) if rules else []


def unique_columns(contract: Contract, key: str | None) -> list[Columns]:
    """Those that rules want unique, and a likely `key` of a first batch."""
    wanted = [tuple(columns_of(rule)) for rule in _rules(contract, "unique")]
    return list(dict.fromkeys(wanted + ([(key,)] if key else [])))


def hash_partition(values: pd.DataFrame, contract: Contract, unique: Sequence[Columns]) -> np.ndarray:
    """The rows' hashes, then those of each set of `unique` columns, which are 0 where all of them are missing."""
    batch = align(values, contract)
    keys = [batch.frame[list(match_names(names, batch.frame.columns).values())] for names in unique]
    return np.stack([batch.row_hashes, *(hash_rows(key) * key.notna().any(axis=1).to_numpy() for key in keys)])


@dataclass(frozen=True)
class Census:
    """What the hashes of all rows show. `key` is a column that was likely to be unique, and is."""

    case: Case
    findings: list[Finding]
    key: str | None


def take_census(
    row_hashes: np.ndarray, repeats: Mapping[Columns, np.ndarray], contract: Contract, key: str | None
) -> Census:
    """`repeats` are the rows whose values in some columns repeat an earlier row's."""
    nothing = pd.DataFrame(index=pd.RangeIndex(len(row_hashes)))
    case = Case(Batch(nothing, nothing, {}, {}, row_hashes), find_new_rows(row_hashes, contract), contract)
    findings = [*structure.check_held(case), *structure.check_duplicates(case), *structure.check_volume(case)]
    findings += _check_rules(case, "count") if len(case.frame) else []
    for rule in _rules(contract, "unique"):
        rows = repeats[names := tuple(columns_of(rule))]
        if len(rows := rows[~case.growth.held[rows]]):
            few = case.growth.new[rows].sum() <= max(1, case.limits.max_quarantined * len(row_hashes))
            message = (
                f"Column {listed(names)}: {counted(len(rows), 'row')} with the key of an earlier row; expected none."
            )
            reasons = (f"{', '.join(names)} {REPEATS}",) * len(rows) * bool(few)
            findings.append(
                Finding(
                    "quarantine" if few else "block",
                    "key" if is_untouched(rule) else "rule",
                    message,
                    names,
                    rows,
                    reasons,
                )
            )
    return Census(case, findings, key if key and len(repeats[key,]) <= KEY_REPEATS * len(row_hashes) else None)


def repeated_rows(hashes: np.ndarray) -> np.ndarray:
    return np.flatnonzero(is_repeat(hashes) & (hashes != 0))


def growth_at(growth: Growth, rows: slice | np.ndarray) -> Growth:
    return replace(growth, keys=growth.keys[rows], new=growth.new[rows], held=growth.held[rows], still_held=())


def check_partition(table: Table, growth: Growth, contract: Contract, vouched: Collection[int]) -> list[Finding]:
    """Whether bad rows are few is judged within the partition, so one that is broken blocks the batch."""
    case = Case(align(table.values, contract), growth, contract, table)
    findings = [*_check_rules(case, "rows"), *structure.check_cells(case, table.malformed)]
    if lost := [name for name in contract.terms.columns if name not in case.batch.columns]:
        findings.append(
            Finding(
                "block", "columns", f"Column {listed(lost)} is gone; the contract expects every column.", tuple(lost)
            )
        )
    return [sparing(finding, vouched) for finding in findings]


def sampling_rates(growth: Growth, read: Sequence[slice], width: int) -> tuple[float, float]:
    """The shares of the new rows, and of the old ones in the partitions that are `read`, that make the sample."""
    limit = min(SAMPLE_ROWS, max(5000, SAMPLE_CELLS // width))
    old = sum(int((~growth.new[span]).sum()) for span in read)
    return limit / max(1, int(growth.new.sum())), limit / max(1, old)


def draw_sample(
    values: pd.DataFrame, growth: Growth, found: Sequence[Finding], rates: tuple[float, float], seed: int
) -> np.ndarray:
    """Positions in one partition: none that is quarantined, and that of each newest date, for the check of age."""
    drawn = unit_interval(growth.keys, seed + 1) < np.where(growth.new, *rates)
    drawn[[column.argmax() for _, column in values.items() if column.dtype.kind == "M" and column.notna().any()]] = True
    drawn[[row for finding in found if finding.effect == "quarantine" for row in finding.rows]] = False
    return np.flatnonzero(drawn)


def by_partition(reasons: dict[int, str], edges: np.ndarray) -> list[dict[int, str]]:
    split: list[dict[int, str]] = [{} for _ in edges[1:]]
    for (row, why), number in zip(reasons.items(), (np.searchsorted(edges, list(reasons), "right") - 1).tolist()):
        split[number][row - int(edges[number])] = why
    return split


def _merged(findings: Sequence[Finding]) -> list[Finding]:
    def kind(finding: Finding) -> tuple[str, str, Columns]:
        return finding.effect, finding.check, finding.columns

    merged = []
    for _, group in groupby(sorted(findings, key=kind), kind):
        first, *others = alike = list(group)
        rows, reasons = np.concatenate([each.rows for each in alike]), tuple(r for each in alike for r in each.reasons)
        more = (
            f" Other partitions have {counted(len(rows) - len(first.rows), 'more such row')}."
            if others and len(rows)
            else ""
        )
        merged.append(replace(first, message=first.message + more, rows=rows, reasons=reasons))
    return merged


def conclude(census: Census, found: Sequence[Finding], sample: pd.DataFrame, now: datetime | None) -> Outcome:
    """`found` are the partitions' findings. Their rows, and the index of `sample`, are positions in the source."""
    whole, positions = census.case, sample.index.to_numpy()
    case = Case(align(sample, whole.contract), growth_at(whole.growth, positions), whole.contract)
    sampled = [*_check_rules(case, "sample"), *check_sample(case, now)]
    placed = [replace(finding, rows=positions[finding.rows]) for finding in sampled]
    findings = most_telling([*census.findings, *_merged(found), *placed])
    unreadable = [
        replace(f, rows=f.rows[:0])
        for f in findings
        if f.check == "unreadable" and f.columns[0] in case.batch.unreadable
    ]
    exact, estimated = observe(whole, findings), observe(case, sampled + unreadable)
    counts = exact.profile and {"rows": exact.profile.rows, "duplicates": exact.profile.duplicates}
    profile = estimated.profile.model_copy(update=counts) if estimated.profile and counts else None
    observation = replace(exact, profile=profile, columns=estimated.columns, key=census.key)
    known = [name for name in case.batch.frame.columns if name in (whole.contract.terms.columns or case.batch.columns)]
    return Outcome(
        tuple(findings), case.batch.frame[known].set_axis(positions), case.growth.keys, case.growth.new, observation
    )
