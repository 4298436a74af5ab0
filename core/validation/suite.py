"""The learned Great Expectations suite. Learned bounds follow the data; a rule that a person touched never moves."""

import hashlib
import json
import zlib
from collections.abc import Mapping
from itertools import pairwise
from statistics import median
from typing import Any

import numpy as np

from ..tables.names import sounds_like_id
from .contract import RECENT_BATCHES, History, Limits, Rule, Terms

COLUMN_ARGUMENTS = ("column", "column_A", "column_B")
RANGE_PADDING = 5
MAX_MISSING_CREEP = 0.25


def _digest(rule: Rule) -> str:
    content = json.dumps([rule.get("type"), rule.get("kwargs"), rule.get("severity")], sort_keys=True, default=str)
    return f"{zlib.crc32(content.encode()):08x}"


def _rule(check: str, kind: str, severity: str = "critical", **kwargs: Any) -> Rule:
    rule = {"type": kind, "kwargs": kwargs, "severity": severity}
    label = f"{check}:{kwargs['column']}" if "column" in kwargs else check
    return rule | {"meta": {"learned": label, "digest": _digest(rule)}}


def label_of(rule: Rule) -> str:
    """Such as `range:price`; empty for a rule that a person wrote."""
    meta = rule.get("meta")
    return str(meta.get("learned", "")) if isinstance(meta, dict) else ""


def check_of(rule: Rule) -> str:
    return label_of(rule).partition(":")[0]


def columns_of(rule: Rule) -> list[str]:
    kwargs = rule.get("kwargs")
    if not isinstance(kwargs, dict):
        return []
    return [
        str(name)
        for name in (*(kwargs[key] for key in COLUMN_ARGUMENTS if key in kwargs), *(kwargs.get("column_list") or ()))
    ]


def with_columns(rule: Rule, names: Mapping[str, str]) -> Rule:
    """The same rule on other columns."""
    if not names:
        return rule
    kwargs = dict(rule["kwargs"])
    kwargs |= {key: names.get(str(kwargs[key]), kwargs[key]) for key in COLUMN_ARGUMENTS if key in kwargs}
    if "column_list" in kwargs:
        kwargs["column_list"] = [names.get(name, name) for name in kwargs["column_list"]]
    return rule | {"kwargs": kwargs}


def type_of(rule: Rule) -> str:
    return str(rule.get("type") or rule.get("expectation_type"))


def is_untouched(rule: Rule) -> bool:
    return bool(label_of(rule)) and rule["meta"].get("digest") == _digest(rule)


def relearn(terms: Terms, history: History, key: str | None) -> tuple[list[Rule], list[str]]:
    """The suite after a batch, and the labels of every rule learned so far."""
    fresh = {label_of(rule): rule for rule in _learn(terms, history, key)}
    present = {label_of(rule) for rule in terms.suite.expectations}
    deleted = set(history.learned) - present
    rules = [fresh.get(label_of(rule)) if is_untouched(rule) else rule for rule in terms.suite.expectations]
    rules += [rule for label, rule in fresh.items() if label not in present | deleted]
    return [rule for rule in rules if rule], sorted(deleted | set(fresh))


def key_of(terms: Terms) -> str | None:
    return next((label[4:] for label in map(label_of, terms.suite.expectations) if label.startswith("key:")), None)


def _learn(terms: Terms, history: History, key: str | None) -> list[Rule]:
    rules = [_rule("columns", "expect_table_columns_to_match_set", column_set=list(terms.columns), exact_match=False)]
    minimum = least_volume(history, terms.limits, history.recent[-1].whole)
    rules.append(_rule("volume", "expect_table_row_count_to_be_between", min_value=minimum))
    if key and not terms.key:
        rules.append(_rule("key", "expect_column_values_to_be_unique", column=key))
    for name, column in terms.columns.items():
        usual = usual_missing_share(history, name, column.gaps_accepted)
        if (mostly := round(1 - usual - (0.1 if usual < 0.01 else min(0.2, 0.35 * (1 - usual))), 2)) > 0.15:
            severity = "warning" if column.gaps_accepted else "critical"
            rules.append(_rule("gaps", "expect_column_values_to_not_be_null", severity, column=name, mostly=mostly))
        past = history.with_values(name)
        if column.kind == "text" and past and all(profile.shares for profile in past):
            labels = sorted({label for profile in past for label in profile.shares})
            rules.append(
                _rule("categories", "expect_column_values_to_be_in_set", "warning", column=name, value_set=labels)
            )
        if column.kind == "number" and not keeps_growing(history, name) and (bounds := usual_range(history, name)):
            pad = RANGE_PADDING * (bounds[1] - bounds[0]) * max(1, 100 / sum(profile.count for profile in past))
            low, high = float(f"{bounds[0] - pad:.6g}"), float(f"{bounds[1] + pad:.6g}")
            if low < bounds[0] and bounds[1] < high and np.isfinite([low, high]).all():
                rules.append(
                    _rule("range", "expect_column_values_to_be_between", column=name, min_value=low, max_value=high)
                )
    return rules


