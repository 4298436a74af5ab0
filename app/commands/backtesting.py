"""Show what the gate would have done with a table's past."""

from dataclasses import asdict
from typing import Any

from ...core.config.addresses import redacted
from ...core.config.checking import validated
from ...core.config.pipelines import BacktestConfig
from ...core.errors import InputError, counted
from ..flags import Json, Source, by_reference, with_flags
from ..printing import show, show_json


@with_flags(BacktestConfig)
def backtest(source: Source, options: dict[str, Any], as_json: Json = False) -> None:
    """Replay a table's past by period, and show what the gate would have held. It stores nothing."""
    from ...core.tables.names import find_column
    from ...core.validation.backtest import periods_of, replay
    from ...core.validation.learn import blank_contract
    from ...storage.sources import read_source

    config, replayed = validated(BacktestConfig, options), []
    table = read_source(by_reference(source), config.read)
    try:
        unit, periods = periods_of(table, config.time, config.period)
    except InputError as error:
        raise InputError(f"{redacted(source)}: {error}") from None
    key = [find_column(name, table.reading.columns, "--key") for name in config.key]
    contract = (
        blank_contract().read_as(table.reading).with_segments(config.segment_by, config.holidays).with_terms(key=key)
    )
    for each in replay(table, periods, contract):
        replayed.append(each)
        if each.reasons and not as_json:
            show(
                f"{each.period}  {each.status}, {each.rows_held:,} of {counted(each.rows, 'row')}",
                *(f"    {why}" for why in each.reasons[:3]),
            )
    counts = {status: sum(each.status == status for each in replayed) for status in ("ok", "held", "blocked")}
    message = (
        f"Of {counted(len(replayed), unit)}, {counts['ok']:,} would have passed whole, {counts['held']:,} "
        "with a part held or "
        f"lacking, and {counts['blocked']:,} been blocked. Nobody accepted any, and outliers were not looked for."
    )
    if as_json:
        return show_json(
            {"status": "ok", "message": message, "period": unit, "counts": counts, "periods": [*map(asdict, replayed)]}
        )
    return show(message)
