"""Which stretches of time a model learns from."""

import numpy as np
import pandas as pd

from ..config.pipelines import RetrainConfig
from ..config.spans import bounds_of
from ..errors import InputError, counted, listed, quoted
from ..tables.encoding import DAY
from ..tables.values import kind_of, to_measure


def chooses_periods(config: RetrainConfig) -> bool:
    return bool(config.window_days or config.exclude or getattr(config, "label_delay_days", None))


def sole_date(frame: pd.DataFrame) -> str | None:
    """The column of dates for options that need one. Of several, a person must choose."""
    dates = [str(name) for name in frame.columns if kind_of(frame[name]) == "date"]
    if len(dates) > 1:
        raise InputError(f"The periods could be of any of {listed(dates)}. Give --time COLUMN.")
    return next(iter(dates), None)


def seconds_in(frame: pd.DataFrame, name: str | None) -> np.ndarray:
    if not name or kind_of(frame[name]) != "date":
        found = f"the time {quoted(name)} holds none" if name else "there is none"
        raise InputError(f"label_delay_days, window_days and exclude need a column of dates, and {found}.")
    return to_measure(frame[name], "date")[0]


def in_periods(times: np.ndarray, config: RetrainConfig, now: float) -> tuple[np.ndarray, tuple[str, ...]]:
    """A mask of the rows to learn from, and a note for each option. Days count back from the newest row up to now."""
    delay = getattr(config, "label_delay_days", None) or 0
    mature = np.nanmax(times[times <= now] if (times <= now).any() else times) - delay * DAY
    left_out = {}
    if delay:
        left_out[f"of the newest {delay:g} days, whose labels may not be in"] = ~(times <= mature)
    if config.window_days:
        left_out[f"from before the window of {config.window_days:g} days"] = ~(
            times > mature - config.window_days * DAY
        )
    for period in config.exclude:
        start, stop = bounds_of(period)
        left_out[f"of {period}"] = (times >= start) & (times < stop)
    notes = tuple(f"Left out {counted(int(rows.sum()), 'row')} {why}." for why, rows in left_out.items())
    if (kept := ~np.any([*left_out.values()], axis=0)).any():
        return kept, notes
    raise InputError(f"No row is left to learn from. {' '.join(notes)}")
