"""A run's metrics with their intervals, and earlier claims beside what came of them."""

from ..metrics.measures import name_of
from ..pipelines.result import ClaimCheck, RunResult, spelled_interval
from .blocks import DataTable


def result_tables(result: RunResult) -> list[DataTable]:
    header = ["Metric", "Value", *["Expected on the next period"] * bool(result.intervals)]
    metrics = [
        (name_of(name), value, spelled_interval(result.intervals.get(name)))[: len(header)]
        for name, value in result.metrics.items()
    ]
    claims = [
        [name_of(each.measure) if cell == each.measure else cell for cell in each.cells] for each in result.claims
    ]
    caption = "Claimed, and realised on rows that were new to the version"
    tables = DataTable(header, metrics), DataTable(ClaimCheck.HEADER, claims, caption)
    return [table for table in tables if table.rows]
