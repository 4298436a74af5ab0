"""The report section for feature selection: the path of the search, and why each column was kept or dropped."""

from ..pipelines.recipes.base import Selection
from ..selection.select import SelectionResult
from .blocks import DataTable, Section
from .plots import BLUE, RED, new_axes, picture, short

MAX_COLUMNS, MAX_NAMED = 600, 12
# Stability repeats the selection ten times, which on a wide table would outlast the run.
MAX_STABILITY_WIDTH = 60


def selection_section(selection: Selection) -> Section:
    chosen = selection.search
    shares = chosen.stability() if chosen and chosen.problem.matrix.shape[1] <= MAX_STABILITY_WIDTH else {}
    reasons = sorted(selection.reasons.items(), key=lambda entry: entry[1].startswith("dropped"))
    stability = {name: f"{share:.0%}" for name, share in shares.items()}
    rows = [[name, reason, *([stability.get(name, "")] if shares else [])] for name, reason in reasons[:MAX_COLUMNS]]
    kept = sum(not reason.startswith("dropped") for _, reason in reasons)
    lines = [f"Kept {kept:,} of {len(reasons):,} columns."]
    if chosen:
        lines.append(
            "Stability is the share of ten resamples on which a column's own evidence keeps it."
            if shares
            else "`sluicegate select` also gives each column's stability under resampling."
        )
    grid = DataTable(["Column", "Reason", *(["Stability"] if shares else [])], rows)
    return Section("Features", lines, _path(chosen) if chosen else [], [grid])


def _path(chosen: SelectionResult) -> list:
    steps = [step for step in chosen.choice.path if step.score == step.score]
    if len(steps) < 2:
        return []
    criterion = chosen.options.criterion
    axes = new_axes("columns in the model", f"{criterion} (lower is better)" if isinstance(criterion, str) else "score")
    axes.plot([step.size for step in steps], [step.score for step in steps], "o-", color=BLUE, markersize=3.5)
    best = min(steps, key=lambda step: step.score)
    axes.plot([best.size], [best.score], "D", color=RED, markersize=5, label="best")
    axes.xaxis.get_major_locator().set_params(integer=True)
    axes.margins(0.12, 0.3)
    for step in steps if len(steps) <= MAX_NAMED else ():
        if step.group is not None:
            name = f"{'+' if step.added else '−'}{short(chosen.problem.names[step.group], 14)}"
            look = {"textcoords": "offset points", "fontsize": 7, "rotation": 40, "parse_math": False}
            axes.annotate(name, (step.size, step.score), (2, 4), **look)
    return [picture(axes, "The path of the linear search" if chosen.method == "auto" else "The path of the search")]
