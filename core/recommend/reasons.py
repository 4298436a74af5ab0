"""A true reason for each recommended item."""

from typing import TYPE_CHECKING

import numpy as np

from ..errors import counted
from .method import UserBatch

if TYPE_CHECKING:
    from .model import FittedRecommender


def reasons_for(model: "FittedRecommender", audience: UserBatch, lists: np.ndarray, viewing: int | None) -> list[str]:
    """The liked item of the user's history that adds most to the score; else what the list does rest on."""

    def name(item: int) -> str:
        return (
            str(model.titles[item])
            if model.titles is not None and model.titles[item]
            else f"item {model.data.items.values[item]}"
        )

    verb, reasons = "liked" if model.data.scale else "chose", []
    for row, padded in enumerate(lists):
        items, history = padded[padded >= 0], audience.history.rows(np.array([row]))
        personal = history.liked.any() and len(items) > 0
        influence = model.ranker.influence(history, items) if personal else None
        by_content = model.content.influence(history, items) if personal and model.content else None
        for place, item in enumerate(items.tolist()):
            sway = influence if model.counts[item] else by_content
            best = -1 if sway is None else int(np.where(history.liked, sway[place], -np.inf).argmax())
            if viewing is not None:
                reasons.append(f"goes with {name(viewing)}")
            elif item in history.item:
                reasons.append("you chose it before")
            elif sway is not None and sway[place, best] > 0:
                lead = f"because you {verb}" if model.counts[item] else f"new, and like one that you {verb}:"
                reasons.append(f"{lead} {name(history.item[best])}")
            else:
                reasons.append(
                    f"{'rated' if model.data.scale else 'chosen'} by {counted(int(model.counts[item]), 'user')}"
                    if model.counts[item]
                    else "new"
                )
    return reasons
