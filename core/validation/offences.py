"""The rows that break a rule, before it is known whether they are few. Those of several slices add up."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..errors import figure, listed, private, quoted
from ..tables.names import match_names
from .batch import Batch
from .checks import CheckName
from .contract import Contract, Rule
from .descriptions import describe_rule
from .expectations import RuleResult, run_rules, with_parameters
from .rule_view import RuleView, for_gx
from .rulebook import note_of
from .rules import is_large
from .suite import check_of, columns_of, is_untouched, type_of, usual_range

AGGREGATE = re.compile("_(count|mean|stdev|sum|proportion|divergence)_")
TEXTS = ("example", "error", "found")


@dataclass(frozen=True)
class Offence:
    check: CheckName
    columns: tuple[str, ...]
    rows: np.ndarray
    reasons: tuple[str, ...]
    # The first offending value, in words.
    example: str = ""
    rule: Rule = field(default_factory=dict)
    # The rows that a written rule applied to, or those outside the usual range at all.
    count: int = 0
    # Of a written rule: why it cannot be run, what it found if it failed with no row to blame, its columns with values.
    error: str = ""
    found: str = ""
    filled: frozenset[str] = frozenset()


def merged(offences: Iterable[Offence]) -> Iterator[Offence]:
    alike: dict[str, list[Offence]] = {}
    for offence in offences:
        alike.setdefault(repr((offence.check, offence.columns, offence.rule)), []).append(offence)
    for group in alike.values():
        rows, firsts = np.unique(np.concatenate([each.rows for each in group]), return_index=True)
        reasons = [reason for each in group for reason in each.reasons]
        yield replace(
            group[0],
            rows=rows,
            reasons=tuple(reasons[first] for first in firsts.tolist()),
            count=sum(each.count for each in group),
            filled=frozenset().union(*(each.filled for each in group)),
            **{name: next(filter(None, (getattr(each, name) for each in group)), "") for name in TEXTS},
        )


def cell_offences(batch: Batch, contract: Contract) -> Iterator[Offence]:
    """Rows that do not line up with the header, and values that cannot be read."""
    malformed, known = batch.table.malformed if batch.table else {}, contract.terms.columns
    if len(ragged := np.array(sorted(malformed), dtype=int)):
        yield Offence("ragged", (), ragged, tuple(malformed[row] for row in ragged), malformed[ragged[0]])
    for name, unreadable in batch.unreadable.items():
        rows, kind = np.setdiff1d(np.flatnonzero(unreadable), ragged, assume_unique=True), batch.columns[name].kind
        if len(rows) and (name in known or not known):
            cells = batch.source[name].iloc[rows]
            reasons = tuple(f"{name} {quoted(cell)} is not a {kind}" for cell in cells)
            yield Offence("unreadable", (name,), rows, reasons, f"a {kind}, such as {private(cells.iloc[0])}")


def range_offences(batch: Batch, contract: Contract) -> Iterator[Offence]:
    rules = [rule for rule in contract.terms.suite.expectations if check_of(rule) == "range" and is_untouched(rule)]
    rules = [rule for rule in rules if rule["kwargs"]["column"] in batch.frame]
    skips, frame = is_large(rules, batch.frame), batch.frame

    def may_fail(column: str, min_value: float, max_value: float) -> bool:
        return not skips or bool(frame[column].min() < min_value or frame[column].max() > max_value)

    asked = [rule for rule in rules if batch.columns[columns_of(rule)[0]].kind == "number"]
    failed = run_rules([rule for rule in asked if may_fail(**rule["kwargs"])], frame, with_rows=True)
    results = {columns_of(result.rule)[0]: result for result in failed}
    for rule in asked:
        name, values = rule["kwargs"]["column"], frame[rule["kwargs"]["column"]].to_numpy("float64")
        result, (low, high) = results.get(name, RuleResult(rule, True)), usual_range(contract.history, name) or (0, 0)
        usual, beyond = f"{figure(low)} to {figure(high)}", int(((values < low) | (values > high)).sum())
        reasons = tuple(f"{name} {figure(value)} is far outside the usual {usual}" for value in values[result.rows])
        yield Offence("range", (name,), result.rows, reasons, usual, rule, beyond, result.error or "")


def written_offences(batch: Batch, contract: Contract, rules: list[Rule]) -> Iterator[Offence]:
    """One for each rule, in order, whether it holds or not."""
    rules = [with_parameters(rule, contract.terms.suite_parameters) for rule in rules]
    # A learned rule that a person edited is still about the values that it was learned from.
    edited, own = ([place for place, rule in enumerate(rules) if bool(check_of(rule)) == was] for was in (True, False))
    results = {}
    if edited:
        results |= dict(zip(edited, run_rules([rules[at] for at in edited], batch.frame.apply(for_gx), True)))
    for places, group, frame in RuleView(batch, contract).groups([rules[place] for place in own]):
        results |= {own[place]: result for place, result in zip(places, run_rules(group, frame, with_rows=True))}
    return (_written(batch, rule, results[place]) for place, rule in enumerate(rules))


def _written(batch: Batch, rule: Rule, result: RuleResult) -> Offence:
    rows, details = result.rows, result.details
    if result.error:
        return Offence("rule", (), rows[:0], (), rule=rule, error=result.error)
    names = tuple(match_names(columns_of(rule), batch.frame.columns).values())
    cells = batch.source.loc[rows, list(names)].astype(object).fillna("(missing)").to_numpy() if len(rows) else []
    values = [", ".join(f"{name} {value}" for name, value in zip(names, row)) for row in cells]
    described = f"the rule: {note_of(rule, 'says')}" if note_of(rule, "says") else describe_rule(rule)
    return Offence(
        "rule",
        names,
        rows,
        tuple(f"{value} fails {described}" for value in values),
        ", ".join(f"{name} {private(value)}" for name, value in zip(names, cells[0])) if values else "",
        rule,
        (details.get("element_count") or 0) - (details.get("missing_count") or 0),
        found="" if result.success or len(rows) else _observed(details, rule),
        filled=frozenset(name for name in names if batch.frame[name].notna().any()),
    )


def _observed(details: dict[str, Any], rule: Rule) -> str:
    if type_of(rule) == "expect_column_to_exist":
        return "no such column"
    lists = {"no": details.get("partial_missing_list"), "also": details.get("partial_unexpected_list")}
    if (value := details.get("observed_value")) is not None:
        return str(value)[:200] if AGGREGATE.search(type_of(rule)) else private(value, 200)
    return (
        ", and ".join(f"{word} {listed(values, 5, private)}" for word, values in lists.items() if values)
        or "a mismatch"
    )
