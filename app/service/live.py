"""The live models of a workspace, kept in step with promotions and rollbacks."""

import logging
import threading
from contextlib import suppress
from dataclasses import dataclass, field

from ...core.errors import InputError
from ...storage.registry import Registry, StoredModel
from ...storage.workspace import Workspace


@dataclass
class Slot:
    registry: Registry
    model: StoredModel | None = None
    # Of the file that names the live version, when `model` was loaded.
    stamp: tuple[int, int] | None = None
    problem: str = ""
    loading: threading.Lock = field(default_factory=threading.Lock)

    def _stamp(self) -> tuple[int, int] | None:
        try:
            status = self.registry.pointer.stat()
        except OSError:
            return None
        return status.st_ino, status.st_mtime_ns

    @property
    def is_current(self) -> bool:
        return self.model is not None and self._stamp() == self.stamp

    def current(self) -> StoredModel:
        """While one request loads a new version, the others use the old. So do all, if the new one is damaged."""
        if not self.is_current and self.loading.acquire(blocking=self.model is None):
            try:
                self._load()
            finally:
                self.loading.release()
        if self.model is None:
            raise InputError(self.problem)
        return self.model

    def _load(self) -> None:
        if (stamp := self._stamp()) == self.stamp and self.model is not None:
            return
        try:
            stored = self.registry.load()
            _warm_up(stored)
            self.model, self.problem = stored, ""
        except InputError as error:
            self.problem = str(error)
            logging.getLogger("uvicorn.error").warning("%s", error)
        self.stamp = stamp


def _warm_up(stored: StoredModel) -> None:
    """Loads the compiled kernels and the id tables, which the first request would else wait for."""
    import pandas as pd

    if stored.card.kind == "recommender":
        stored.recommend(stored.data.users.values[:1], viewing=stored.data.items.values[0], reasons=True)
    else:
        stored.score(pd.DataFrame(dict.fromkeys(stored.card.reference["columns"], float("nan")), index=[0]))


class LiveModels:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace, self.slots = workspace, dict[str, Slot]()

    def names(self) -> list[str]:
        return [name for name in self.workspace.names() if Registry(self.workspace.pipeline(name)).pointer.exists()]

    def slot(self, name: str) -> Slot | None:
        if name not in self.slots and name in self.names():
            self.slots.setdefault(name, Slot(Registry(self.workspace.pipeline(name))))
        return self.slots.get(name)

    def refresh(self) -> dict[str, Slot]:
        for slot in filter(None, map(self.slot, self.names())):
            with suppress(InputError):
                slot.current()
        return dict(self.slots)
