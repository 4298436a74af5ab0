"""The live models of a workspace, kept in step with promotions and rollbacks."""

import logging
import threading
import time
from dataclasses import dataclass, field

from ...core.errors import InputError
from ...storage.registry import StoredModel
from ...storage.store import Unreachable
from ...storage.workspace import Pipeline, Workspace

POLL_SECONDS = 2.0


@dataclass
class CachedModel:
    """One pipeline's live model in memory, reloaded when the live version changes."""

    pipeline: Pipeline
    model: StoredModel | None = None
    # The stamp of the file that names the live version, when `model` was loaded.
    stamp: str | None = None
    problem: str = ""
    loading: threading.Lock = field(default_factory=threading.Lock)

    @property
    def is_current(self) -> bool:
        """No request waits for a bucket. `LiveModels` follows that."""
        return self.model is not None and (self.pipeline.store.is_remote or self.pipeline.live_stamp() == self.stamp)

    def current(self) -> StoredModel:
        """Return the live model, loading it if it has changed.

        While one request loads a new version, the others use the old. So do all, if the new one is damaged.
        """
        if not self.is_current:
            self.update()
        if self.model is None:
            raise InputError(self.problem)
        return self.model

    def update(self) -> None:
        """A damaged version is not tried again until the pointer changes."""
        if not self.loading.acquire(blocking=self.model is None):
            return
        try:
            self._load(stamp := self.pipeline.live_stamp())
            self.stamp = stamp
        except Unreachable as error:
            self.stamp = None
            self._report(error)
        finally:
            self.loading.release()

    def _load(self, stamp: str) -> None:
        if stamp == self.stamp and self.model is not None:
            return
        try:
            if self.model is None or self.model.card != self.pipeline.live_card():
                stored = self.pipeline.load_model()
                stored.model.warm_up()
                self.model = stored
            self.problem = ""
        except Unreachable:
            raise
        except InputError as error:
            self._report(error)

    def _report(self, error: InputError) -> None:
        self.problem = str(error)
        logging.getLogger("uvicorn.error").warning("%s", error)


class LiveModels:
    """A cache of the live model of each pipeline in a workspace."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace, self.cache = workspace, dict[str, CachedModel]()
        if workspace.store.is_remote:
            self._update()
            threading.Thread(target=self._follow, daemon=True).start()

    def names(self) -> list[str]:
        return list(self.cache) if self.workspace.store.is_remote else self._stored_names()

    def _stored_names(self) -> list[str]:
        return [pipeline.name for pipeline in self.workspace.pipelines() if pipeline.has_live_model()]

    def get(self, name: str) -> CachedModel | None:
        """The cache entry of a pipeline, or None if it has never had a live model."""
        return self._entry(name) if name in self.cache or name in self.names() else None

    def _entry(self, name: str) -> CachedModel:
        return self.cache.get(name) or self.cache.setdefault(name, CachedModel(self.workspace.pipeline(name)))

    def refresh(self) -> dict[str, CachedModel]:
        """Load every live model that has changed, and return the cache entries by name."""
        if not self.workspace.store.is_remote:
            self._update()
        return dict(self.cache)

    def _update(self) -> None:
        for name in self._stored_names():
            self._entry(name).update()

    def _follow(self) -> None:
        while True:
            time.sleep(POLL_SECONDS)
            try:
                self._update()
            except Unreachable:
                for cached in list(self.cache.values()):
                    cached.update()
