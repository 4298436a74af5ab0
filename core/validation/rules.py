"""Judge a batch by the rules of its suites: which rows to quarantine, and when to block."""

from collections.abc import Iterator
from dataclasses import replace
from statistics import median

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from ..errors import counted, figure, listed, quoted
from ..tables.keys import is_among
from ..tables.names import match_names
from ..tables.quarantine import REPEATS
from .case import Case
from .contract import Rule
from .descriptions import describe_rule
from .expectations import RuleResult, run_rules, with_parameters
from .findings import Effect, Finding
from .rule_view import RuleView, for_gx
from .suite import (
    check_of,
    columns_of,
    is_untouched,
    least_volume,
    type_of,
    usual_missing_share,
    usual_range,
    usual_volume,
)

FEW_STRAYS, FEW_BEYOND = 0.01, 0.1
MANY_RULES, MANY_CELLS = 60, 2_000_000


def check_rules(case: Case) -> Iterator[Finding]:
    terms = case.contract.terms
    own = terms.own_rules
    if (case.history.batches and not terms.suite.expectations) or (terms.own_suite and not own):
        yield Finding("block", "suite", "The suite has no expectations, so it would pass anything.")
    # A learned rule on a column that is gone would only repeat that finding.
    rules = [
        r for r in terms.suite.expectations if not is_untouched(r) or set(columns_of(r)) <= set(case.frame.columns)
    ]
    learned = [rule for rule in rules if is_untouched(rule) or check_of(rule) in ("gaps", "volume")]
    by_check: dict[str, list[Rule]] = {
        check: [] for check in ("columns", "volume", "gaps", "categories", "range", "key")
    }
    for rule in learned:
        if (len(learned) <= MANY_RULES and case.frame.size <= MANY_CELLS) or not _plainly_holds(case, rule):
            by_check[check_of(rule)].append(rule)

    summaries = by_check["columns"] + (_volume_rules(case, by_check["volume"]) if len(case.frame) else [])
    summaries += by_check["gaps"] + by_check["categories"] if len(case.frame) else []
    for result in run_rules(summaries, case.frame, with_rows=False):
        if not result.success:
            yield _broken(result) if result.error else SUMMARIES[check_of(result.rule)](case, result)
    in_question = case.growth.new | (is_among(case.growth.keys, case.contract.stray) & ~case.growth.held)
    for result in run_rules(by_check["range"] if in_question.any() else [], case.rows(in_question), with_rows=True):
        if not result.success:
            yield _broken(result) if result.error else _range(case, result)
    whole = case.rows(~case.growth.held)
    for result in run_rules(by_check["key"], whole, with_rows=True):
        if not result.success:
            yield _broken(result) if result.error else _key(case, result)
    written = [with_parameters(rule, terms.suite_parameters) for rule in [*rules, *own] if rule not in learned]
    # A learned rule that a person edited is still about the values that it was learned from.
    if edited := [rule for rule in written if check_of(rule)]:
        for result in run_rules(edited, whole.apply(for_gx), with_rows=True):
            yield from _written(case, result, whole)
    written, results = [rule for rule in written if not check_of(rule)], {}
    for places, group, frame in RuleView(case).groups(written):
        results |= dict(zip(places, run_rules(group, frame, with_rows=True)))
    for place, rule in enumerate(written):
        yield from _written(case, replace(results[place], rule=rule), whole)


def _plainly_holds(case: Case, rule: Rule) -> bool:
    """Each rule costs Great Expectations 5 ms, or more, so a large table skips those that its profile settles."""
    kwargs = rule["kwargs"]
    column = case.profile.columns.get(kwargs.get("column")) if is_untouched(rule) else None
    if column is None:
        return False
    if "mostly" in kwargs:
        return 1 - column.gaps > kwargs["mostly"]
    if "value_set" in kwargs:
        return bool(column.shares) and set(column.shares) <= set(kwargs["value_set"])
    inside = (
        "min_value" in kwargs and kwargs["min_value"] <= (column.low or 0) and (column.high or 0) <= kwargs["max_value"]
    )
    return inside and not len(case.contract.stray)


def _broken(result: RuleResult) -> Finding:
    return Finding("block", "suite", f"The rule {describe_rule(result.rule)} cannot be checked: {result.error}")


def _effect(rule: Rule) -> Effect:
    return "drift" if str(rule.get("severity")).lower() in ("warning", "info") else "block"


def _volume_rules(case: Case, rules: list[Rule]) -> list[Rule]:
    """The learned minimum is for the sort of batch seen last: a whole table, or the new rows of a growing one."""
    if case.growth.edited:
        return []
    minimum = least_volume(case.history, case.limits, case.profile.whole)
    return [rule | {"kwargs": {"min_value": minimum}} if is_untouched(rule) else rule for rule in rules]


def _columns(case: Case, result: RuleResult) -> Finding:
    gone = [name for name in result.rule["kwargs"]["column_set"] if name not in case.frame.columns]
    added = [name for name in case.frame.columns if name not in case.contract.terms.columns]
    message = f"Column {listed(gone)} is gone" if len(gone) == 1 else f"Columns {listed(gone)} are gone"
    return Finding(
        "block",
        "columns",
        f"{message}{f' ({listed(added)} is new)' if added else ''}; the contract expects every column.",
        tuple(gone),
    )


