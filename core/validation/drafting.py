"""A first draft of a rules file, from what a contract has learned."""

import math
from collections.abc import Callable

from ..tables.column_types import named_type
from .contract import Contract
from .rulebook import ColumnRules, Rulebook
from .suite import check_of, key_of

MOST_ALLOWED = 20


def draft_rules(contract: Contract) -> Rulebook:
    """It states only what every remembered batch bore out. What a rules file has said already stands."""
    terms, ledger = contract.terms, contract.ledger
    earlier, key = terms.rulebook or Rulebook(), terms.key or list(filter(None, [key_of(terms)]))
    columns = {name: earlier.columns.get(name) or _column(contract, name) for name in terms.columns}
    return earlier.model_copy(
        update={"key": key, "versions": earlier.versions or bool(len(ledger.versions)), "columns": columns}
    )


def _column(contract: Contract, name: str) -> ColumnRules:
    terms, past, read = (
        contract.terms.columns[name],
        contract.history.of(name),
        contract.terms.reading.columns.get(name),
    )
    if terms.kind == "empty":
        return ColumnRules()
    is_whole = terms.kind == "number" and "int" in str(named_type(read and read.type))
    rules: dict[str, object] = {"type": "integer" if is_whole else terms.kind}
    rules["required"] = bool(past) and not any(each.gaps for each in past) and not terms.gaps_accepted
    for rule in (rule for rule in contract.terms.suite.expectations if rule.get("kwargs", {}).get("column") == name):
        bounds = rule["kwargs"]
        if check_of(rule) == "categories" and len(bounds["value_set"]) <= MOST_ALLOWED:
            rules["allowed"] = bounds["value_set"]
        if check_of(rule) == "range" and not terms.missing_codes and {"min_value", "max_value"} <= bounds.keys():
            is_positive = all((each.low or 0) >= 0 for each in past)
            low = max(0, bounds["min_value"]) if is_positive else bounds["min_value"]
            rules |= {"min": _rounded(low, math.floor), "max": _rounded(bounds["max_value"], math.ceil)}
    return ColumnRules.model_validate(rules)


def _rounded(bound: float, outward: Callable[[float], int]) -> str:
    """To two digits, as a person would write it."""
    unit = 10.0 ** (math.floor(math.log10(abs(bound))) - 1) if bound else 1
    return f"{outward(bound / unit) * unit:.12g}"
