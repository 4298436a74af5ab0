"""The workspace API. The command line, the flows and the service read state and take decisions only through it.

Contracts and pages are imported late, so that showing a status or loading a model stays quick.
"""

import hashlib
import os
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from ..core.errors import InputError, listed, quoted, suggestion
from ..core.pipelines.result import EpisodeRecord, EpisodeVerdict
from .atomic import write_text
from .folders import PipelineFolder
from .outbox import DecisionEvent, post
from .registry import Card, Registry, StoredModel
from .runs import REPORT, RunStore
from .state import FORMAT_1_POINTER, POINTER, Pointer, State
from .status import status_of
from .store import Store, Unreachable, store_at

if TYPE_CHECKING:
    from .contracts import ContractStore
    from .erasure import Erasure
    from .proposals import Action, Proposal

DEFAULT, VARIABLE = "sluicegate-workspace", "SLUICEGATE_WORKSPACE"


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

    def load_model(self, version: int | None = None) -> StoredModel:
        """The live model, or the given version."""
        return self.registry.load(version)

    def live_stamp(self) -> str:
        """A value that changes whenever the live version does. In a folder, it is cheap to read."""
        return info.tag if (info := self.store.info(POINTER) or self.store.info(FORMAT_1_POINTER)) else ""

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

    def promote(self, version: int) -> Card:
        """Make a version live, and the anchor."""
        self.registry.promote(version)
        return self._made_live("promote", version)

    def rollback(self) -> Card:
        """Go back to the last version that was live before and can be loaded."""
        return self._made_live("rollback", self.registry.roll_back())

    def dismiss(self) -> int:
        """Turn down the candidate that waits for approval. Returns its version."""
        version = self.registry.dismiss()
        message = f"Version {version} of {self.name} waits no more, and is not live."
        self._post(DecisionEvent(event="dismissed", flow="dismiss", message=message, details={"version": version}))
        return version

    def episodes(self) -> list[EpisodeRecord]:
        """Every episode of anomalies that a run has found, in the order of their numbers."""
        return Pointer(self).read().episodes

    def mark_episodes(self, verdicts: Mapping[int, EpisodeVerdict]) -> str:
        """By number. The next retraining learns from the normal ones. Returns what was done, in words."""

        def marked(state: State) -> State:
            if unknown := verdicts.keys() - {each.id for each in state.episodes}:
                raise InputError(
                    f"{self.name} has no episode {listed(sorted(unknown), spell=str)}. "
                    f"`sluicegate episodes {self.name}` lists them."
                )
            return state.with_(
                episodes=[
                    each.model_copy(update={"verdict": verdicts.get(each.id, each.verdict)}) for each in state.episodes
                ]
            )

        Pointer(self).commit(marked)
        message = " ".join(
            f"Episode {number} of {self.name} is marked {verdict}." for number, verdict in verdicts.items()
        )
        self._post(DecisionEvent(event="episode-marked", flow="mark_episode", message=message))
        return message

    def _made_live(self, flow: str, version: int) -> Card:
        message = f"Version {version} of {self.name} is live, by hand."
        self._post(DecisionEvent(event="promoted", flow=flow, message=message, details={"version": version}))
        return self.registry.card(version)

    def contracts(self, flow: str | None = None) -> list[ContractStore]:
        """The contract of each of its flows, or of the one named."""
        from .contracts import stores_of

        return stores_of(self, flow)

    def propose(
        self, action: Action, flow: str | None = None, block: int | None = None, batch: int | None = None
    ) -> Proposal:
        """What a decision on its contracts would change. `carry_out` then does just that, or refuses."""
        from .proposals import propose

        return propose(self, self.contracts(flow), action, block, batch)

    def carry_out(self, proposal: Proposal) -> None:
        from .proposals import carry_out

        carry_out(self, proposal)
        for flow in proposal.changes:
            self._post(DecisionEvent(event=proposal.event, flow=flow, message=proposal.message))

    def forget(self, key: Sequence[str]) -> Erasure:
        """Purge the stored copies of the rows that have this key."""
        from .erasure import forget

        return forget(self, self.contracts(), key)

    def _post(self, event: DecisionEvent) -> None:
        with suppress(InputError):  # the decision stands
            post(self, event)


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
        from ..core.report.history import history_section
        from ..core.report.page import workspace_page

        if not (statuses := [pipeline.status() for pipeline in self.pipelines()]):
            raise InputError(f"{self.root} has no runs yet. Try `sluicegate demo`.")
        for status in statuses:
            for run in {run["flow"]: run for run in status["runs"]}.values():
                self._here(link := f"pipelines/{status['name']}/runs/{run['run']}/{REPORT}")
                run["link"] = quote(link)
        write_text(page := self.home / REPORT, workspace_page(statuses, [*map(history_section, statuses)]))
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
