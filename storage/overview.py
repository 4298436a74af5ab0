"""A pipeline's runs and versions, as plain data."""

from typing import Any

from .registry import Registry
from .runs import RunStore
from .workspace import Pipeline


def overview(pipeline: Pipeline) -> dict[str, Any]:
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
        "versions": [card.model_dump(mode="json", exclude={"reading", "config", "checksums"}) for card in cards],
        "runs": runs,
    }
