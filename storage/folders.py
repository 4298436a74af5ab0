"""A pipeline's place in its workspace."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .store import Store


@dataclass(frozen=True)
class PipelineFolder:
    name: str
    store: Store
    # The manifests that were read, by run. None ever changes.
    manifests: dict[str, Any] = field(default_factory=dict, compare=False, repr=False)

    @property
    def folder(self) -> Path:
        """Where a run works: the pipeline's own folder, or for a bucket a temporary one."""
        return self.store.local

    @property
    def workspace(self) -> str:
        """The path or address of the workspace that it is in."""
        return self.store.locate().removesuffix(f"/pipelines/{self.name}")

    def numbered(self, prefix: str) -> dict[int, str]:
        """The full names of the entries whose own names are numbers, in order."""
        return dict(sorted((int(name), f"{prefix}/{name}") for name in self.store.names(prefix) if name.isdecimal()))
