"""A pipeline's runs and versions, as plain data."""

from typing import Any

from .folders import PipelineFolder
from .registry import Registry
from .runs import RunStore

TRENDING = ("log_loss", "rmse", "roc_auc", "f1", "ndcg_at_10", "alarm_rate", "drifted_columns")


def status_of(pipeline: PipelineFolder) -> dict[str, Any]:
    registry = Registry(pipeline)
    live, cards = registry.live(), registry.cards()
    runs = [
        {"started": f"{manifest.started:%Y-%m-%d %H:%M:%S}"}
        | manifest.result.model_dump(mode="json", exclude={"findings", "notes"})
        | {"report": str(folder / "report.html")}
        for folder, manifest in RunStore(pipeline).finished().items()
    ]
    return {
        "name": pipeline.name,
        "kind": cards[-1].kind if cards else None,
        "live_version": live.version,
        "anchor_version": live.anchor,
        "versions": [
            card.model_dump(mode="json", exclude={"reading", "config", "checksums", "reference"}) for card in cards
        ],
        "runs": runs,
        "failures": [failure | {"status": "failed"} for failure in RunStore(pipeline).failures()],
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
