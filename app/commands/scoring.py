"""Score a table with a stored model."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from ...core.config.addresses import redacted
from ...core.config.pipelines import PARTITION_MB
from ...core.config.problems import validated
from ...core.config.reading import ReadOptions
from ...core.errors import InputError
from ..flags import Cluster, Json, Out, PipelineName, Source, Version, WorkspaceFolder, by_reference, with_flags

if TYPE_CHECKING:
    import pandas as pd

    from ...core.tables.table import Table


def _scored(model: Any, table: "Table", form: str, source: str) -> "tuple[pd.DataFrame, list[str]]":
    """The table's rows as `form` needs them, beside their scores; and the names of those."""
    import numpy as np

    from ...core.tables.quarantine import beside, origin_of
    from ...storage.outputs import rows_for

    try:
        if table.malformed:
            row, why = next(iter(table.malformed.items()))
            raise InputError(f"Row {table.rows[row]} cannot be scored: {why}.")
        scores, everything = model.score(table.values), np.arange(len(table))
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    return beside(rows_for(form, table, everything), origin_of(table, everything), dict(scores.items())), list(scores)


@with_flags(ReadOptions)
def score(
    name: PipelineName,
    source: Source,
    options: dict[str, Any],
    out: Out = None,
    version: Version = None,
    partition_mb: Annotated[
        float, typer.Option(min=0.001, help="A source over four times this size is cut up.")
    ] = PARTITION_MB,
    cluster: Cluster = None,
    workspace: WorkspaceFolder = None,
    as_json: Json = False,
) -> None:
    """Score a table with the live model: anomaly scores with reasons, or predictions."""
    import tempfile
    from pathlib import Path

    from ...core.spreading import spread
    from ...core.tables.table import Reading
    from ...storage.outputs import check_destination
    from ...storage.partitions import Partition, partitions_of
    from ...storage.registry import load_model
    from ...storage.sources import read_source
    from ...storage.workspace import Workspace
    from ..delivery import deliver, run_on

    if out:
        check_destination(out, source)
    stored, read = load_model(name, workspace, version), validated(ReadOptions, options)
    model, known, form = (
        stored.model,
        Reading.model_validate(stored.card.reading),
        out or (".json" if as_json else ".csv"),
    )
    facts: dict[str, Any] = {"name": name, "version": stored.version}

    def tally(rows: "pd.DataFrame", names: list[str]) -> dict[str, Any]:
        return {"anomalies": int(rows["is_anomaly"].sum())} if "is_anomaly" in names else {}

    def score_partition(job: tuple[Partition, Path]) -> tuple[list[str], dict[str, Any]]:
        from ...storage.pieces import write_piece

        table = job[0].read(read, known)
        rows, names = _scored(model, table, form, f"{job[0].stretches[0].file}, from row {table.rows[:1].sum():,}")
        write_piece(rows, job[1])
        return names, tally(rows, names)

    def score_all(scratch: Path) -> None:
        if not (partitions := partitions_of(source, read.over(known.options), partition_mb, scratch)):
            rows, names = _scored(model, read_source(by_reference(source), read, known), form, redacted(source))
            return deliver([rows], out, as_json, facts | tally(rows, names), ["source_row", *names])
        from ...storage.pieces import read_pieces

        pieces = [scratch / f"piece-{number}" for number in range(len(partitions))]
        names, tallies = zip(*spread("score a partition", score_partition, zip(partitions, pieces)))
        totals = {key: sum(each[key] for each in tallies) for key in tallies[0]}
        return deliver(read_pieces(pieces), out, as_json, facts | totals, ["source_row", *names[0]])

    # Workers on other machines can reach the workspace, and not this one's temporary folder.
    with tempfile.TemporaryDirectory(
        prefix=".scoring-", dir=Workspace.at(workspace).root if cluster else None
    ) as folder:
        run_on(cluster, workspace, "score", lambda: score_all(Path(folder)))
