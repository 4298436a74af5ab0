"""Explain each recommended item by what its score rests on."""

from typing import TYPE_CHECKING

import numpy as np

from ..errors import counted
from .method import UserBatch

if TYPE_CHECKING:
    from .model import FittedRecommender


def reasons_for(model: FittedRecommender, user_batch: UserBatch, lists: np.ndarray, viewing: int | None) -> list[str]:
    """A reason for each listed item: the recent item that leads to it, or the liked one that adds most to its score.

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
        items, user = padded[padded >= 0], user_batch.rows(np.array([row]))
        history, leads = user.history, model.ranker.leads(user, items)
        personal = history.liked.any() and len(items) > 0
        influence = model.ranker.influence(history, items) if personal else None
        by_content = model.content.influence(history, items) if personal and model.content else None
        for place, item in enumerate(items.tolist()):
            contributions = influence if model.counts[item] else by_content
            best = -1 if contributions is None else int(np.where(history.liked, contributions[place], -np.inf).argmax())
            if viewing is not None:
                reasons.append(f"goes with {name(viewing)}")
            elif item in history.item:
                reasons.append("you chose it before" if item in history.item[history.liked] else "you looked at it")
            elif leads[place] >= 0:
                reasons.append(f"after {name(leads[place])}, people choose {name(item)}")
            elif contributions is not None and contributions[place, best] > 0:
                lead = f"because you {verb}" if model.counts[item] else f"new, and like one that you {verb}:"
                reasons.append(f"{lead} {name(history.item[best])}")
            elif model.counts[item] and model.popularity[item] * model.data.shape[0] >= 2 and model.period:
                reasons.append("popular lately")
            else:
                reasons.append(
                    f"{'rated' if model.data.scale else 'chosen'} by {counted(int(model.counts[item]), 'user')}"
                    if model.counts[item]
                    else "new"
                )
    return reasons


def is_personal(reason: str) -> bool:
    """Whether it rests on the user's own history."""
    return reason.startswith(("because you ", "you ", "after ", "new, and like"))
