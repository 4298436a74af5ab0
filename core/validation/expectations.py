"""Run rules through Great Expectations, closing each way in which it passes in silence.

No data context is made: one would be global to the process, write a temporary folder and fingerprint every batch.
"""

import os
import threading
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from tqdm import tqdm

os.environ.setdefault("GX_ANALYTICS_ENABLED", "false")

from great_expectations.core.batch import Batch
from great_expectations.core.suite_parameters import build_suite_parameters
from great_expectations.execution_engine.pandas_execution_engine import PandasExecutionEngine
from great_expectations.expectations.expectation_configuration import ExpectationConfiguration
from great_expectations.validator.validator import Validator

from ..errors import private, quoted
from ..numeric.shared_settings import no_warnings
from ..tables.names import match_names
from .contract import Rule
from .suite import columns_of, type_of, with_columns

# Its progress bars, though hidden, would make a lock between processes, and Python warns at exit that it leaked.
tqdm.set_lock(threading.RLock())

# Its graph of metrics grows faster than the number of rules, and it reads the type of every column for each.
RULES_AT_ONCE = 40
PARAMETER = "$PARAMETER"


@dataclass(frozen=True)
class RuleResult:
    rule: Rule
    success: bool
    error: str | None = None
    details: dict[str, Any] = field(default_factory=dict)

    @property
    def rows(self) -> np.ndarray:
        """The index labels of the failing rows."""
        return np.array(self.details.get("unexpected_index_list") or [], dtype=int)


def with_parameters(rule: Rule, parameters: dict[str, Any]) -> Rule:
    """With values in place of its `$PARAMETER`s. If one has none, the rule stays as it is, and cannot be run."""
    if PARAMETER not in str(rule.get("kwargs")):
        return rule
    try:
        return rule | {"kwargs": build_suite_parameters(rule["kwargs"], parameters)[0]}
    except Exception:  # it has no common base for the ways in which an expression can be wrong
        return rule


def run_rules(rules: list[Rule], frame: pd.DataFrame, with_rows: bool) -> list[RuleResult]:
    """One result for each rule, in order. A rule that cannot be built or run fails, with an `error`."""
    results: dict[int, RuleResult] = {}
    configurations, aliases = [], _aliases(frame)
    for number, rule in enumerate(rules):
        try:
            configurations.append(_configure(rule, number, frame, aliases))
        except Exception as error:  # it has no common base for the ways in which a rule can be wrong
            results[number] = RuleResult(rule, False, " ".join(str(error).split())[:300])
    frame = frame.rename(columns=aliases) if aliases else frame
    for start in range(0, len(configurations), RULES_AT_ONCE):
        group = configurations[start : start + RULES_AT_ONCE]
        narrow = all(each.kwargs.get("column") in frame and not each.kwargs.get("row_condition") for each in group)
        data = frame[list(dict.fromkeys(each.kwargs["column"] for each in group))] if narrow else frame
        for answer in _validate(group, data, "COMPLETE" if with_rows else "BASIC"):
            number = answer.expectation_config.meta["number"]
            error = _crash(answer.exception_info)
            results[number] = RuleResult(rules[number], bool(answer.success) and not error, error, answer.result)
    return [results.get(number) or RuleResult(rule, False, "it gave no result") for number, rule in enumerate(rules)]


def _aliases(frame: pd.DataFrame) -> dict[str, str]:
    """It ignores letter case, and would check `x` for a rule on `X`, so such columns get names that differ more."""
    counts = Counter(name.casefold() for name in frame.columns)
    return {name: f"{name} #{index}" for index, name in enumerate(frame.columns) if counts[name.casefold()] > 1}


def _configure(rule: Rule, number: int, frame: pd.DataFrame, aliases: dict[str, str]) -> ExpectationConfiguration:
    if unset := [
        value[PARAMETER] for value in rule["kwargs"].values() if isinstance(value, dict) and PARAMETER in value
    ]:
        raise LookupError(f"the suite's suite_parameters give no value for {quoted(unset[0])}")
    kind, names = type_of(rule), match_names(columns_of(rule), frame.columns)
    if absent := [name for name in columns_of(rule) if name not in names and "to_exist" not in kind]:
        raise LookupError(f"there is no column {quoted(absent[0])}")
    is_time = (name := names.get(str(rule["kwargs"].get("column")))) is not None and frame[name].dtype.kind == "M"
    given = with_columns(rule, {name: aliases.get(found, found) for name, found in names.items()})["kwargs"]
    kwargs = {key: value for key, value in given.items() if key not in ("result_format", "batch_id")}
    if is_time and "lengths" not in kind and "count" not in kind:
        for end in ("min_value", "max_value"):
            if isinstance(kwargs.get(end), str):
                kwargs[end] = pd.to_datetime(kwargs[end], utc=True).tz_localize(None).to_pydatetime()
    configuration = ExpectationConfiguration(type=kind, kwargs=kwargs, meta={"number": number})
    configuration.to_domain_obj()
    return configuration


def _validate(configurations: list[ExpectationConfiguration], frame: pd.DataFrame, result_format: str) -> list[Any]:
    validator = Validator(execution_engine=PandasExecutionEngine(), batches=[Batch(data=frame)])  # pyright: ignore
    validator.metrics_calculator.show_progress_bars = False
    with no_warnings:
        return validator.graph_validate(configurations, {"result_format": result_format})


def _crash(info: Any) -> str | None:
    """The message of a check that crashed, which may be filed under the metric that did."""
    if not info:
        return None
    if "raised_exception" in info:
        return private(" ".join(str(info["exception_message"]).split()), 300) if info["raised_exception"] else None
    return next(
        filter(None, (_crash(item if isinstance(item, dict) else item.to_json_dict()) for item in info.values())), None
    )
