"""When a batch is from, so that it is compared with its like; holidays; and a long table cut into periods."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import date

import numpy as np
import pandas as pd
from pydantic import BaseModel

from ..errors import InputError, quoted

# A period has at least so many rows, and a table that is cut gives at least so many periods.
PERIOD_ROWS, LEAST_PERIODS = 30, 4
UNITS = {"day": "D", "week": "W", "month": "M"}


class When(BaseModel):
    """The days that hold the middle nine tenths of a batch's rows, and the hour of its middle row."""

    first: date
    last: date
    hour: float

    @classmethod
    def of(cls, times: pd.Series | None) -> When | None:
        if times is None or not len(known := np.sort(times.dropna().to_numpy("datetime64[s]"))):
            return None
        first, middle, last = (known[int(level * len(known))].item() for level in (0.05, 0.5, 0.95))
        return (
            None
            if isinstance(first, int) or isinstance(last, int)
            else cls(first=first.date(), last=last.date(), hour=middle.hour + middle.minute / 60)
        )

    def has_weekday_of(self, other: When) -> bool:
        return (self.first.weekday(), self.last - self.first) == (other.first.weekday(), other.last - other.first)

    def has_hour_of(self, other: When) -> bool:
        """Of batches that span a day at most."""
        is_short = all((each.last - each.first).days <= 1 for each in (self, other))
        return is_short and abs((self.hour - other.hour + 12) % 24 - 12) < 1


def time_column(frame: pd.DataFrame) -> pd.Series | None:
    """Of several dates, the one that spans the least: that of an order, and not of its customer's birth."""
    dates = [column for _, column in frame.items() if column.dtype.kind == "M" and column.notna().mean() > 0.9]
    return min(dates, key=lambda column: column.max() - column.min(), default=None)


def longest_pause(times: pd.Series | None) -> float | None:
    """As a share of their span. None unless they are many, and mostly in order, as they are in a log or several."""
    known = np.empty(0) if times is None else times.dropna().to_numpy("datetime64[s]").astype(float)
    steps = np.diff(known)
    forward, back = sorted((steps[steps > 0], -steps[steps < 0]), key=len, reverse=True)
    return float(forward.max() / np.ptp(known)) if len(forward) >= max(PERIOD_ROWS, 20 * len(back)) else None


def cut(times: pd.Series | None, unit: str | None = None) -> tuple[str, dict[str, np.ndarray]]:
    """The unit, and the positions in each period. By default, the shortest unit whose periods have enough rows."""
    for name in ([unit] if unit else UNITS) if times is not None else ():
        assert times is not None
        periods = times.reset_index(drop=True).dt.to_period(UNITS[name])
        found = periods.groupby(periods).indices
        if unit or (len(found) >= LEAST_PERIODS and np.median([len(rows) for rows in found.values()]) >= PERIOD_ROWS):
            return name, {str(period).partition("/")[0]: found[period] for period in sorted(found)}  # pyright: ignore
    return "", {}


def has_holiday(when: When | None, stated: Sequence[str]) -> bool:
    """`stated` are dates, and codes such as GB or DE-BY."""
    days = set(pd.date_range(when.first, when.last).date) if when and (when.last - when.first).days < 14 else set()
    return any(not days.isdisjoint(_dates(each, {day.year for day in days})) for each in stated)


def check_holidays(stated: Sequence[str]) -> None:
    for each in stated:
        _dates(each, set())


def _dates(stated: str, years: set[int]) -> set[date]:
    with suppress(ValueError):
        return {date.fromisoformat(stated)}
    import holidays

    country, _, region = stated.upper().partition("-")
    try:
        return set(holidays.country_holidays(country, subdiv=region or None, years=years))
    except NotImplementedError:
        raise InputError(
            f"The holiday {quoted(stated)} is neither a date such as 2026-12-24 nor a country such as GB or DE-BY."
        ) from None
