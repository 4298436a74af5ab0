"""The live models of a workspace, kept in step with promotions and rollbacks."""

import logging
import threading
from contextlib import suppress
from dataclasses import dataclass, field

from ...core.errors import InputError
from ...storage.registry import StoredModel
from ...storage.workspace import Pipeline, Workspace


@dataclass
class CachedModel:
    """One pipeline's live model in memory, reloaded when the live version changes."""

    pipeline: Pipeline
    model: StoredModel | None = None
    # The stamp of the file that names the live version, when `model` was loaded.
    stamp: tuple[int, ...] | None = None
    problem: str = ""
    loading: threading.Lock = field(default_factory=threading.Lock)

    @property
    def is_current(self) -> bool:
        return self.model is not None and self.pipeline.live_stamp() == self.stamp

    def current(self) -> StoredModel:
        """Return the live model, loading it if it has changed.

        While one request loads a new version, the others use the old. So do all, if the new one is damaged.
        """
        if not self.is_current and self.loading.acquire(blocking=self.model is None):
            try:
                self._load()
            finally:
                self.loading.release()
        if self.model is None:
            raise InputError(self.problem)
        return self.model

    def _load(self) -> None:
        if (stamp := self.pipeline.live_stamp()) == self.stamp and self.model is not None:
            return
        try:
            if self.model is None or self.model.card != self.pipeline.live_card():
                stored = self.pipeline.load_model()
                stored.model.warm_up()
                self.model = stored
            self.problem = ""
        except InputError as error:
            self.problem = str(error)
            logging.getLogger("uvicorn.error").warning("%s", error)
        self.stamp = stamp


class LiveModels:
    """A cache of the live model of each pipeline in a workspace."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace, self.cache = workspace, dict[str, CachedModel]()

    def names(self) -> list[str]:
        return [pipeline.name for pipeline in self.workspace.pipelines() if pipeline.has_live_model()]

    def get(self, name: str) -> CachedModel | None:
        """The cache entry of a pipeline, or None if it has never had a live model."""
        if name not in self.cache and name in self.names():
            self.cache.setdefault(name, CachedModel(self.workspace.pipeline(name)))
        return self.cache.get(name)

    def refresh(self) -> dict[str, CachedModel]:
        """Load every live model that has changed, and return the cache entries by name."""
        for cached in filter(None, map(self.get, self.names())):
            with suppress(InputError):
                cached.current()
        return dict(self.cache)
