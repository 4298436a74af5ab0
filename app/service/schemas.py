"""The bodies of requests and answers. Each stops at its first fault, as listing a million would take gigabytes."""

from datetime import datetime
from itertools import islice
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, FailFast, Field, StrictBool, StrictInt, model_validator

MAX_ROWS, MAX_COLUMNS, MAX_LIST, MAX_IDS = 10_000, 10_000, 1000, 200_000

Text = Annotated[str, Field(max_length=10_000)]
Int64 = Annotated[StrictInt, Field(gt=-(2**63), lt=2**63)]
Number = Annotated[float, Field(allow_inf_nan=False, strict=True)]
Id = Int64 | Text
Row = Annotated[dict[Text, StrictBool | Int64 | Number | Text | None], Field(max_length=MAX_COLUMNS), FailFast()]
UnitInterval = Annotated[float, Field(ge=0, le=1)]


class Request(BaseModel):
    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _few_fields(cls, given: Any) -> Any:
        """With one more than it has, some are sure to be named as unknown."""
        return dict(islice(given.items(), len(cls.model_fields) + 1)) if isinstance(given, dict) else given


class Rows(Request):
    rows: list[Row] = Field(
        min_length=1,
        max_length=MAX_ROWS,
        fail_fast=True,
        description="One object for each row, by column name. A missing value is null.",
    )
    history: list[Row] = Field(
        default=[],
        max_length=MAX_ROWS,
        fail_fast=True,
        description="For a model of series: earlier rows, beyond those that it keeps.",
    )


class Interaction(Request):
    item: Id
    rating: Annotated[Number, Field(ge=-1e9, le=1e9)] | None = Field(default=None, description="Default: liked.")
    event: Id | None = Field(default=None, description="Its type, for a model of an event log. Default: the target.")
    time: datetime | None = Field(default=None, description="Default: now.")
    session: Id | None = None


class Showing(Request):
    item: Id
    time: datetime | None = None


class Question(Request):
    """Give a user, an item, or both. A new user needs only a history."""

    user: Id | None = None
    item: Id | None = Field(default=None, description="Alone: related items. With a user: what they are looking at.")
    n: int = Field(default=10, ge=1, le=MAX_LIST)
    exclude: list[Id] = Field(default=[], max_length=MAX_IDS, fail_fast=True)
    diversity: UnitInterval = 0
    freshness: UnitInterval = 0
    reasons: bool = True


class FullQuestion(Question):
    model_config = ConfigDict(json_schema_extra={"examples": [{"history": [], "n": 5}]})

    history: list[Interaction] = Field(
        default=[],
        max_length=MAX_ROWS,
        fail_fast=True,
        description="Ratings or events that the model has not seen, oldest first.",
    )
    shown: list[Showing] = Field(
        default=[], max_length=MAX_ROWS, fail_fast=True, description="Earlier recommendations, which fade."
    )
    return_after_days: float = Field(default=14, ge=0, le=36_500)
    in_stock: Annotated[list[Id], FailFast()] | None = Field(
        default=None, max_length=MAX_IDS, description="The only items to offer."
    )


class Answer(BaseModel):
    name: str
    version: int
    results: list[dict[str, Any]]
    known_user: bool | None = None


class ErrorBody(BaseModel):
    detail: str
