"""Report sections for an anomaly model, on its test rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..anomaly.features import raw_values
from ..anomaly.model import FittedAnomalyModel
from ..anomaly.series.model import FittedSeriesModel
from ..metrics.measures import Positives
from ..metrics.operating_point import OperatingPoint
from ..metrics.thresholds import sweep
from ..numeric.sampling import sample_rows
from ..outliers.reasons import drivers
from ..pipelines.recipes.anomaly_testing import AnomalyTesting
from ..splitting import TEST, Split
from .blocks import DataTable, Picture, Section
from .outliers import removed_rows_sections
from .plots import BLUE, GREY, INK, MAX_POINTS, RED, new_axes, new_figure, picture, score_histogram, style
from .retraining import RetrainingEvidence
from .selection import selection_section
from .series import series_section
from .thresholds import threshold_table

MAX_ROWS, MAX_TRANSFORMS, TOP, GRID = 20_000, 3, 15, 40


def anomaly_sections(evidence: RetrainingEvidence[AnomalyTesting[Any, Any], Split]) -> list[Section]:
    parts, recipe, model, sections = evidence.parts, evidence.recipe, evidence.fitted.tested, []
    if (scores := evidence.evaluation.assessment.estimates) is not None:
        rows = recipe.capped(parts, parts.part == TEST)
        positives, frame = recipe.positives(parts, rows), parts.frame[rows]
        section = _scores_section(model.threshold, positives, scores, evidence.evaluation.assessment.thresholds)
        if isinstance(model, FittedSeriesModel):
            records = evidence.fitted.episodes.records if evidence.fitted.episodes else ()
            sections = [series_section(model.judge(parts.frame[parts.part == TEST]), records, "the test rows"), section]
        else:
            sections = [_with_rows(section, model, frame, positives.truth, evidence.source_rows[frame.index])]
    return [*sections, selection_section(evidence.selection), *removed_rows_sections(parts)]


def _scores_section(
    threshold: float, positives: Positives, scores: np.ndarray, points: Sequence[OperatingPoint]
) -> Section:
    """The test rows' scores, and what other thresholds would have done."""
    truth = positives.truth
    pictures = [_precision_and_recall(threshold, positives, scores)] if truth.any() else []
    pictures.append(score_histogram(scores, threshold, "anomaly score", "Scores of the test rows", True, truth))
    return Section("Anomaly model", (), pictures, [threshold_table(points)])


def _with_rows(
    section: Section, model: FittedAnomalyModel, frame: pd.DataFrame, truth: np.ndarray | None, lines: np.ndarray
) -> Section:
    """With plots of the model, and its highest-scoring rows.

    `truth` marks the labelled anomalies among the rows of `frame`, and `lines` are their rows in the source.
    """
    rows = sample_rows(len(frame), MAX_ROWS)
    frame, lines, truth = frame.iloc[rows], lines[rows], None if truth is None or not truth[rows].any() else truth[rows]
    points = model.features.space.points(frame)
    scores = model.score_points(points)
    pictures = _contours(model, points, scores, truth) + _transforms(model, points[scores <= model.threshold])
    top = np.argsort(-scores, kind="stable")[:TOP]
    scored = model.score(frame.iloc[top])
    table = {
        "Source row": lines[top],
        "Score": scored["anomaly_score"],
        "Flagged": np.where(scored["is_anomaly"], "yes", "no"),
    }
    table |= {} if truth is None else {"Label": np.where(truth[top], "anomaly", "normal")}
    table |= {"Drivers": scored["drivers"], "Reason": scored["reason"]}
    grid = DataTable(
        list(table), list(zip(*(column.tolist() for column in table.values()))), "The most abnormal test rows"
    )
    return replace(section, pictures=[*section.pictures, *pictures], tables=[*section.tables, grid])


def _precision_and_recall(threshold: float, positives: Positives, scores: np.ndarray) -> Picture:
    axes = new_axes("recall", "precision")
    curve = sweep(positives.truth, scores, np.broadcast_to(positives.weights, len(scores)))
    precision, recall, f1 = (each.value for each in positives.of_flags(scores > threshold))
    axes.step(np.append(0, curve.recall), np.append(curve.precision[0], curve.precision), color=BLUE)
    axes.plot([recall], [precision], "D", color=RED, label=f"threshold {threshold:.3g}, F1 {f1:.2f}")
    axes.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03))
    return picture(axes, "Precision and recall on the test rows", key=True)


def _contours(
    model: FittedAnomalyModel, points: np.ndarray, scores: np.ndarray, truth: np.ndarray | None
) -> list[Picture]:
    """Score contours over the two columns that drive the highest scores most, with the others at their medians."""
    space = model.features.space
    numbers = [column for column in np.flatnonzero(space.numeric).tolist() if np.ptp(points[:, column]) > 0]
    if len(numbers) < 2:
        return []
    row_drivers = drivers(space, model.score_points, points[np.argsort(-scores)[:30]])
    driver_counts = np.bincount([column for row in row_drivers for column in row], minlength=points.shape[1])
    pair = sorted(numbers, key=lambda column: -driver_counts[column])[:2]
    sample, grid = sample_rows(len(points), MAX_POINTS // 2), np.tile(space.quantiles[2], (GRID**2, 1))
    ends = [np.quantile(points[:, column], [0.001, 0.999]) + np.array([-0.5, 0.5]) for column in pair]
    grid[:, pair] = np.reshape(np.meshgrid(*(np.linspace(low, high, GRID) for low, high in ends)), (2, -1)).T
    heights = model.score_points(grid).reshape(GRID, GRID)
    x, y = (raw_values(space, grid, column).reshape(GRID, GRID) for column in pair)
    axes = new_axes(space.name(pair[0]), space.name(pair[1]))
    anomalous = (scores > model.threshold if truth is None else truth)[sample]
    if len(levels := np.unique(np.quantile(heights, [0.03, 0.1, 0.25, 0.5, 0.75]))) > 1:
        axes.contour(x, y, heights, levels, colors=GREY, linewidths=0.7)
    if heights.min() < model.threshold < heights.max():
        axes.contour(x, y, heights, [model.threshold], colors=INK, linewidths=1.2, linestyles="--")
        axes.plot([], [], "--", color=INK, label="threshold")
    across, up = (raw_values(space, points[sample], column) for column in pair)
    axes.plot(across[~anomalous], up[~anomalous], ".", color=BLUE, markersize=2.5, alpha=0.4, label="normal")
    axes.plot(
        across[anomalous], up[anomalous], "x", color=RED, markersize=4, label="flagged" if truth is None else "anomaly"
    )
    axes.set(xlim=(x.min(), x.max()), ylim=(y.min(), y.max()))
    return [picture(axes, "Contours of the score, with the other columns at their medians")]


def _transforms(model: FittedAnomalyModel, points: np.ndarray) -> list[Picture]:
    space, pictures = model.features.space, []
    for feature in model.features.transforms[:MAX_TRANSFORMS] if len(points) > 10 else ():
        figure, name = new_figure(), feature.transform.name if feature.transform else ""
        sides = ("before", raw_values(space, points, feature.top), GREY), (name, feature.compute(space, points), BLUE)
        for left, (label, values, colour) in zip((0.06, 0.55), sides):
            axes = style(figure.add_axes((left, 0.17, 0.41, 0.73)))
            axes.stairs(*np.histogram(values, 25), fill=True, color=colour)
            axes.set_xlabel(label, fontsize=8.5, color=INK)
            axes.set_yticks([])
        pictures.append(picture(figure.axes[0], f"{space.name(feature.top)}, before and after its transform"))
    return pictures
