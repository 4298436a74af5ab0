"""A run's metrics with their intervals, and earlier claims beside what came of them."""

from ..pipelines.result import ClaimCheck, RunResult, spelled_interval
from .blocks import DataTable


def result_tables(result: RunResult) -> list[DataTable]:
    header = ["Metric", "Value", *["Expected on the next period"] * bool(result.intervals)]
    metrics = [
        (name, value, spelled_interval(result.intervals.get(name)))[: len(header)]
        for name, value in result.metrics.items()
    ]
    caption = "Claimed, and realised on rows that were new to the version"
    tables = DataTable(header, metrics), DataTable(ClaimCheck.HEADER, [each.cells for each in result.claims], caption)
    return [table for table in tables if table.rows]
