"""A threshold that a person chose. A later fit has other scores, so it keeps the recall or the false-alarm rate."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..metrics.operating_point import OperatingPoint
from .recipes.base import Fitted

# The options that set a threshold, each as it is when it plays no part.
UNSET = {"precision": None, "recall": None, "best_f1": False}
GOALS = (*UNSET, "false_alarm_rate", "positive")


def goal_of(point: OperatingPoint, options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that give a later fit a threshold like this one."""
    name = "recall" if point.has_labels else "false_alarm_rate"
    return {key: value for key, value in UNSET.items() if key in options} | {name: point.metrics[name]}


def standing(goal: dict[str, Any], then: Mapping[str, Any], now: Mapping[str, Any]) -> dict[str, Any]:
    """The `goal`, unless the options for the threshold have changed since it was chosen."""
    return goal if all(then.get(name) == now.get(name) for name in GOALS) else {}


def for_final_fit(points: Sequence[OperatingPoint], fitted: Fitted[Any]) -> list[OperatingPoint]:
    """From those of the tested fit. Probabilities mean the same in both; anomaly scores move with the threshold."""
    if not points:
        return []
    own, rise = (
        fitted.final.threshold,
        fitted.metrics.get("threshold", fitted.tested.threshold) - fitted.tested.threshold,
    )
    return [replace(point, threshold=own if point.is_own else point.threshold + rise) for point in points]