def _volume(case: Case, result: RuleResult) -> Finding:
    usual, bounds = usual_volume(case.history, case.profile.whole), result.rule["kwargs"]
    found = counted(case.profile.rows, "row" if case.profile.whole else "new row")
    allowed = [
        f"{words} {bounds[end]:,}"
        for end, words in (("min_value", "at least"), ("max_value", "at most"))
        if bounds.get(end)
    ]
    recently = f"recent batches had about {median(usual):,.0f}, and " if usual else ""
    return Finding(
        _effect(result.rule),
        "edited"
        if result.rule in case.contract.terms.suite.expectations and not is_untouched(result.rule)
        else "volume",
        f"The batch has {found}; {recently}the contract expects {' and '.join(allowed)}.",
    )


def _missing_values(case: Case, result: RuleResult) -> Finding:
    name, allowed = result.rule["kwargs"]["column"], 1 - result.rule["kwargs"].get("mostly", 1)
    missing = case.frame[name].isna()
    terms, effect = case.batch.columns[name], _effect(result.rule)
    if is_untouched(result.rule):
        known = sum(profile.rows for profile in case.history.recent)
        usual = max(usual_missing_share(case.history, name, terms.gaps_accepted), 1 / (known + 2))
        by_chance = bdtrc(missing.sum() - 1, len(missing), min(1, usual + 2 * np.sqrt(usual / (known + 2)))) > 1e-4
        effect = "drift" if terms.gaps_accepted or by_chance or missing.sum() < 3 else effect
    coded = f" or written as {listed(map(figure, terms.missing_codes))}" if terms.missing_codes else ""
    message = (
        f"Column {quoted(name)}: {missing.mean():.0%} of values are missing{coded}; the contract allows {allowed:.0%}."
    )
    return Finding(
        effect, "gaps" if is_untouched(result.rule) else "edited", message, (name,), missing.index[missing].to_numpy()
    )


def _categories(case: Case, result: RuleResult) -> Finding:
    name, known = result.rule["kwargs"]["column"], result.rule["kwargs"]["value_set"]
    column = case.frame[name].dropna()
    new = column[~column.isin(known)]
    message = (
        f"Column {quoted(name)}: {counted(len(new), 'row')} with new values, {listed(new.unique(), 5)}; "
        f"it had {listed(known, 5)}."
    )
    return Finding("drift", "categories", message, (name,))


SUMMARIES = {"columns": _columns, "volume": _volume, "gaps": _missing_values, "categories": _categories}


def _range(case: Case, result: RuleResult) -> Finding:
    """A value is a stray only if it is far outside and few others are outside at all. Otherwise the column moved."""
    name, rows = result.rule["kwargs"]["column"], result.rows
    low, high = usual_range(case.history, name) or (np.nan, np.nan)
    usual = f"{figure(low)} to {figure(high)}"
    beyond = int(((case.frame[name] < low) | (case.frame[name] > high)).sum())
    message = f"Column {quoted(name)}: {counted(len(rows), 'value')} far outside the usual {usual}."
    new = int(case.growth.new[rows].sum())
    if new > max(1, FEW_STRAYS * len(case.frame)) or beyond > max(1, FEW_BEYOND * len(case.frame)):
        return Finding("drift", "range", message, (name,))
    reasons = tuple(
        f"{name} {figure(value)} is far outside the usual {usual}" for value in case.batch.frame[name].iloc[rows]
    )
    return Finding("quarantine", "range", message, (name,), rows, reasons)


def _key(case: Case, result: RuleResult) -> Finding:
    name = result.rule["kwargs"]["column"]
    copies = case.batch.frame[name].iloc[result.rows]
    later = copies[copies.duplicated()]
    rows = later.index.to_numpy()
    message = (
        f"Column {quoted(name)}: {counted(len(rows), 'row')} with the key of an earlier row, "
        f"such as {quoted(later.iloc[0])}; keys were unique."
    )
    if case.growth.new[rows].sum() > max(1, case.limits.max_quarantined * len(case.judged)):
        return Finding("block", "key", message, (name,), rows)
    return Finding("quarantine", "key", message, (name,), rows, tuple(f"{name} {key} {REPEATS}" for key in later))


def _written(case: Case, result: RuleResult, frame: pd.DataFrame) -> Iterator[Finding]:
    """A person's rule. Rows that break it are quarantined while they are few, or within its `mostly`."""
    if result.error:
        yield _broken(result)
        return
    rule, rows, effect = result.rule, result.rows, _effect(result.rule)
    names = tuple(match_names(columns_of(rule), frame.columns).values())
    about_nulls = "null" in type_of(rule)
    where = f"Column {listed(names)}: " if names else ""
    empty = [name for name in names if frame[name].isna().all() and not case.batch.columns[name].gaps_accepted]
    if empty and not about_nulls and "exist" not in describe_rule(rule):
        yield Finding(
            effect, "rule", f"Column {quoted(empty[0])} has no values, so {describe_rule(rule)} checks nothing.", names
        )
    elif not len(rows):
        if not result.success:
            found = str(result.details.get("observed_value", "a mismatch"))[:200]
            yield Finding(effect, "rule", f"{where}Found {found}; expected {describe_rule(rule)}.", names)
    elif not (result.success and (about_nulls or effect == "drift")):
        tolerated = (
            result.success if rule["kwargs"].get("mostly", 1) < 1 else case.are_few(rows, case.limits.max_quarantined)
        )
        values = [
            ", ".join(f"{name} {value}" for name, value in zip(names, row))
            for row in case.batch.source.loc[rows, list(names)].to_numpy(object)
        ]
        message = f"{where}{counted(len(rows), 'row')} fail, such as {values[0]}; expected {describe_rule(rule)}."
        if effect == "block" and tolerated:
            yield Finding(
                "quarantine",
                "rule",
                message,
                names,
                rows,
                tuple(f"{value} fails {describe_rule(rule)}" for value in values),
            )
        else:
            yield Finding(effect, "rule", message, names, rows)
