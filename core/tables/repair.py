"""A change of one value into another, which a person can approve for all later runs."""

import hashlib
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ConfigDict


class Repair(BaseModel):
    """With `where`, it applies only to the rows in which that column `equals` this."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    column: str
    value: str
    suggestion: str
    where: str | None = None
    equals: str | None = None

    @classmethod
    def of(cls, fields: Mapping[Any, object]) -> Repair | None:
        """None with no suggestion."""
        given = {name: text for name in cls.model_fields if isinstance(text := fields.get(name), str)}
        return cls(**given) if "suggestion" in given else None

    @property
    def id(self) -> str:
        """Its letter keeps it text in a spreadsheet and in YAML."""
        return f"g{hashlib.sha256(self.model_dump_json().encode()).hexdigest()[:7]}"
