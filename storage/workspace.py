"""The workspace API. The command line, the flows and the service read state and take decisions only through it.

Contracts and pages are imported late, so that showing a status or loading a model stays quick.
"""

import os
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from ..core.errors import InputError, listed, quoted, suggestion
from .atomic import write_text
from .folders import PipelineFolder
from .outbox import DecisionEvent, post
from .registry import Card, Registry, StoredModel
from .runs import RunStore
from .status import status_of

if TYPE_CHECKING:
    from .contracts import ContractStore

DEFAULT = "sluicegate-workspace"


class Pipeline(PipelineFolder):
    """One pipeline's runs, contracts and models. Each decision leaves an event in its outbox."""

    @property
    def registry(self) -> Registry:
        return Registry(self)

    @property
    def runs(self) -> RunStore:
        return RunStore(self)

    def status(self) -> dict[str, Any]:
        """Its runs, failures, versions and trends, as plain data."""
        return status_of(self)

    def latest_report(self) -> Path:
        """The page of the last run that did any work."""
        if not (runs := [run for run in self.status()["runs"] if run["status"] != "unchanged"]):
            raise InputError(f"{self.name} has no finished run.")
        return Path(runs[-1]["report"])

    def load_model(self, version: int | None = None) -> StoredModel:
        """The live model, or the given version."""
        return self.registry.load(version)

    def live_stamp(self) -> tuple[int, int] | None:
        """A value that changes whenever the live version does, and is cheap to read. None if no model is live."""
        try:
            status = self.registry.pointer.stat()
        except OSError:
            return None
        return status.st_ino, status.st_mtime_ns

    def promote(self, version: int) -> Card:
        """Make a version live, and the anchor."""
        self.registry.promote(version)
        return self._made_live("promote", version)

    def rollback(self) -> Card:
        """Go back to the last version that was live before and can be loaded."""
        return self._made_live("rollback", self.registry.roll_back())

    def _made_live(self, flow: str, version: int) -> Card:
        message = f"Version {version} of {self.name} is live, by hand."
        post(self, DecisionEvent(event="promoted", flow=flow, message=message, details={"version": version}))
        return self.registry.card(version)

    def contracts(self, flow: str | None = None) -> list[ContractStore]:
        """The contract of each of its flows, or of the one named."""
        from .contracts import stores_of

        return stores_of(self, flow)

    def accept(self, flow: str | None = None, dry_run: bool = False) -> dict[str, list[str]]:
        """Accept each flow's last blocked batch, or else its new columns. Returns what changes, by flow."""
        from ..core.validation.descriptions import describe_changes

        with self.lock():
            proposals = {store: store.if_accepted() for store in self.contracts(flow) if store.has_proposal()}
            if not proposals:
                raise InputError(f"{self.name} has no blocked batch or new column to accept.")
            changes = {store.flow: describe_changes(store.load(), contract) for store, contract in proposals.items()}
            for store, contract in () if dry_run else proposals.items():
                store.accept(contract, changes[store.flow])
                message = f"A change to the contract of {self.name} was accepted."
                post(self, DecisionEvent(event="accepted", flow=store.flow, message=message))
            return changes

    def undo_accept(self, flow: str | None = None) -> list[str]:
        """Take back the last accept. Returns the flows whose contract changed."""
        with self.lock():
            stores = [store for store in self.contracts(flow) if store.before_last_accept() is not None]
            if not stores:
                raise InputError(f"{self.name} has no accept to undo.")
            for store in stores:
                store.undo()
                message = f"The contract of {self.name} is as it was before the last accept."
                post(self, DecisionEvent(event="accept-undone", flow=store.flow, message=message))
            return [store.flow for store in stores]


@dataclass(frozen=True)
class Workspace:
    """The folder that holds every pipeline."""

    root: Path

    @classmethod
    def at(cls, folder: str | PathLike[str] | None = None) -> Workspace:
        return cls(Path(folder or os.environ.get("SLUICEGATE_WORKSPACE") or DEFAULT).expanduser().resolve())

    @property
    def prefect(self) -> Path:
        return self.root / "prefect"

    def names(self) -> list[str]:
        """The pipelines of which a run got as far as the gate."""
        return sorted(
            runs.parent.name
            for runs in self.root.glob("pipelines/*/runs")
            if any(runs.glob("*/manifest.json")) or any(runs.parent.glob("models/*"))
        )

    def pipelines(self) -> list[Pipeline]:
        return [self.pipeline(name) for name in self.names()]

    def pipeline(self, name: str) -> Pipeline:
        """The pipeline of this name, which need not have run yet."""
        return Pipeline(name, self.root / "pipelines" / name)

    def existing(self, name: str) -> Pipeline:
        if name not in (names := self.names()):
            known = f"It has {listed(names)}." if names else "It has none yet; is --workspace right?"
            raise InputError(f"There is no pipeline {quoted(name)} in {self.root}.{suggestion(name, names)} {known}")
        return self.pipeline(name)

    def write_report(self) -> Path:
        """Write the page on every pipeline over time."""
        from ..core.report.history import history_section
        from ..core.report.page import workspace_page

        if not (statuses := [pipeline.status() for pipeline in self.pipelines()]):
            raise InputError(f"{self.root} has no runs yet. Try `sluicegate demo`.")
        for run in (run for status in statuses for run in status["runs"]):
            run["link"] = quote(Path(run["report"]).relative_to(self.root).as_posix())
        write_text(page := self.root / "report.html", workspace_page(statuses, [*map(history_section, statuses)]))
        return page


def load_model(name: str, workspace: str | PathLike[str] | None = None, version: int | None = None) -> StoredModel:
    """Load a pipeline's model.

    Parameters
    ----------
    name : str
        The pipeline's name.
    workspace : str or path, optional
        Default: `$SLUICEGATE_WORKSPACE`, else `./sluicegate-workspace`.
    version : int, optional
        Default: the live version.

    Returns
    -------
    StoredModel
        It has the `version`, its `card`, and every method of the fitted model, such as `score`.

    Examples
    --------
    >>> from sluicegate.core.config.pipelines import PredictorConfig
    >>> from sluicegate.flows import retrain_predictor
    >>> from sluicegate.storage import load_model, read_table
    >>> source = "data/examples/customers.csv"
    >>> _ = retrain_predictor(PredictorConfig(source=source, name="churn", target="churned", method="linear"))
    >>> load_model("churn").score(read_table(source).head(2)).shape
    (2, 3)
    """
    return Workspace.at(workspace).existing(name).load_model(version)
