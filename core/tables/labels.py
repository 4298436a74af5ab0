"""Label and target columns."""

import re
from collections.abc import Mapping
from typing import Literal

import numpy as np
import pandas as pd

from ..errors import InputError, listed, private, quoted
from .column_types import CATEGORICAL
from .values import kind_of, to_labels, to_measure

NORMAL = {
    *("0", "false", "no", "n", "normal", "ok", "okay", "good", "benign", "inlier", "legit", "legitimate", "genuine"),
    *("healthy", "pass", "passed", "none", "fine", "excellent", "valid"),
}
ANOMALOUS = {
    *("1", "true", "yes", "y", "anomaly", "anomalous", "abnormal", "outlier", "fraud", "fraudulent", "fault", "faulty"),
    *("attack", "bad", "fail", "failed", "failure"),
}
UNLABELLED = re.compile(r"(un|not[ _-]?)(known|checked|labell?ed|reviewed|tested|inspected|sure)|pending|tbd|na|-")
MAX_CLASSES, MAX_KINDS = 100, 30
# Fits square a target, and their checks square that again.
MAX_TARGET = 1e30
TOO_LARGE = f"beyond the limit of {MAX_TARGET:g} either way"


# Which of -1 and 1 marks an anomaly. Both conventions are common, so it is settled once and passed on.
AnomalyLabel = Literal[-1, 1] | None


def rarer_sign(counts: Mapping[str, float]) -> AnomalyLabel:
    return 1 if counts["1"] < counts["-1"] else -1


def anomaly_label_of(column: pd.Series) -> AnomalyLabel:
    """The rarer value of a column that holds -1 and 1 and nothing else."""
    if column.dtype.kind in "iuf" and (np.abs(column.iloc[:20].to_numpy(float, na_value=1)) != 1).any():
        return None
    codes, labels = to_labels(column)
    counts = dict(zip(labels, np.bincount(codes[codes >= 0], minlength=len(labels)).tolist()))
    words = {word for word in counts if not UNLABELLED.fullmatch(word.casefold())}
    return rarer_sign(counts) if words == {"-1", "1"} else None


def to_flags(column: pd.Series, anomaly_label: AnomalyLabel = None) -> np.ndarray:
    """1 for an anomaly, 0 for a normal row and NaN for one with no label.

    Beside a word for normal, other labels are kinds of anomaly. Beside words for both, a third could be either.
    """
    codes, labels = to_labels(column)
    spelt = [label.casefold().strip() for label in labels]
    words = {word for word in spelt if not UNLABELLED.fullmatch(word)}
    are_kinds = not words & ANOMALOUS or all(word.isdecimal() for word in words)
    if words <= {"-1", "1"} and (sign := anomaly_label or anomaly_label_of(column)):
        anomalous = {str(sign)}
    elif words <= NORMAL | ANOMALOUS or (
        are_kinds and words & NORMAL and len(words) <= MAX_KINDS and "-1" not in words
    ):
        anomalous = words - NORMAL
    else:
        name = f"Column {quoted(column.name)}" if column.name is not None else "y"
        raise InputError(
            f"{name} holds {listed(labels, 6, private)}. A label must be 1 for an anomaly and 0 for a normal row, "
            "or words such as yes and no, or empty where it is not known."
        )
    return np.array([*(word in anomalous if word in words else np.nan for word in spelt), np.nan], dtype=float)[codes]


def to_target(column: pd.Series, task: str = "auto") -> tuple[np.ndarray, tuple[str, ...]]:
    """Numbers and no classes, or positions among the sorted classes. A missing value is NaN.

    Text, any two values, and up to ten whole numbers that count from 0 or 1 are classes.
    """
    kind, name = kind_of(column), f"The target {quoted(column.name)}" if column.name is not None else "y"
    if kind in ("empty", "date") or (kind in CATEGORICAL and task == "regression"):
        raise InputError(
            f"{name} is {kind if kind != 'date' else 'a date'}, "
            f"so it cannot be predicted{' by regression' * (kind in CATEGORICAL)}."
        )
    if kind == "number":
        values = to_measure(column, kind)[0]
        distinct = np.sort(pd.unique(values[~np.isnan(values)]))
        if (vast := distinct[np.abs(distinct) > MAX_TARGET]).size:
            raise InputError(
                f"{name} has the value {private(f'{vast[-1]:g}')}, {TOO_LARGE}. Correct it, or change its unit."
            )
        counting = (
            len(distinct) <= min(10, len(values) / 3)
            and (distinct % 1 == 0).all()
            and -1 <= distinct[0] <= 1
            and np.ptp(distinct) < 10
        )
        if task == "regression" or (task == "auto" and len(distinct) != 2 and not counting):
            return values, ()
        column = pd.Series(values)
    codes, labels = to_labels(column)
    # `Yes` and `yes` are one class, spelt the commoner way.
    spelling: dict[str, str] = {
        str(labels[index]).casefold(): str(labels[index])
        for index in np.argsort(np.bincount(codes[codes >= 0]), kind="stable").tolist()
    }
    classes = sorted(spelling.values(), key=float if kind == "number" else None)
    if len(classes) > MAX_CLASSES:
        raise InputError(
            f"{name} has {len(classes):,} different values; the limit for classes is {MAX_CLASSES}. "
            "Is it the right column, or is it continuous and a task for regression?"
        )
    return np.array([*(classes.index(spelling[label.casefold()]) for label in labels), np.nan], dtype=float)[
        codes
    ], tuple(classes)
