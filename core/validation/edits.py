"""Merge a person's edits of the contract file with what runs have learned since they opened it."""

import json
from typing import Any

from .suite import label_of

ABSENT = object()


def merge(base: Any, edited: Any, learned: Any) -> Any:
    """All three are JSON. Where both changed the same value of `base`, the person's stands."""
    if edited == base or learned == base:
        return learned if edited == base else edited
    if not all(isinstance(side, dict) for side in (base, edited, learned)):
        return edited
    merged = {}
    for key in learned | edited:
        sides = [side.get(key, ABSENT) for side in (base, edited, learned)]
        are_rules = key == "expectations" and all(isinstance(side, list) for side in sides)
        merged[key] = _merge_rules(*sides) if are_rules else merge(*sides)
    return {key: value for key, value in merged.items() if value is not ABSENT}


def _merge_rules(*suites: list[Any]) -> list[Any]:
    """A rule is taken whole, from one side."""
    base, edited, learned = (
        {(isinstance(rule, dict) and label_of(rule)) or json.dumps(rule, sort_keys=True): rule for rule in rules}
        for rules in suites
    )
    rules = (learned.get(key) if edited.get(key) == base.get(key) else edited.get(key) for key in learned | edited)
    return [rule for rule in rules if rule is not None]
