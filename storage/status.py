"""A pipeline's runs and versions, as plain data."""

from typing import Any

from ..core.errors import InputError
from ..core.pipelines.result import BlockSummary, attention_for
from .folders import PipelineFolder
from .outbox import unsent
from .registry import Registry
from .runs import REPORT, RunStore
from .state import Live, Pointer

TRENDING = ("log_loss", "rmse", "roc_auc", "f1", "ndcg_at_10", "alarm_rate", "drifted_columns")


def status_of(pipeline: PipelineFolder) -> dict[str, Any]:
    """One pipeline's damaged files are its own trouble, and hide nothing of the others."""
    try:
        return _status(pipeline)
    except InputError as error:
        nothing = dict.fromkeys(("kind", "live_version", "anchor_version", "waiting_version")) | {"trends": {}}
        lists = {name: [] for name in ("versions", "runs", "failures", "open_blocks", "claims")}
        return {"name": pipeline.name, "attention": [str(error)]} | nothing | lists


def open_blocks(pipeline: PipelineFolder) -> list[BlockSummary]:
    blocks, state = [], Pointer(pipeline).read()
    for flow in pipeline.store.names("contracts"):
        if flow in state.flows:
            blocks += state.flows[flow].open_blocks
        elif pipeline.store.names(f"contracts/{flow}/blocked"):  # format 1
            from .contracts import ContractStore

            blocks += ContractStore(pipeline, flow).load().state.open_blocks
    return blocks


def _status(pipeline: PipelineFolder) -> dict[str, Any]:
    registry, store, state = Registry(pipeline), RunStore(pipeline), Pointer(pipeline).read()
    live, cards, failures, blocks = state.live or Live(), registry.cards(), store.failures(), open_blocks(pipeline)
    runs: list[dict[str, Any]] = [
        {"started": f"{manifest.started:%Y-%m-%d %H:%M:%S}"}
        | manifest.result.model_dump(mode="json", exclude={"findings", "notes"})
        | {"report": store.locate(name, REPORT)}
        for name, manifest in store.finished().items()
    ]
    attention = attention_for(
        pipeline.name, blocks, [failure["flow"] for failure in failures], live.waiting, state.episodes
    )
    attention += [message.problem for message in unsent(pipeline).values()]
    try:
        registry.live()
    except InputError as error:
        attention.append(str(error))
    return {
        "name": pipeline.name,
        "kind": cards[-1].kind if cards else None,
        "live_version": live.version,
        "anchor_version": live.anchor,
        "waiting_version": live.waiting,
        "attention": attention,
        "open_blocks": [block.model_dump(mode="json") for block in blocks],
        "versions": [
            card.model_dump(mode="json", exclude={"reading", "config", "checksums", "reference", "labels"})
            for card in cards
        ],
        "runs": runs,
        # For each version and measure, the latest check.
        "claims": [*{(each["version"], each["measure"]): each for run in runs for each in run["claims"]}.values()],
        "failures": [failure | {"status": "failed"} for failure in failures],
        "trends": {
            flow: _trends([run for run in runs if run["flow"] == flow])
            for flow in dict.fromkeys(run["flow"] for run in runs)
        },
    }


def _trends(runs: list[dict[str, Any]]) -> dict[str, list[float | None]]:
    """A value for each run: its row counts, and those of its metrics that say most."""
    counts = {name: [run[name] for run in runs] for name in ("rows_in", "rows_quarantined")}
    metrics = {name: [run["metrics"].get(name) for run in runs] for name in TRENDING}
    return counts | {name: values for name, values in metrics.items() if any(value is not None for value in values)}
