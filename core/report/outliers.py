"""Report sections for outliers: where they lie among the other rows, and the quarantined rows to decide on."""

from collections.abc import Collection
from itertools import combinations

import numpy as np
import pandas as pd

from ..errors import counted
from ..numeric.sampling import sample_rows
from ..splitting import Split
from ..tables.names import sounds_like_id
from ..tables.quarantine import ROW_ID
from .blocks import DataTable, Picture, Section
from .plots import BLUE, GREY, INK, MAX_POINTS, RED, new_axes, new_figure, picture, score_histogram, short, style

MAX_BOXES, MAX_PAIRS, MAX_MARKED = 6, 2, 300
SHOWN_ROWS, SHOWN_COLUMNS = 300, 20


def removed_rows_sections(parts: Split) -> list[Section]:
    """The outliers that were removed from a model's training rows, if there are any."""
    return [outlier_section(parts.frame, parts.removed)] if parts.removed else []


def outlier_section(
    frame: pd.DataFrame, outliers: Collection[int], scores: np.ndarray | None = None, threshold: float = 0.0
) -> Section:
    """Plots of the outliers among the other rows. `outliers` are index labels of `frame`."""
    numbers = [name for name, kind in frame.dtypes.items() if kind.kind in "iuf" and not sounds_like_id(str(name))]
    is_outlier = frame.index.isin(list(outliers))
    sample, flagged = sample_rows(len(frame), MAX_POINTS), np.flatnonzero(is_outlier)
    inliers, outlying = (
        frame.iloc[rows][numbers].astype(float)
        for rows in (sample[~is_outlier[sample]], flagged[sample_rows(len(flagged), MAX_MARKED)])
    )
    names, pictures = _most_outlying_columns(inliers, outlying), []
    if scores is not None:
        pictures.append(score_histogram(scores, threshold, "outlier score", "Scores, and the threshold", key=True))
    if names:
        pictures.append(_boxes(inliers, outlying, names[:MAX_BOXES]))
    pictures += [_scatter(inliers, outlying, *pair) for pair in _pairs(inliers, outlying, names[:MAX_BOXES])]
    return Section(
        "Outliers",
        [f"{counted(len(outliers), 'outlier')} among the {counted(len(frame), 'row')} drawn from."],
        pictures,
    )


def _standardise(inliers: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    return (rows - inliers.mean()) / inliers.std()


def _most_outlying_columns(inliers: pd.DataFrame, outlying: pd.DataFrame) -> list[str]:
    """The columns in which the outliers stand out most."""
    varied = inliers.columns[inliers.nunique() > 2]
    extremeness = (
        _standardise(inliers[varied], (outlying if len(outlying) else inliers)[varied])
        .abs()
        .clip(upper=10)
        .pow(4)
        .mean()
    )
    return list(extremeness.sort_values(ascending=False, kind="stable").index)


def _pairs(inliers: pd.DataFrame, outlying: pd.DataFrame, names: list[str]) -> list[tuple[str, str]]:
    """The pairs of columns in which the outliers have the largest Mahalanobis distance."""
    points, correlations = _standardise(inliers[names], outlying[names]).fillna(0), inliers[names].corr().fillna(0)

    def reach(pair: tuple[str, str]) -> float:
        (a, b), r = (points[name].to_numpy() for name in pair), 0.99 * float(correlations[pair[0]][pair[1]])
        return float(np.log1p((a**2 - 2 * r * a * b + b**2) / (1 - r**2)).sum())

    return sorted(combinations(names, 2), key=reach, reverse=True)[:MAX_PAIRS] if len(outlying) else []


def _boxes(inliers: pd.DataFrame, outlying: pd.DataFrame, names: list[str]) -> Picture:
    figure, step = new_figure(), 0.96 / max(len(names), 3)
    for place, name in enumerate(names):
        axes = style(figure.add_axes((0.3, 0.98 - step * (place + 0.55), 0.65, step * 0.55)))
        low, lower, median, upper, high = np.nanquantile(inliers[name], [0, 0.25, 0.5, 0.75, 1])
        axes.plot([low, high], [0, 0], color=GREY, linewidth=1.2)
        axes.plot([lower, upper], [0, 0], color=BLUE, linewidth=9, solid_capstyle="butt")
        axes.plot([median], [0], "|", color="white", markersize=9)
        axes.plot(outlying[name], np.zeros(len(outlying)), "x", color=RED, markersize=4)
        axes.tick_params(labelsize=7, pad=1)
        axes.spines[["left", "bottom"]].set_visible(False)
        axes.set_yticks([0], [short(name, 16)], parse_math=False, color=INK, fontsize=8)
    return picture(figure.axes[0], "Box plots of ordinary rows, with outliers as crosses")


def _scatter(inliers: pd.DataFrame, outlying: pd.DataFrame, x: str, y: str) -> Picture:
    axes = new_axes(x, y)
    axes.plot(inliers[x], inliers[y], ".", color=BLUE, markersize=2.5, alpha=0.4, label="ordinary")
    axes.plot(outlying[x], outlying[y], "x", color=RED, markersize=5, label="outlier")
    return picture(axes, f"{y} against {x}")


def quarantine_section(rows: pd.DataFrame, total: int) -> Section:
    """The table of quarantined rows. `rows` are the first of the `total` in the quarantine file."""
    shown = rows.head(SHOWN_ROWS).drop(columns=["decision", ROW_ID]).iloc[:, :SHOWN_COLUMNS]
    is_part = len(shown) < total or shown.shape[1] < rows.shape[1] - 2
    lines = [f"{counted(total, 'row')} in all. The quarantine file has every row and column."] if is_part else []
    grid = DataTable(
        list(shown.columns), shown.astype(object).to_numpy().tolist(), ids=rows[ROW_ID].head(SHOWN_ROWS).tolist()
    )
    return Section("Quarantined rows", lines, (), [grid])
