"""The pipeline files that `up` serves, and what each said when it was last deployed.

That is the base of a three-way merge: what differs from it in Prefect was changed by a person.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel, TypeAdapter

from ..storage.atomic import write_text
from ..storage.workspace import Workspace
from .pipeline_files import PipelineFile, read_pipeline

# The name of each flow's deployment that has no file.
BY_HAND = "by-hand"


class ServedFile(BaseModel):
    path: str
    options: dict[str, Any]
    schedule: str | None = None
    timezone: str | None = None
    after: str | None = None
    # A later `up` was not given this file, and paused its deployment.
    is_left_out: bool = False

    @classmethod
    def of(cls, path: str, file: PipelineFile) -> ServedFile:
        """Runs get their workspace from `up`."""
        options = file.config.model_dump(mode="json", exclude_defaults=True, exclude={"workspace"})
        timing = {"schedule": file.schedule, "timezone": file.timezone, "after": file.after}
        return cls(path=str(Path(path).resolve()), options=options, **timing)  # pyright: ignore[reportArgumentType]


# By deployment, as FLOW/NAME.
RECORD = TypeAdapter(dict[str, ServedFile])


def last_served(workspace: Workspace) -> dict[str, ServedFile]:
    try:
        return RECORD.validate_json((workspace.prefect / "served.json").read_bytes())
    except FileNotFoundError, ValueError:
        return {}


def remember(workspace: Workspace, served: Mapping[str, ServedFile]) -> None:
    write_text(workspace.prefect / "served.json", RECORD.dump_json(dict(served), indent=1).decode())


def files_of_last_time(workspace: Workspace) -> dict[str, PipelineFile]:
    """As they are now, less any that are gone."""
    paths = (Path(each.path) for each in last_served(workspace).values() if not each.is_left_out)
    return {str(path): read_pipeline(path, {}) for path in paths if path.exists()}


def merged(
    base: Mapping[str, Any], file: Mapping[str, Any], edited: Mapping[str, Any]
) -> tuple[dict[str, Any], list[str], list[str]]:
    """The options; those in which a person's edit stays; and those in which the file changed too, and so wins."""
    options, kept, overruled = {}, [], []
    for name in dict.fromkeys([*file, *edited, *base]):
        winner = edited if file.get(name) == base.get(name) else file
        options |= {name: winner[name]} if name in winner else {}
        if edited.get(name) not in (base.get(name), file.get(name)):
            (kept if winner is edited else overruled).append(name)
    return options, kept, overruled
