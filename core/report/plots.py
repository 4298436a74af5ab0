"""One look for every plot. The colours are Okabe and Ito's, and shape or dash repeats what colour says."""

import io
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator
from PIL import Image

from ..numeric.shared_settings import SharedSetting, no_warnings
from .blocks import Picture

BLUE, RED, GREY, INK = "#0072B2", "#D55E00", "#A6ADB4", "#30363D"
WIDTH, HEIGHT, DOTS = 3.9, 2.6, 170
MAX_POINTS = 2000
DARK = {INK: "#d5dbe1", BLUE: "#56b4e9", RED: "#f08a3c", GREY: "#78828c"}
THEMES = (
    "text{font-family:system-ui,sans-serif!important}@media(prefers-color-scheme:dark){"
    + "".join(
        f'[style*="{part}: {light.lower()}"]{{{part}:{dark}!important}}'
        for light, dark in DARK.items()
        for part in ("fill", "stroke")
    )
    + "}"
).encode()
text_as_text = SharedSetting(lambda: rc_context({"svg.fonttype": "none", "svg.hashsalt": "sluicegate"}))


def short(text: object, limit: int = 34) -> str:
    """The text on one line, cut to `limit` characters."""
    line = " ".join(str(text).split())
    return line if len(line) <= limit else f"{line[: limit - 1]}…"


def compact(value: float, _: Any = None) -> str:
    """A tick label such as 25k or 12M."""
    for size, letter in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if 10 * size <= abs(value) < 1e13:
            return f"{value / size:.5g}{letter}"
    return f"{value:.5g}"


def style(axes: Any) -> Any:
    """Give axes the shared look."""
    axes.set_facecolor("none")
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(GREY)
    axes.tick_params(labelsize=8, colors=INK, length=2, color=GREY)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(FuncFormatter(compact))
    return axes


def new_figure() -> Any:
    return Figure((WIDTH, HEIGHT), DOTS, facecolor="none")


def new_axes(x: str = "", y: str = "", left: float = 0.16) -> Any:
    """Styled axes on a new figure. Margins are fixed, since measuring the labels would draw everything twice."""
    axes = style(new_figure().add_axes((left, 0.17, 0.96 - left, 0.73)))
    axes.set_xlabel(short(x, 48), fontsize=8.5, color=INK, parse_math=False)
    axes.set_ylabel(short(y), fontsize=8.5, color=INK, parse_math=False)
    return axes


def logarithmic(axes: Any) -> None:
    """Put the x axis on a log scale."""
    axes.set_xscale("log")
    axes.xaxis.get_major_locator().set_params(numticks=6)
    axes.xaxis.set_major_formatter(FuncFormatter(compact))
    axes.minorticks_off()


def paired_bars(labels: Sequence[str], sides: dict[str, Sequence[float]], x: str) -> Any:
    """Horizontal bars of two series. The first of `sides` is highlighted, and the second is its reference."""
    axes, places = new_axes(x, left=0.3), np.arange(len(labels))
    for (name, values), shift, colour in zip(sides.items(), (-0.19, 0.19), (BLUE, GREY)):
        axes.barh(places + shift, values, 0.36, color=colour, label=name)
    axes.set_yticks(places, [short(label, 15) for label in labels], parse_math=False)
    axes.invert_yaxis()
    return axes


def picture(axes: Any, caption: str, key: bool = False) -> Picture:
    """Render the axes' figure, with a legend if anything is labelled."""
    if axes.get_legend_handles_labels()[0]:
        look = {"fontsize": 8, "frameon": False, "ncols": 3, "handlelength": 1.5, "columnspacing": 1.2}
        axes.legend(loc="lower left", bbox_to_anchor=(0, 1), borderaxespad=0, labelcolor=INK, **look)
    with no_warnings, text_as_text:  # it warns of every letter that its own font lacks
        return Picture(caption, _svg(axes.figure), _png(axes.figure) if key else None)


def _svg(figure: Any) -> bytes:
    """Its text is set by the browser, in any script. Its ink follows the theme."""
    FigureCanvasSVG(figure).print_svg(
        svg := io.BytesIO(), metadata=dict.fromkeys(("Date", "Creator", "Format", "Type"))
    )
    return svg.getvalue().replace(b"</style>", THEMES + b"</style>", 1)


def _png(figure: Any) -> bytes:
    canvas, png = FigureCanvasAgg(figure), io.BytesIO()
    figure.set(dpi=DOTS, facecolor="white")
    canvas.draw()
    image = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
    image.quantize(64, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(png, "png", compress_level=3)
    return png.getvalue()


def score_histogram(
    scores: np.ndarray,
    threshold: float | None,
    x: str,
    caption: str,
    key: bool = False,
    truth: np.ndarray | None = None,
) -> Picture:
    """A histogram of scores, with the threshold, and apart from them those of the anomalies that `truth` marks.

    Counts are on a log scale, or the few rows past the threshold would not show.
    """
    truth = (np.zeros(len(scores), bool) if truth is None else truth)[np.isfinite(scores)]
    axes, scores = new_axes(x, "rows"), scores[np.isfinite(scores)]
    low, high = np.quantile(scores, [0, 0.999]) if len(scores) else (0, 1)
    if threshold is not None:
        low = min(low, threshold)
        high = np.clip(
            scores.max(initial=threshold), threshold + 0.1 * (threshold - low), threshold + 2 * (threshold - low)
        )
        axes.axvline(threshold, color=RED, linestyle="--", linewidth=1.2, label=f"threshold {threshold:.3g}")
    scores, span = np.clip(scores, low, high), (low, high if high > low else low + 1)
    axes.stairs(*np.histogram(scores[~truth], 50, span), fill=True, color=BLUE, label="normal" if truth.any() else None)
    if truth.any():
        axes.stairs(*np.histogram(scores[truth], 50, span), color=RED, linewidth=1.2, hatch="////", label="anomaly")
    axes.set_yscale("symlog", linthresh=1, linscale=0.4)
    axes.yaxis.set_major_formatter(FuncFormatter(compact))
    return picture(axes, caption, key)
