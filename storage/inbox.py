"""What waits for a person in one pipeline. It reads no ledger and no old run, so many are quick to list."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace

from ..core.errors import InputError, counted
from ..core.pipelines.open_items import OpenItem, Trouble, open_items, quarantine_item, worst_first
from ..core.pipelines.result import BlockSummary
from .folders import PipelineFolder
from .journal import entries
from .outbox import unsent
from .registry import Registry
from .runs import PASSED, Manifest, RunStore
from .state import Pointer, State


@dataclass(frozen=True)
class Standing:
    name: str
    items: list[OpenItem]
    live_version: int | None = None
    # By flow.
    last_runs: dict[str, Manifest] = field(default_factory=dict)
    has_episodes: bool = False

    @property
    def word(self) -> str:
        """Nothing with an open item is ok."""
        if any(item.needs_attention for item in self.items):
            return "needs attention"
        return "to review" if self.items else "ok"

    def adding(self, items: list[OpenItem]) -> Standing:
        return replace(self, items=worst_first([*self.items, *items]))


def standing_of(pipeline: PipelineFolder) -> Standing:
    """One pipeline's damaged files are its own trouble, and hide nothing of the others."""
    try:
        state = Pointer(pipeline).read()
        last = RunStore(pipeline).latest(state.runs)
        return Standing(
            pipeline.name,
            worst_first(_items(pipeline, state, last)),
            state.live and state.live.version,
            last,
            bool(state.episodes),
        )
    except InputError as error:
        return Standing(pipeline.name, [OpenItem(pipeline.name, Trouble.DAMAGED, str(error))])


def open_blocks(pipeline: PipelineFolder, state: State) -> list[BlockSummary]:
    blocks = []
    for flow in pipeline.store.names("contracts"):
        if flow in state.flows:
            blocks += state.flows[flow].open_blocks
        elif pipeline.store.names(f"contracts/{flow}/blocked"):  # format 1
            from .contracts import ContractStore

            blocks += ContractStore(pipeline, flow).load().state.open_blocks
    return blocks


def _items(pipeline: PipelineFolder, state: State, last: dict[str, Manifest]) -> Iterator[OpenItem]:
    name, runs, blocks, registry = pipeline.name, RunStore(pipeline), open_blocks(pipeline, state), Registry(pipeline)
    failures = {each["flow"]: each["message"] for each in runs.failures()}
    for item in open_items(name, blocks, failures, state.live and state.live.waiting, state.episodes):
        if item.trouble == Trouble.WAITING:
            with suppress(InputError):
                item = replace(item, detail=registry.card(registry.live().waiting or 0).verdict)
        yield item
    yield from (OpenItem(name, Trouble.UNSENT, message.problem) for message in unsent(pipeline).values())
    if state.live is None:
        try:
            registry.live()
        except InputError as error:
            yield OpenItem(name, Trouble.DAMAGED, str(error), page="models")
    for flow, manifest in last.items():
        yield from _unfinished(pipeline, state, manifest, any(block.flow == flow for block in blocks))
    for flow, manifest in runs.latest(state.runs, PASSED).items():
        if (rows := _unreviewed(pipeline, manifest)) > 0:
            yield quarantine_item(name, flow, rows)


def _unfinished(pipeline: PipelineFolder, state: State, last: Manifest, has_block: bool) -> Iterator[OpenItem]:
    """What people decided, and the flow's output does not show."""
    name, flow = pipeline.name, last.result.flow
    if any(each.awaits_run and flow in each.flows for each in entries(pipeline, since=last.started)):
        yield OpenItem(name, Trouble.TO_RUN, f"Decisions wait for the next run of {flow}", "run it", flow=flow)
    elif last.result.status == "blocked" and not has_block:
        yield OpenItem(
            name, Trouble.TO_RUN, f"The last run of {flow} was blocked, and no block is open", "run it again", flow=flow
        )
    if rows := flow in state.flows and state.flows[flow].released_absent:
        headline = f"An accept released {counted(rows, 'row')} that the source of {flow} no longer has"
        advice = "run it on their file, or undo the accept and reject them"
        yield OpenItem(name, Trouble.TO_RUN, headline, advice, "decisions", f"{advice.capitalize()}.")
    if refused := [each.message for each in last.result.findings if each.check == "decision"]:
        headline, page = f"The last run of {flow} could not apply a decision", f"runs/{last.result.run}"
        yield OpenItem(name, Trouble.TO_RUN, headline, f"see `sluicegate report {name}`", page, "\n".join(refused))


def _unreviewed(pipeline: PipelineFolder, manifest: Manifest) -> int:
    result = manifest.result
    rows = result.rows_quarantined - result.rows_held if result.rows_to_review is None else result.rows_to_review
    if rows and any(name.startswith("decisions") for name in pipeline.store.names(f"runs/{result.run}")):
        from .decision_files import decided_in

        return rows - len(decided_in(pipeline.store, manifest))
    return rows
