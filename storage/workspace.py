"""The workspace API. The command line, the flows and the service read state and take decisions only through it.

Contracts and pages are imported late, so that showing a status or loading a model stays quick.
"""

import hashlib
import os
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..core.errors import InputError, listed, quoted, suggestion
from ..core.pipelines.result import BlockSummary, EpisodeRecord
from .atomic import write_text
from .deciding import Decider
from .folders import PipelineFolder
from .inbox import Standing, open_blocks, standing_of
from .journal import Decision, entries
from .registry import Card, Registry, StoredModel
from .runs import REPORT, Manifest, RunStore
from .state import FORMAT_1_POINTER, POINTER, Live, Pointer
from .status import status_of
from .store import Store, Unreachable, store_at

if TYPE_CHECKING:
    from ..core.ledger.reviewing import QuarantinedRows
    from .contracts import ContractStore
    from .erasure import Erasure
    from .proposals import Action, Proposal
    from .row_review import RowReview

DEFAULT, VARIABLE = "sluicegate-workspace", "SLUICEGATE_WORKSPACE"
SHOWN_RUNS = 10


class Pipeline(PipelineFolder):
    """One pipeline's runs, contracts and models."""

    @property
    def registry(self) -> Registry:
        return Registry(self)

    @property
    def runs(self) -> RunStore:
        return RunStore(self)

    def status(self) -> dict[str, Any]:
        """Its runs, failures, versions and trends, as plain data."""
        return status_of(self)

    def standing(self) -> Standing:
        """What waits for a person, and the last run of each flow."""
        return standing_of(self)

    def open_blocks(self) -> list[BlockSummary]:
        return open_blocks(self, Pointer(self).read())

    def last_runs(self) -> dict[str, Manifest]:
        """By flow."""
        return self.runs.latest(self.runs.names("*"))

    @property
    def decide(self) -> Decider:
        return Decider(self)

    def decisions(self) -> list[Decision]:
        """The latest, the newest first."""
        return entries(self)

    def load_model(self, version: int | None = None) -> StoredModel:
        """The live model, or the given version."""
        return self.registry.load(version)

    def live_stamp(self) -> str:
        """A value that changes whenever the live version does. In a folder, it is cheap to read."""
        return info.tag if (info := self.store.info(POINTER) or self.store.info(FORMAT_1_POINTER)) else ""

    def live(self) -> Live | None:
        """None if the file that named the live version was damaged."""
        return Pointer(self).read().live

    def has_live_model(self) -> bool:
        """True too if that is not known, as then asking for the model says why."""
        try:
            return self.registry.live().version is not None
        except Unreachable:
            raise
        except InputError:
            return True

    def live_card(self) -> Card | None:
        return self.registry.card(version) if (version := self.registry.live().version) else None

    def episodes(self) -> list[EpisodeRecord]:
        """Every episode of anomalies that a run has found, in the order of their numbers."""
        return Pointer(self).read().episodes

    def contracts(self, flow: str | None = None) -> list[ContractStore]:
        """The contract of each of its flows, or of the one named."""
        from .contracts import stores_of

        return stores_of(self, flow)

    def preview(
        self, action: Action, flow: str | None = None, block: int | None = None, batch: int | None = None
    ) -> Proposal:
        """What a decision on its contracts would change. `decide.carry_out` then does just that, or refuses."""
        from .proposals import propose

        return propose(self, self.contracts(flow), action, block, batch)

    def propose(
        self, action: Action, flow: str | None = None, block: int | None = None, batch: int | None = None
    ) -> Proposal:
        """As `preview`, once any run under way has ended."""
        with Pointer(self).held():
            return self.preview(action, flow, block, batch)

    def review(self, flow: str) -> RowReview:
        """The quarantined rows of the flow's last run that passed."""
        from .row_review import review_of

        return review_of(self, flow)

    def held_rows(self, proposal: Proposal) -> QuarantinedRows | None:
        """Those that a proposal on one block is about, if a run's file still has any."""
        from .row_review import held_rows

        [(flow, (stored, ruling))] = proposal.rulings.items()
        return held_rows(self, flow, ruling.block, stored.contract) if ruling.block else None

    def forget(self, key: Sequence[str]) -> Erasure:
        """Purge the stored copies of the rows that have this key."""
        from .erasure import forget

        return forget(self, self.contracts(), key)


