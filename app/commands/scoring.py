"""Score a table with a stored model."""

from typing import Annotated, Any

import typer

from ...core.config.checking import validated
from ...core.config.pipelines import PARTITION_MB
from ...core.errors import counted
from ...core.tables.options import ReadOptions
from ..flags import Cluster, Json, Out, PipelineName, Source, Version, WorkspaceFolder, with_flags
from ..printing import show


@with_flags(ReadOptions)
def score(
    name: PipelineName,
    source: Source,
    options: dict[str, Any],
    out: Out = None,
    version: Version = None,
    history: Annotated[
        str | None, typer.Option(metavar="SOURCE", help="For a model of series: the rows before these.")
    ] = None,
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

    from ...storage.outputs import check_destination
    from ...storage.workspace import Workspace, load_model
    from ..row_output import deliver, run_on
    from ..scoring import score_source

    if out:
        check_destination(out, source)
    stored, read = load_model(name, workspace, version), validated(ReadOptions, options)

    def score_all(scratch: Path) -> None:
        form = out or (".json" if as_json else ".csv")
        scored = score_source(stored, source, read, form, partition_mb, scratch, history)
        facts = {"name": name, "version": stored.version} | scored.counts
        deliver(scored.parts, out, as_json, facts, ["source_row", *scored.names])
        if alone := scored.counts.get("judged_alone"):
            show(
                f"Note: {counted(alone, 'row')} had no recent rows to be judged by. Give those with --history.",
                error=True,
            )

    # Workers on other machines can reach the workspace, and not this one's temporary folder.
    with tempfile.TemporaryDirectory(
        prefix=".scoring-", dir=Workspace.at(workspace).home if cluster else None
    ) as folder:
        run_on(cluster, workspace, "score", lambda: score_all(Path(folder)))
