"""Commands that start a flow."""

import os
from pathlib import Path
from typing import Annotated, Any

import typer

from ...core.config.addresses import is_local, redacted
from ...core.config.checking import validated
from ...core.config.pipelines import (
    CONFIGS,
    AnomalyConfig,
    CleanConfig,
    MonitorConfig,
    PipelineConfig,
    PredictorConfig,
    RecommenderConfig,
)
from ...core.errors import InputError, listed
from ..flags import Json, PipelineName, Source, WorkspaceFolder, by_reference, with_flags
from ..pipeline_files import pipeline_text, read_pipeline
from ..printing import answer, show_result, stated_workspace


def start(config: PipelineConfig, as_json: bool) -> None:
    """Run a configuration's flow, print the result, and exit with its code."""
    from ...storage.workspace import Workspace
    from ..flow_runner import flow_runner
    from ..server import record_of_up
    from ..warm import run_command_warm

    if (code := run_command_warm(record_of_up(Workspace.at(config.workspace)))) is not None:
        raise typer.Exit(code)
    stated_workspace.set(config.workspace)
    if is_local(config.source) and not config.notify and not Path(config.source).expanduser().exists():
        from ...storage.listing import require_files

        require_files(config.source)  # a mistyped path is not worth the wait for a server
    with flow_runner(Workspace.at(config.workspace)) as run_flow:
        result = run_flow(config)
    raise typer.Exit(show_result(result, as_json))


def _command(model: type[PipelineConfig], name: str) -> Any:
    def command(
        source: Source, options: dict[str, Any], workspace: WorkspaceFolder = None, as_json: Json = False
    ) -> None:
        start(validated(model, options | {"source": by_reference(source), "workspace": workspace}), as_json)

    command.__name__, command.__doc__ = name, model.__doc__
    return with_flags(model)(command)


clean = _command(CleanConfig, "clean")
anomaly = _command(AnomalyConfig, "anomaly")
recommender = _command(RecommenderConfig, "recommender")
predictor = _command(PredictorConfig, "predictor")


@with_flags(MonitorConfig, skip=["name"])
def monitor(
    name: PipelineName,
    source: Source,
    options: dict[str, Any],
    workspace: WorkspaceFolder = None,
    as_json: Json = False,
) -> None:
    """Check and score a new batch with the live model, and retrain if the model no longer fits."""
    start(
        validated(MonitorConfig, options | {"name": name, "source": by_reference(source), "workspace": workspace}),
        as_json,
    )


def run(
    file: Annotated[Path, typer.Argument(metavar="PIPELINE.yaml")],
    name: Annotated[str | None, typer.Option(help="Run it under another name.")] = None,
    workspace: WorkspaceFolder = None,
    as_json: Json = False,
) -> None:
    """Run the flow that a pipeline file describes."""
    overrides = {key: value for key, value in {"name": name, "workspace": workspace}.items() if value}
    start(read_pipeline(file, overrides).config, as_json)


def init(
    source: Source,
    flow: Annotated[str | None, typer.Option(help=f"One of: {' '.join(CONFIGS)}")] = None,
    target: Annotated[str | None, typer.Option(help="The column to predict; makes it a predictor pipeline.")] = None,
    label: Annotated[
        str | None, typer.Option(help="The column that marks anomalies; makes it an anomaly pipeline.")
    ] = None,
    name: Annotated[str | None, typer.Option(help="The pipeline's name.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Default: NAME.yaml.")] = None,
    workspace: WorkspaceFolder = None,
    as_json: Json = False,
) -> None:
    """Write a commented pipeline file for a source."""
    from ...storage.atomic import write_text
    from ...storage.listing import require_files

    flow = flow or ("retrain_predictor" if target else "retrain_anomaly" if label else "clean")
    if (model := CONFIGS.get(flow) or CONFIGS.get(f"retrain_{flow}")) is None:
        raise InputError(f"There is no flow {flow!r}. Choose from {listed(CONFIGS)}.")
    given = {key: value for key, value in {"target": target, "label": label, "name": name}.items() if value}
    config = validated(model, given | {"source": source}, redacted(source))
    path = out or Path(f"{config.pipeline}.yaml")
    if path.exists():
        raise InputError(f"{path} already exists. Choose another --out.")
    local = {"workspace": workspace} if workspace else {}
    if is_local(source):
        require_files(source)
        local["source"] = source
    located = {
        key: value
        if Path(value).is_absolute() or not is_local(value)
        else os.path.relpath(value, path.resolve().parent)
        for key, value in local.items()
    }
    write_text(path, pipeline_text(config.model_copy(update=located | {"name": config.pipeline})))
    answer(as_json, {"pipeline": str(path.resolve())}, f"Wrote {path}. Edit it, then run `sluicegate run {path}`.")
