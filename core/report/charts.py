"""Values over time, laid out for a template to draw. A page of dozens takes milliseconds, where plots take seconds."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

from ..errors import figure

LEFT, RIGHT, TOP, BOTTOM = 62, 350, 8, 128
MARKED_POINTS = 40


@dataclass(frozen=True)
class ChartPoint:
    when: str
    value: float
    # It was blocked or not promoted, or is outside what was claimed: in words, if so.
    trouble: str = ""
    # The range that was expected of it, of which one end may be infinite, and the value that was claimed.
    low: float = math.nan
    high: float = math.nan
    claimed: float = math.nan
    run: str = ""


@dataclass(frozen=True)
class Chart:
    title: str
    points: Sequence[ChartPoint]
    spell: Callable[[float], str] = figure

    @cached_property
    def ends(self) -> tuple[float, float]:
        shown = [v for each in self.points for v in (each.value, each.low, each.high, each.claimed) if math.isfinite(v)]
        return min(shown), max(shown)

    def x(self, place: float) -> float:
        """Each point has a slot of its own."""
        return round(LEFT + (RIGHT - LEFT) * (place + 0.5) / len(self.points), 1)

    def y(self, value: float) -> float:
        low, high = self.ends
        share = 0.5 + 0.88 * (value - (low + high) / 2) / (high - low or 1)
        return round(BOTTOM + (TOP - BOTTOM) * min(max(share, 0), 1), 1)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        low, high = self.ends
        labels = {self.spell(value): self.y(value) for value in (low, high)}
        middle = self.spell((low + high) / 2)
        return [(y, label) for label, y in ({middle: self.y((low + high) / 2)} | labels).items()]

    @property
    def span(self) -> tuple[str, str]:
        """When the first and the last point are from: their days, or within one day their times too."""
        first, last = (self.points[at].when.partition(",")[0] for at in (0, -1))
        return (first, last[11:] or last) if first[:10] == last[:10] else (first[:10], last[:10])

    @property
    def line(self) -> str:
        return " ".join(f"{self.x(place)},{self.y(each.value)}" for place, each in enumerate(self.points))

    def _steps(self, field: str) -> list[list[str]]:
        """For each stretch of points that have the field, the corners of its steps."""
        stretches, place = [[]], -0.5
        for value, alike in groupby(getattr(each, field) for each in self.points):
            start, place = place, place + len(list(alike))
            if math.isnan(value):
                stretches.append([])
            else:
                stretches[-1] += [f"{self.x(side)},{self.y(value)}" for side in (start, place)]
        return list(filter(None, stretches))

    @property
    def marks(self) -> list[tuple[float, float, ChartPoint]]:
        """Where points are too many to tell apart, only those in trouble and the last."""
        last = len(self.points) - 1
        marked = (each for each in enumerate(self.points) if last < MARKED_POINTS or each[1].trouble or each[0] == last)
        return [(self.x(place), self.y(point.value), point) for place, point in marked]

    @property
    def bands(self) -> list[str]:
        return [" ".join([*top, *reversed(bottom)]) for top, bottom in zip(self._steps("high"), self._steps("low"))]

    @property
    def claims(self) -> list[str]:
        return [" ".join(corners) for corners in self._steps("claimed")]

    def tip(self, point: ChartPoint) -> str:
        ends = zip(("claimed", "at least", "at most"), (point.claimed, point.low, point.high))
        more = [f"{words} {self.spell(value)}" for words, value in ends if math.isfinite(value)]
        return ", ".join(filter(None, [f"{point.when}: {self.spell(point.value)}", *more, point.trouble]))