@dataclass(frozen=True)
class Workspace:
    """The folder or bucket that holds every pipeline."""

    store: Store

    @classmethod
    def at(cls, folder: str | PathLike[str] | None = None) -> Workspace:
        return cls(store_at(fspath(folder or os.environ.get(VARIABLE) or DEFAULT)))

    @property
    def root(self) -> str:
        return self.store.locate()

    @property
    def home(self) -> Path:
        """Its folder on this machine. For a bucket that is a temporary one, which only this user can enter."""
        if not self.store.is_remote:
            return self.store.local
        name = hashlib.sha256(f"{os.getuid()} {self.root}".encode()).hexdigest()[:16]
        (home := Path(tempfile.gettempdir(), f"sluicegate-{name}")).mkdir(0o700, exist_ok=True)
        if home.lstat().st_uid != os.getuid():
            raise InputError(f"{home} belongs to another user. Remove it, or set TMPDIR to a folder of your own.")
        return home

    @property
    def prefect(self) -> Path:
        return self.home / "prefect"

    def names(self) -> list[str]:
        """The pipelines that have committed a run."""

        def has_run(pipeline: Pipeline) -> bool:
            try:
                state = Pointer(pipeline).read()
            except InputError:
                return True
            return bool(state.runs or state.last_version or state.flows)

        return [name for name in self.store.names("pipelines") if name[0] != "." and has_run(self.pipeline(name))]

    def pipelines(self) -> list[Pipeline]:
        return [self.pipeline(name) for name in self.names()]

    def pipeline(self, name: str) -> Pipeline:
        """The pipeline of this name, which need not have run yet."""
        return Pipeline(name, self.store.within(f"pipelines/{name}"))

    def existing(self, name: str) -> Pipeline:
        if name not in (names := self.names()):
            known = f"It has {listed(names)}." if names else "It has none yet; is --workspace right?"
            raise InputError(f"There is no pipeline {quoted(name)} in {self.root}.{suggestion(name, names)} {known}")
        return self.pipeline(name)

    def _here(self, name: str) -> Path:
        """A page of the workspace where a browser can open it."""
        if self.store.is_remote:
            write_text(self.home / name, (self.store.read(name) or b"").decode())
        return self.home / name

    def latest_report(self, name: str) -> Path:
        """The page of a pipeline's last run that did any work, on this machine."""
        if not (runs := [run for run in self.existing(name).status()["runs"] if run["status"] != "unchanged"]):
            raise InputError(f"{name} has no finished run.")
        return self._here(f"pipelines/{name}/runs/{runs[-1]['run']}/{REPORT}")

    def write_report(self) -> Path:
        """Write the page on every pipeline over time, on this machine."""
        from ..core.report.history import history_charts
        from ..core.report.page import workspace_page

        if not (pipelines := self.pipelines()):
            raise InputError(f"{self.root} has no runs yet. Try `sluicegate demo`.")
        standings, histories = [pipeline.standing() for pipeline in pipelines], {}
        for pipeline in pipelines:
            with suppress(InputError):  # its standing says why
                results = [(each.started, each.result) for each in pipeline.runs.finished().values()]
                histories[pipeline.name] = results, history_charts(results)
                for _, result in results[-SHOWN_RUNS:]:
                    self._here(f"pipelines/{pipeline.name}/runs/{result.run}/{REPORT}")
        write_text(page := self.home / REPORT, workspace_page(self.root, standings, histories, SHOWN_RUNS))
        return page


def load_model(name: str, workspace: str | PathLike[str] | None = None, version: int | None = None) -> StoredModel:
    """Load a pipeline's model.

    Parameters
    ----------
    name : str
        The pipeline's name.
    workspace : str or path, optional
        A folder, or an address in a bucket. Default: `$SLUICEGATE_WORKSPACE`, else `./sluicegate-workspace`.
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
