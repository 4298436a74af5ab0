"""A run's metrics with their intervals, and earlier claims beside what came of them."""

from collections.abc import Callable, Sequence

from ..metrics.names import name_of
from ..pipelines.result import ClaimCheck, RunResult, spelled_interval
from .blocks import DataTable


def result_tables(result: RunResult, rows_behind: Callable[[str], str]) -> list[DataTable]:
    names = list(result.metrics)
    columns: dict[str, Sequence[object]] = {
        "Expected on the next period": [spelled_interval(result.intervals.get(name)) for name in names],
        "Measured on": [*map(rows_behind, names)],
    }
    columns = {title: cells for title, cells in columns.items() if any(cells)}
    rows = zip(map(name_of, names), result.metrics.values(), *columns.values())
    metrics = DataTable(["Metric", "Value", *columns], list(rows))
    claims = [
        [name_of(each.measure) if cell == each.measure else cell for cell in each.cells] for each in result.claims
    ]
    caption = "Claimed, and realised on rows that were new to the version"
    return [table for table in (metrics, DataTable(ClaimCheck.HEADER, claims, caption)) if table.rows]
