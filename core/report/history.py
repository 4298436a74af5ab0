"""The report section for a pipeline's history of runs."""

from typing import Any

from .blocks import DataTable, Picture, Section
from .plots import BLUE, GREY, RED, new_axes, picture

SHOWN_RUNS = 10
MARKS = {"ok": ("o", BLUE), "unchanged": (".", GREY), "rejected": ("v", RED), "blocked": ("x", RED)}


def history_section(pipeline: dict[str, Any]) -> Section:
    """The trends and latest runs of a pipeline, from its overview."""
    runs, pictures = pipeline["runs"], []
    for flow, series in pipeline["trends"].items():
        own = [run["status"] for run in runs if run["flow"] == flow]
        pictures += [_trend(f"{flow}: {name}", name, values, own) for name, values in series.items() if len(own) > 1]
    rows = [
        (
            run["started"],
            run["flow"],
            run["status"],
            f"{run['rows_in']:,}",
            f"{run['rows_quarantined']:,}",
            run["message"],
        )
        for run in runs[: -SHOWN_RUNS - 1 : -1]
    ]
    live = [f"Version {pipeline['live_version']} is live."] if pipeline["live_version"] else []
    failed = [f"Its last {run['flow']}, at {run['started']}: {run['message']}" for run in pipeline["failures"]]
    grid = DataTable(["Run (UTC)", "Flow", "Status", "Rows in", "Quarantined", "Verdict"], rows)
    return Section(pipeline["name"], [*failed, *live], pictures, [grid])


def _trend(caption: str, name: str, values: list[float | None], statuses: list[str]) -> Picture:
    axes = new_axes("run, oldest first", name)
    known = [(at, value) for at, value in enumerate(values, 1) if value is not None]
    axes.plot(*zip(*known), color=GREY, linewidth=0.8)
    for status, (mark, colour) in MARKS.items():
        if own := [point for point in known if statuses[point[0] - 1] == status]:
            axes.plot(*zip(*own), mark, color=colour, markersize=4.5, label=status)
    axes.xaxis.get_major_locator().set_params(integer=True)
    return picture(axes, caption)
