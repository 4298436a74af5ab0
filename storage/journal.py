"""Every decision that a person took on a pipeline, with its time and what taking it back needs."""

import hashlib
from contextlib import suppress
from datetime import UTC, datetime
from typing import Literal

from pydantic import BaseModel, Field
from pydantic_core import to_json

from ..core.errors import InputError
from ..core.pipelines.result import EpisodeVerdict
from .documents import document, read_document
from .folders import PipelineFolder
from .state import Live

SHOWN, NAMING = 100, "%Y%m%d-%H%M%S-%f"


class Moved(InputError):
    """The state is no longer the one that a decision was taken on."""

    def __init__(self, name: str) -> None:
        super().__init__(
            f"A run, an edit or another decision has changed {name} since this was shown. Nothing was done; look again."
        )


def stamp_of(*state: object) -> str:
    return hashlib.sha256(to_json(state)).hexdigest()[:16]


def check_stamp(seen: str | None, now: str, name: str) -> None:
    if seen not in (None, now):
        raise Moved(name)


class LiveMove(BaseModel):
    kind: Literal["live"] = "live"
    before: Live | None
    after: Live


class EpisodeMarks(BaseModel):
    kind: Literal["episodes"] = "episodes"
    before: dict[int, EpisodeVerdict]
    after: dict[int, EpisodeVerdict]


class BlockRuling(BaseModel):
    """By flow, the block; None for new columns."""

    kind: Literal["accept", "reject"]
    blocks: dict[str, int | None]


class RowDecisions(BaseModel):
    kind: Literal["rows"] = "rows"
    # Its name in the store.
    file: str


type Change = LiveMove | EpisodeMarks | BlockRuling | RowDecisions


class Decision(BaseModel):
    time: datetime = Field(default_factory=lambda: datetime.now(UTC))
    message: str
    # A person's own words on it.
    note: str = ""
    # The flows whose next run acts on it.
    flows: list[str] = []
    # Until then, their output is out of date.
    awaits_run: bool = False
    # None if it cannot be taken back.
    change: Change | None = None
    # The id of the decision that it took back.
    undoes: str | None = None

    @property
    def id(self) -> str:
        return f"{self.time:{NAMING}}"


def record(pipeline: PipelineFolder, decision: Decision) -> None:
    pipeline.store.write(f"journal/{decision.id}.json", document(decision.model_dump(mode="json")))


def entries(pipeline: PipelineFolder, since: datetime | None = None) -> list[Decision]:
    """The latest so many, the newest first."""
    found, first = [], f"{since:{NAMING}}" if since else "0"
    for name in [name for name in pipeline.store.names("journal") if name[0].isdecimal() and name >= first][
        : -SHOWN - 1 : -1
    ]:
        with suppress(ValueError):
            found.append(Decision.model_validate(read_document(pipeline.store, f"journal/{name}")))
    return found