def keeps_growing(history: History, name: str) -> bool:
    return sounds_like_id(name) or is_counter(history, name)


def is_counter(history: History, name: str) -> bool:
    """Running numbers and timestamps: rising within each batch, or from each to the next."""
    past = history.with_values(name)
    in_step = len(past) > 2 and all((a.high or 0) < (b.low or 0) for a, b in pairwise(past))
    return in_step or (any(p.rising for p in past) and all(p.rising or p.low == p.high for p in past))


def usual_range(history: History, name: str) -> tuple[float, float] | None:
    ends = [end for profile in history.with_values(name) for end in (profile.low, profile.high) if end is not None]
    return (min(ends), max(ends)) if ends else None


def usual_missing_share(history: History, name: str, outages_accepted: bool) -> float:
    shares = [profile.gaps for profile in history.of(name)] or [0.0]
    usual = min(shares) if outages_accepted else median(shares)
    anchor = history.anchor.columns.get(name) if history.anchor else None
    return min(usual, anchor.gaps + MAX_MISSING_CREEP) if anchor else usual


def usual_volume(history: History, whole: bool) -> list[int]:
    """Recent row counts of the same sort. The first load of a growing source is history, and is not one of them."""
    return [profile.rows for profile in history.recent if profile.whole == whole and profile.sets_volume]


def least_volume(history: History, limits: Limits, whole: bool) -> int:
    counts = usual_volume(history, whole)
    if not counts:
        return 1
    steady = len(counts) >= RECENT_BATCHES and 0.75 * max(counts) <= median(counts) <= min(counts) / 0.75
    least = (
        median(counts) * limits.steady_min_volume
        if steady
        else min(median(counts) * limits.min_volume, min(counts) / 2)
    )
    return max(1, int(np.ceil(least)))


def is_summary(rule: Rule) -> bool:
    """Whether it was learned about a batch as a whole. One on missing values or volume stays so when it is edited."""
    return check_of(rule) in ("gaps", "volume") or (is_untouched(rule) and check_of(rule) in ("columns", "categories"))


def written_rules(terms: Terms) -> list[Rule]:
    """Those that a person wrote or edited, apart from the summaries."""
    rules = [rule for rule in terms.suite.expectations if not (is_untouched(rule) or is_summary(rule))]
    return rules + terms.own_rules


def lifted_rules(terms: Terms, history: History) -> list[str]:
    """The labels of the learned rules that a person deleted or edited."""
    standing = {label_of(rule) for rule in terms.suite.expectations if is_untouched(rule)}
    return [label for label in history.learned if label not in standing]


def digest_of(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:16]


def rules_digest(terms: Terms, options: object = None) -> str:
    """Of all that people can change about the checks of single rows. `options` are a flow's own part in that."""
    kinds = {name: column.kind for name, column in terms.columns.items()}
    return digest_of(written_rules(terms), terms.suite_parameters, kinds, terms.key, options, terms.rules_only)


def terms_digest(terms: Terms, history: History) -> str:
    """Of all that people can change about any check."""
    columns = {
        name: each.model_dump(exclude={"missing_codes", "anomaly_label"}) for name, each in terms.columns.items()
    }
    edited = [rule for rule in terms.suite.expectations if not is_untouched(rule)]
    return digest_of(
        rules_digest(terms), edited, lifted_rules(terms, history), terms.limits.model_dump(), columns, terms.freshness
    )
