"""Score a source with a stored model, whole or in partitions."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from ..core.config.addresses import redacted
from ..core.errors import InputError
from ..core.numeric.distributed import distributed_map
from ..core.tables.options import ReadOptions
from ..core.tables.table import Reading, Table
from ..storage.outputs import scored_rows
from ..storage.partitions import Partition, partitions_of
from ..storage.registry import StoredModel
from ..storage.sources import read_source
from .flags import by_reference


@dataclass(frozen=True)
class Scored:
    parts: Iterable[pd.DataFrame]
    # The names of the scores' columns, and any counts to report.
    names: list[str]
    counts: dict[str, int]


def score_source(
    stored: StoredModel,
    source: str,
    options: ReadOptions,
    form: str,
    partition_mb: float,
    scratch: Path,
    history: str | None = None,
) -> Scored:
    """`form` is the output's name or suffix, which says how its rows must be spelled. A series is scored whole."""
    known = Reading.model_validate(stored.card.reading)
    past = read_source(by_reference(history), options, known).values if history else None
    is_whole = stored.looks_back or past is not None
    if is_whole or not (partitions := partitions_of(source, options.over(known.options), partition_mb, scratch)):
        return _score(stored, read_source(by_reference(source), options, known), form, redacted(source), past)
    from ..storage.partition_rows import read_pieces, write_piece

    def score_partition(job: tuple[Partition, Path]) -> tuple[list[str], dict[str, int]]:
        partition, piece = job
        table = partition.read(options, known)
        scored = _score(stored, table, form, f"{partition.chunks[0].file}, from row {table.rows[:1].sum():,}")
        write_piece(next(iter(scored.parts)), piece)
        return scored.names, scored.counts

    pieces = [scratch / f"piece-{number}" for number in range(len(partitions))]
    names, counts = zip(*distributed_map("score a partition", score_partition, zip(partitions, pieces)))
    return Scored(read_pieces(pieces), names[0], {key: sum(each[key] for each in counts) for key in counts[0]})


def _score(stored: StoredModel, table: Table, form: str, where: str, past: pd.DataFrame | None = None) -> Scored:
    try:
        if table.malformed:
            row, why = next(iter(table.malformed.items()))
            raise InputError(f"Row {table.rows[row]} cannot be scored: {why}.")
        scores = stored.score(table.values, past)
    except InputError as error:
        raise InputError(f"{where}: {error}") from None
    counted = {"anomalies": "is_anomaly", "judged_alone": "judged_alone"}
    counts = {key: int(scores[name].sum()) for key, name in counted.items() if name in scores}
    return Scored([scored_rows(form, table, np.arange(len(table)), scores)], list(scores.columns), counts)
