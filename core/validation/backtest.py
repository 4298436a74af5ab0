"""Replay a table's past through the gate, a period at a time, with nobody accepting."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..errors import InputError, quoted
from ..ledger.entries import RowVerdict
from ..ledger.rows import FrameRows
from ..tables.identity import as_kind
from ..tables.names import find_column
from ..tables.table import Table
from .calendars import cut, time_column
from .contract import Contract
from .judging import Occasion, judge
from .settling import settle


@dataclass(frozen=True)
class Replayed:
    period: str
    # ok, held or blocked; the rows that it had, and those that were held or quarantined.
    status: str
    rows: int
    rows_held: int
    rows_quarantined: int
    reasons: list[str]


def periods_of(table: Table, time: str | None, unit: str | None) -> tuple[str, dict[str, np.ndarray]]:
    columns = table.reading.columns
    dates = {
        name: as_kind(table.values[name], "date", each.style)[0]
        for name, each in columns.items()
        if each.kind == "date"
    }
    if time and (time := find_column(time, columns, "--time")) not in dates:
        raise InputError(f"Column {quoted(time)} holds no dates. If it should, give --types {time}=date.")
    if (times := dates[time] if time else time_column(table.values[list(dates)].assign(**dates))) is None:
        raise InputError("It has no column of dates to cut it into periods by. Name one with --time.")
    unit, periods = cut(times, unit)
    if len(periods) < 2:
        raise InputError("It has too few periods, or too few rows in each. Give a longer table, or a --period.")
    return unit, periods


def replay(table: Table, periods: dict[str, np.ndarray], contract: Contract) -> Iterator[Replayed]:
    contract = contract.with_terms(source_is="batches")
    for period, positions in periods.items():
        rows = table.take(positions)
        outcome = judge(FrameRows(rows.values, table.reading, rows), contract, Occasion())
        stops = [each.message for each in outcome.findings if each.effect in ("block", "hold")]
        verdicts, contract = outcome.ledger.verdicts, settle(contract, outcome)
        held = int((verdicts == RowVerdict.HELD).sum()) if outcome.passed else len(rows)
        status = "blocked" if not outcome.passed else "held" if stops else "ok"
        yield Replayed(
            period, status, len(rows), held, int((verdicts == RowVerdict.QUARANTINED).sum()) * outcome.passed, stops
        )
