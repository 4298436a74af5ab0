"""The learned rules about a batch as a whole: its columns, its volume, its missing values and its categories."""

from collections.abc import Iterator
from statistics import median

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from ..errors import counted, figure, listed, private, quoted
from .case import Case
from .contract import Rule
from .descriptions import describe_rule
from .expectations import RuleResult, run_rules
from .findings import Effect, Finding
from .periods import WHOLE
from .statistics import Measured, Subjects
from .suite import (
    check_of,
    columns_of,
    is_summary,
    is_untouched,
    least_volume,
    usual_missing_share,
    usual_volume,
)
from .surprises import JUDGED_ROWS, Expected

MANY_RULES, MANY_CELLS = 30, 2_000_000


def check_summaries(case: Case, with_volume: bool) -> Iterator[Finding]:
    """A rule on a column that is gone would only repeat that finding."""
    rules = [
        rule
        for rule in case.contract.terms.suite.expectations
        if is_summary(rule) and (not is_untouched(rule) or set(columns_of(rule)) <= set(case.frame.columns))
    ]
    volume = [rule for rule in rules if check_of(rule) == "volume"]
    others = [rule for rule in rules if rule not in volume]
    others = [rule for rule in others if not (is_large(others, case.frame) and _plainly_holds(case, rule))]
    results = run_rules(others, case.frame, with_rows=False)
    if with_volume:
        results += run_rules(_volume_rules(case, volume), pd.DataFrame(index=range(len(case.positions))), False)
    for result in (result for result in results if not result.success):
        yield broken(result.rule, result.error) if result.error else SUMMARIES[check_of(result.rule)](case, result)


def is_large(rules: list[Rule], frame: pd.DataFrame) -> bool:
    """Each rule costs Great Expectations 5 ms, or more, so a large table skips the learned ones that plainly hold."""
    return len(rules) > MANY_RULES or frame.size > MANY_CELLS


def _plainly_holds(case: Case, rule: Rule) -> bool:
    kwargs = rule["kwargs"]
    if not is_untouched(rule):
        return False
    if "column_set" in kwargs:
        return set(kwargs["column_set"]) <= set(case.frame.columns)
    column = case.profile.columns[kwargs["column"]]
    if "mostly" in kwargs:
        return 1 - column.gaps > kwargs["mostly"]
    return bool(column.shares) and set(column.shares) <= set(kwargs["value_set"])


def broken(rule: Rule, error: str) -> Finding:
    return Finding("block", "suite", f"The rule {describe_rule(rule)} cannot be checked: {error}")


def effect_of(rule: Rule) -> Effect:
    return "drift" if str(rule.get("severity")).lower() in ("warning", "info") else "block"


def _volume_rules(case: Case, rules: list[Rule]) -> list[Rule]:
    """The learned minimum is for the sort of batch seen last: a whole table, or the new rows of a growing one."""
    minimum = least_volume(case.history, case.limits, case.profile.whole)
    minimum = max(1, int(min(minimum, case.limits.steady_min_volume * case.usual_then)))
    return [rule | {"kwargs": {"min_value": minimum}} if is_untouched(rule) else rule for rule in rules]


def _columns(case: Case, result: RuleResult) -> Finding:
    gone = [name for name in result.rule["kwargs"]["column_set"] if name not in case.frame.columns]
    added = [name for name in case.frame.columns if name not in case.contract.terms.columns]
    message = f"Column {listed(gone)} is gone" if len(gone) == 1 else f"Columns {listed(gone)} are gone"
    return Finding(
        "block",
        "columns",
        f"{message}{f' ({case.listed_new(added)} is new)' if added else ''}; the contract expects every column.",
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
        effect_of(result.rule),
        "edited"
        if result.rule in case.contract.terms.suite.expectations and not is_untouched(result.rule)
        else "volume",
        f"The batch has {found}; {recently}the contract expects {' and '.join(allowed)}.",
    )


def _missing_values(case: Case, result: RuleResult) -> Finding:
    name, allowed = result.rule["kwargs"]["column"], 1 - result.rule["kwargs"].get("mostly", 1)
    missing = case.frame[name].isna()
    terms, effect = case.batch.columns[name], effect_of(result.rule)
    if is_untouched(result.rule):
        known = sum(profile.rows for profile in case.history.recent)
        usual = max(usual_missing_share(case.history, name, terms.gaps_accepted), 1 / (known + 2))
        by_chance = bdtrc(missing.sum() - 1, len(missing), min(1, usual + 2 * np.sqrt(usual / (known + 2)))) > 1e-4
        effect = "drift" if terms.gaps_accepted or by_chance or missing.sum() < 3 or _is_usual(case, name) else effect
    coded = f" or written as {listed(map(figure, terms.missing_codes))}" if terms.missing_codes else ""
    message = (
        f"Column {quoted(name)}: {missing.mean():.0%} of values are missing{coded}; the contract allows {allowed:.0%}."
    )
    return Finding(
        effect, "gaps" if is_untouched(result.rule) else "edited", message, (name,), missing.index[missing].to_numpy()
    )


def _is_usual(case: Case, name: str) -> bool:
    """Whether the share of missing values is within what its own past allows, in which they may go missing in runs."""
    if not (
        past := [each for each in case.history.periods if name in getattr(each.readings.get("missing"), "subjects", ())]
    ):
        return False
    now = Measured(case.frame[[name]], np.zeros(len(case.frame), bool), Subjects((), (), ())).thinned()[0].period()
    if "missing" not in now.readings or len(case.frame) < JUDGED_ROWS:
        return False
    comparison = Expected("missing", now.model_copy(update={"when": case.when}), past, [WHOLE])
    return bool(comparison.count.any()) and not any(comparison.traces(with_least=False, least_periods=1))


def _categories(case: Case, result: RuleResult) -> Finding:
    name, known = result.rule["kwargs"]["column"], result.rule["kwargs"]["value_set"]
    column = case.frame[name].dropna()
    new = column[~column.isin(known)]
    message = (
        f"Column {quoted(name)}: {counted(len(new), 'row')} with new values, {listed(new.unique(), 5, private)}; "
        f"it had {listed(known, 5, private)}."
    )
    return Finding("drift", "categories", message, (name,))


SUMMARIES = {"columns": _columns, "volume": _volume, "gaps": _missing_values, "categories": _categories}
