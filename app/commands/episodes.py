"""List a pipeline's episodes of anomalies, and say what they were."""

from typing import Annotated

import typer

from ...core.errors import InputError
from ...core.pipelines.result import EpisodeRecord, EpisodeVerdict
from ..flags import Json, PipelineName, WorkspaceFolder
from ..printing import answer, show, show_json, show_table

SHOWN = 50


def _numbers(text: str) -> typer.models.OptionInfo:
    return typer.Option(metavar="NUMBER", min=1, help=f"{text} Repeatable.")


def episodes(
    name: PipelineName,
    normal: Annotated[list[int] | None, _numbers("This episode was no anomaly, so learn from it.")] = None,
    real: Annotated[list[int] | None, _numbers("This episode was an anomaly.")] = None,
    reopen: Annotated[list[int] | None, _numbers("Take back what was said of this episode.")] = None,
    workspace: WorkspaceFolder = None,
    as_json: Json = False,
) -> None:
    """List the episodes that a model of series has found, or mark them real or normal."""
    from ...storage.workspace import Workspace

    pipeline = (space := Workspace.at(workspace)).existing(name)
    given: dict[EpisodeVerdict, list[int] | None] = {"normal": normal, "real": real, "open": reopen}
    verdicts: dict[int, EpisodeVerdict] = {number: verdict for verdict, own in given.items() for number in own or ()}
    if len(verdicts) < sum(len({*(own or ())}) for own in given.values()):
        raise InputError("An episode can have only one of --normal, --real and --reopen.")
    if verdicts:
        from ..flow_runner import send_decision_events

        answer(as_json, {"name": name, "marked": verdicts}, pipeline.decide.mark_episodes(verdicts).message)
        return send_decision_events(space, name)
    records = pipeline.episodes()
    if as_json:
        spans = (dict(zip(("start", "end"), each.span)) if each.is_dated else {} for each in records)
        return show_json(
            {"status": "ok", "name": name, "episodes": [r.model_dump() | s for r, s in zip(records, spans)]}
        )
    if not records:
        return show(f"{name} has no episodes.")
    shown = [each for each in records[:-SHOWN] if each.asks] + records[-SHOWN:]
    show_table(EpisodeRecord.HEADER, (each.cells for each in shown))
    more = f"There are {len(records) - len(shown):,} earlier ones, which --json lists. " * (len(records) > len(shown))
    return show("", f"{more}Each stays out of training until you run `sluicegate episodes {name} --normal NUMBER`.")
