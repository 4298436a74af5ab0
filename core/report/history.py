"""Charts of a pipeline's runs: their volume and scores, and claims beside what came of them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime

from ..metrics.names import name_of
from ..pipelines.result import RunResult, SegmentScore
from .charts import Chart, ChartPoint

TRENDING = ("log_loss", "rmse", "roc_auc", "f1", "ndcg_at_10", "alarm_rate", "drifted_columns")
# Each with its start, oldest first.
type Results = Sequence[tuple[datetime, RunResult]]


def _point(started: datetime, result: RunResult, value: float) -> ChartPoint:
    trouble = result.word if result.status in ("blocked", "rejected") else ""
    return ChartPoint(f"{started:%Y-%m-%d %H:%M}", value, trouble, run=result.run)


def _count(value: float) -> str:
    return f"{value:,.0f}"


def history_charts(results: Results) -> list[Chart]:
    """For each flow. A run that was skipped has no point."""
    series, has_flows = defaultdict(list), len({result.flow for _, result in results}) > 1
    for started, result in (each for each in results if each[1].status != "unchanged"):
        values = {"rows in": result.rows_in, "rows quarantined": result.rows_quarantined}
        # What `monitor` realised has its chart beside the claim.
        shown = result.metrics | {each.measure: None for each in result.claims if result.flow == "monitor"}
        values |= {name_of(name): value for name in TRENDING if (value := shown.get(name)) is not None}
        for name, value in values.items():
            series[result.flow, name].append(_point(started, result, value))
    return [
        replace(chart, spell=_count) if name.startswith(("rows", "drifted")) else chart
        for (flow, name), points in sorted(series.items(), key=lambda each: each[0][0])
        for chart in [Chart(f"{flow}: {name}" if has_flows else name, points)]
    ]


def claim_charts(results: Results) -> list[Chart]:
    """For each measure, of the version that was live."""
    series = defaultdict(list)
    for started, result in results:
        for claim in (each for each in result.claims if each.version == result.claims[0].version):
            point = replace(_point(started, result, claim.realised), claimed=claim.claimed, trouble="")
            if claim.interval:
                low, high = claim.interval
                point = replace(point, low=low, high=high, trouble="outside" * (not low <= claim.realised <= high))
            series[claim.measure].append(replace(point, when=f"{point.when}, version {claim.version}"))
    return [Chart(name_of(measure), points) for measure, points in series.items()]


def segment_charts(runs: Iterable[tuple[datetime, RunResult, Sequence[SegmentScore]]]) -> list[Chart]:
    """What was realised in each segment, beside what was claimed for all rows together."""
    series = defaultdict(list)
    for started, result, scores in runs:
        claimed = {(each.version, each.measure): each.claimed for each in result.claims}
        for each in scores:
            point = replace(_point(started, result, each.realised), trouble="")
            series[each.measure, each.segment].append(
                replace(point, claimed=claimed.get((each.version, each.measure), point.claimed))
            )
    return [
        Chart(f"{' '.join(segment)}: {name_of(measure)}", own) for (measure, segment), own in sorted(series.items())
    ]
