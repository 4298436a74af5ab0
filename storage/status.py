"""A pipeline's runs and versions, as plain data."""

from typing import Any

from ..core.errors import InputError
from ..core.pipelines.open_items import attention_for
from ..core.report.history import TRENDING
from .folders import PipelineFolder
from .inbox import open_blocks, standing_of
from .journal import entries
from .registry import Registry
from .runs import REPORT, RunStore
from .state import Live, Pointer


def status_of(pipeline: PipelineFolder) -> dict[str, Any]:
    """One pipeline's damaged files are its own trouble, and hide nothing of the others."""
    try:
        return _status(pipeline)
    except InputError as error:
        nothing = dict.fromkeys(("kind", "live_version", "anchor_version", "waiting_version")) | {"trends": {}}
        lists = {
            name: [] for name in ("versions", "runs", "failures", "open_blocks", "claims", "to_review", "decisions")
        }
        return {"name": pipeline.name, "attention": [str(error)]} | nothing | lists


def _status(pipeline: PipelineFolder) -> dict[str, Any]:
    registry, store, state = Registry(pipeline), RunStore(pipeline), Pointer(pipeline).read()
    live, cards, failures, blocks = (
        state.live or Live(),
        registry.cards(),
        store.failures(),
        open_blocks(pipeline, state),
    )
    runs: list[dict[str, Any]] = [
        {"started": f"{manifest.started:%Y-%m-%d %H:%M:%S}"}
        | manifest.result.model_dump(mode="json", exclude={"findings", "notes"})
        | {"report": store.locate(name, REPORT)}
        for name, manifest in store.finished().items()
    ]
    items = standing_of(pipeline).items
    return {
        "name": pipeline.name,
        "kind": cards[-1].kind if cards else None,
        "live_version": live.version,
        "anchor_version": live.anchor,
        "waiting_version": live.waiting,
        "attention": attention_for(items),
        "to_review": [item.sentence for item in items if not item.needs_attention],
        "decisions": [each.model_dump(mode="json", include={"time", "message", "note"}) for each in entries(pipeline)],
        "open_blocks": [block.model_dump(mode="json") for block in blocks],
        "versions": [
            card.model_dump(
                mode="json", exclude={"reading", "config", "checksums", "reference", "labels", "thresholds"}
            )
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
