"""Plots of series with their episodes."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

from ..anomaly.series.model import Judgement
from ..pipelines.result import EpisodeRecord
from .blocks import DataTable, Picture, Section
from .plots import BLUE, GREY, MAX_POINTS, RED, new_axes, picture, short

MOST_SERIES, MOST_LISTED = 6, 50


def series_section(judged: Judgement, records: Sequence[EpisodeRecord], rows: str) -> Section:
    """The series with the highest scores, each in the column that drove them. `rows` says which rows these are."""
    at, readings = np.sort(judged.places[judged.places >= 0]), judged.line.readings
    if not len(at):
        return Section("Episodes", ["No row has a time and a series that the model knows."])
    first, last = readings.times[at].min(), readings.times[at].max()
    records = [each for each in records if each.end >= first and each.start <= last]
    weights = pd.Series(readings.excess[at].clip(0) ** 2).groupby(readings.entities[at]).sum()
    pictures = []
    for entity in weights.nlargest(MOST_SERIES).index:
        own, spans = at[readings.entities[at] == entity], [each for each in records if each.entity == entity]
        flagged = own[readings.excess[own] > 0]
        column = int(np.square(judged.deviations[flagged if len(flagged) else own]).sum(axis=0).argmax())
        pictures += [_series(judged, own, column, spans)] if spans or len(pictures) < 2 else []
    table = DataTable(EpisodeRecord.HEADER, [each.cells for each in records[-MOST_LISTED:]])
    line = f"{len(records):,} among {rows}." if records else f"There is none among {rows}."
    return Section("Episodes", [line], pictures, [table] if records else [])


def _series(judged: Judgement, rows: np.ndarray, column: int, episodes: Sequence[EpisodeRecord]) -> Picture:
    readings, is_dated = judged.line.readings, judged.model.cadence.is_dated
    name, entity = readings.names[column], readings.entities[rows[0]]
    # Of each few rows the one that is farthest out, so that thinning hides no spike.
    sizes = pd.Series(np.abs(judged.deviations[rows, column]))
    rows = rows[sizes.groupby(np.arange(len(rows)) * MAX_POINTS // len(rows)).idxmax().to_numpy()]
    unit, axes = 86_400 if is_dated else 1, new_axes("" if is_dated else judged.model.columns.time.column, name)
    times, values = readings.times[rows] / unit, readings.values[rows, column]
    axes.plot(times, values, color=BLUE, linewidth=0.6)
    axes.plot(times, judged.expected[rows, column], color=GREY, linewidth=0.8, linestyle="--", label="expected")
    flagged = readings.excess[rows] > 0
    axes.plot(times[flagged], values[flagged], ".", color=RED, markersize=2.5, label="flagged")
    for place, each in enumerate(episodes):
        start, end = max(each.start / unit, times[0]), min(each.end / unit, times[-1])
        axes.axvspan(start, end, color=RED, alpha=0.15, linewidth=2, label=None if place else "episode")
    if is_dated:
        axes.xaxis.set_major_locator(locator := AutoDateLocator(minticks=2, maxticks=6))
        axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))
        axes.xaxis.get_offset_text().set_fontsize(8)
    return picture(axes, f"{short(name)} of {short(entity)}" if entity else name)
