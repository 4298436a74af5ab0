"""Score a table with a stored model."""

from typing import Any

from ...core.config.problems import validated
from ...core.config.reading import ReadOptions
from ...core.errors import InputError
from ..flags import Json, Out, PipelineName, Source, Version, WorkspaceFolder, by_reference, with_flags


@with_flags(ReadOptions)
def score(
    name: PipelineName,
    source: Source,
    options: dict[str, Any],
    out: Out = None,
    version: Version = None,
    workspace: WorkspaceFolder = None,
    as_json: Json = False,
) -> None:
    """Score a table with the live model: anomaly scores with reasons, or predictions."""
    import numpy as np

    from ...core.config.addresses import redacted
    from ...core.tables.quarantine import beside, origin_of
    from ...core.tables.table import Reading
    from ...storage.outputs import check_destination, rows_for
    from ...storage.registry import load_model
    from ...storage.sources import read_source
    from ..delivery import deliver

    if out:
        check_destination(out, source)
    model = load_model(name, workspace, version)
    table = read_source(
        by_reference(source), validated(ReadOptions, options), Reading.model_validate(model.card.reading)
    )
    try:
        if table.malformed:
            row, why = next(iter(table.malformed.items()))
            raise InputError(f"Row {table.rows[row]} cannot be scored: {why}.")
        scores = model.score(table.values)
    except InputError as error:
        raise InputError(f"{redacted(source)}: {error}") from None
    everything = np.arange(len(table))
    rows = beside(
        rows_for(out or (".json" if as_json else ".csv"), table, everything),
        origin_of(table, everything),
        dict(scores.items()),
    )  # pyright: ignore
    facts = {"name": name, "version": model.version} | (
        {"anomalies": int(scores["is_anomaly"].sum())} if "is_anomaly" in scores else {}
    )
    deliver([rows], out, as_json, facts, ["source_row", *scores.columns])
