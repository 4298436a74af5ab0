"""Charts of the gate's statistics: each batch that it remembers, within the range that its past made usual."""

import math
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from ..ledger.entries import unpack
from ..validation.contract import Contract
from ..validation.periods import WHOLE, Period, Segment
from ..validation.statistics import STATISTICS
from ..validation.surprises import LEAST_PERIODS, Expected
from .charts import Chart, ChartPoint

MAX_CHARTS = 60


def segments_of(contract: Contract) -> list[Segment]:
    """The whole first, and those that have gone too."""
    return sorted({WHOLE, *(segment for period in contract.history.periods for segment in period.segments)})


def statistics_of(contract: Contract, segment: Segment) -> dict[str, str]:
    """The words for each that is kept of this segment."""
    kept = {name for period in contract.history.periods for name in period.readings}
    return {
        name: each.words.partition(",")[0]
        for name, each in STATISTICS.items()
        if name in kept and (name != "share" if segment == WHOLE else not each.is_a_run)
    }


def _periods(contract: Contract, segment: Segment) -> Iterator[tuple[Period, list[Period], str]]:
    """Each with its past. Those of open blocks taught nothing, and have the words for that."""
    passed, held = contract.history.periods, []
    for block in (each for each in contract.ledger.book.open_blocks if each.segment in (None, WHOLE, segment)):
        seen = contract.pending.observations.get(block.id)
        held += [(period, f"block {block.id}") for period in (seen.periods[-1:] if seen else ())]
    past, batches = [], {period.batch for period, _ in held}
    for period, trouble in sorted([*held, *((each, "") for each in passed)], key=lambda each: each[0].batch):
        if trouble or period.batch not in batches:
            yield period, past, trouble
        past = past if trouble else [*past, period]


def statistic_charts(contract: Contract, name: str, segment: Segment) -> list[Chart]:
    """One for each column or relation that the statistic is kept of."""
    statistic, series = STATISTICS[name], defaultdict(list)
    for period, past, trouble in _periods(contract, segment):
        if not (readings := period.readings.get(name)):
            continue
        values = period.at(name, [segment], readings.subjects, 0 if statistic.check == "absent" else np.nan)[0, :, 0]
        lows = highs = np.full(len(values), np.nan)
        if len(past) >= LEAST_PERIODS:
            peers = (each for each in period.segments[: len(readings.array)] if each[0] == segment[0])
            usual = Expected(name, period, past, list(dict.fromkeys([WHOLE, segment, *peers])))
            at = usual.segments.index(segment)
            low, high = (side[at] for side in usual.limits())
            is_known = (usual.count[at] >= LEAST_PERIODS) & ~np.isnan(low) & ~np.isnan(high)
            lows, highs = (np.where(is_known, side, np.nan) for side in (low, high))
        when = f"{period.when.last}" if period.when else f"batch {period.batch}"
        for subject, value, low, high in zip(readings.subjects, values.tolist(), lows.tolist(), highs.tolist()):
            if math.isfinite(value):
                series[subject].append(ChartPoint(when, value, trouble, low, high))
    titles = {each.subject: str(each) for each in contract.history.relations}
    return [
        Chart(
            titles.get(subject) or ", ".join(unpack(subject)) or statistic.words.partition(",")[0],
            points,
            statistic.spell,
        )
        for subject, points in list(series.items())[:MAX_CHARTS]
    ]
