"""Explain each recommended item by what its score rests on."""

from typing import TYPE_CHECKING

import numpy as np

from ..errors import counted
from .method import UserBatch

if TYPE_CHECKING:
    from .model import FittedRecommender


def reasons_for(model: FittedRecommender, user_batch: UserBatch, lists: np.ndarray, viewing: int | None) -> list[str]:
    """A reason for each listed item: the liked item of the user's history that adds most to its score.

    Failing that, it names what the item does rest on, such as the viewed item or its popularity.
    """

    def name(item: int) -> str:
        return (
            str(model.titles[item])
            if model.titles is not None and model.titles[item]
            else f"item {model.data.items.values[item]}"
        )

    verb, reasons = "liked" if model.data.scale else "chose", []
    for row, padded in enumerate(lists):
        items, history = padded[padded >= 0], user_batch.history.rows(np.array([row]))
        personal = history.liked.any() and len(items) > 0
        influence = model.ranker.influence(history, items) if personal else None
        by_content = model.content.influence(history, items) if personal and model.content else None
        for place, item in enumerate(items.tolist()):
            contributions = influence if model.counts[item] else by_content
            best = -1 if contributions is None else int(np.where(history.liked, contributions[place], -np.inf).argmax())
            if viewing is not None:
                reasons.append(f"goes with {name(viewing)}")
            elif item in history.item:
                reasons.append("you chose it before")
            elif contributions is not None and contributions[place, best] > 0:
                lead = f"because you {verb}" if model.counts[item] else f"new, and like one that you {verb}:"
                reasons.append(f"{lead} {name(history.item[best])}")
            else:
                reasons.append(
                    f"{'rated' if model.data.scale else 'chosen'} by {counted(int(model.counts[item]), 'user')}"
                    if model.counts[item]
                    else "new"
                )
    return reasons
