"""The columns whose values divide a batch into parts that can each go wrong alone, such as stores or hosts."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..tables.names import sounds_like_calendar_part, sounds_like_id, sounds_like_origin
from .periods import Period

MOST_VALUES, MOST_COLUMNS, LEAST_ROWS = 1000, 3, 5
# This share of a batch's rows must belong to values that recur.
RECURRING = 0.8
# It stands for the file of a folder that a row came from, less any date in its name.
FILE = "(file)"


def find_segment_columns(frame: pd.DataFrame) -> list[str]:
    """Those that are named for where rows come from go first, and then those with the most values."""
    counts = {
        name: frame[name].nunique()
        for name in map(str, frame.columns)
        if (frame[name].dtype == "str" or sounds_like_id(name))
        and not sounds_like_calendar_part(name)
        and frame[name].notna().mean() > RECURRING
    }
    fitting = [name for name, count in counts.items() if 2 <= count <= min(MOST_VALUES, len(frame) / LEAST_ROWS)]
    return sorted(
        fitting, key=lambda name: (not sounds_like_origin(name), counts[name] > len(frame) / 30, -counts[name])
    )[:MOST_COLUMNS]


def recurring(columns: Sequence[str], past: Sequence[Period]) -> list[str]:
    """Those in which most of the last batch's rows had a value that half of the batches before it had."""
    if len(past) < 2:
        return []
    last, found = past[-1], []
    rows = last.readings["rows"].array[:, 0, 1]
    seen = (
        pd.Series([segment for period in past[:-1] for segment in period.segments], dtype=object)
        .value_counts()
        .to_dict()
    )
    for name in columns:
        own = np.array([column == name for column, _ in last.segments])
        recurs = np.array([seen.get(segment, 0) >= (len(past) - 1) / 2 for segment in last.segments])
        found += [name] * bool(np.nansum(rows[own & recurs]) >= RECURRING * np.nansum(rows[own]) > 0)
    return found


def file_labels(files: np.ndarray) -> pd.Series:
    codes, names = pd.factorize(files)
    labels = [re.sub(r"(19|20)\d\d[-_.\dT]*", "", "/".join(str(name).split("/")[-2:])) for name in names]
    return pd.Series(np.array(labels, dtype=object)[codes], dtype="str")
