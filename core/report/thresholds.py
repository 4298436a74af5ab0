"""The table of what each threshold does."""

from collections.abc import Sequence

from ..metrics.operating_point import OperatingPoint
from .blocks import DataTable


def threshold_table(points: Sequence[OperatingPoint]) -> DataTable:
    has_labels, rows = any(each.has_labels for each in points), []
    for each in points:
        name, rates, false = f"{each.threshold:.4g}{' (in use)' * each.is_own}", each.metrics, round(each.false_alarms)
        shares = [f"{rates[key]:.1%}" for key in (("precision", "recall") if has_labels else ("alarm_rate",))]
        rows.append((name, *(each.caught, each.missed) * has_labels, false, *shares))
    header = ["Caught", "Missed", "False alarms", "Precision", "Recall"] if has_labels else ["Flagged", "Share"]
    return DataTable(
        ["Threshold", *header],
        rows,
        "Thresholds, on the test rows, with each class at its real share"
        if has_labels
        else "Thresholds, on the test rows",
    )
