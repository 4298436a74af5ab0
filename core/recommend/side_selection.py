"""Keep the side columns that help on held-out interactions."""

from dataclasses import replace

import numpy as np

from .content import rank_by_features
from .interactions import Interactions
from .method import RecommenderInput
from .side_tables import SideTable, column_features, stack_features
from .validation_set import ValidationSet, hold_out

LEAST_GAIN = 0.003


def _percentile_ranks(holdout: ValidationSet, items: np.ndarray | None, users: np.ndarray | None) -> np.ndarray:
    """For each user, the share of the catalogue that the content model puts below their held-out items."""
    relevant = holdout.relevant
    if items is None:
        return np.full(relevant.shape[0], 0.5)
    scores = rank_by_features(replace(holdout.setup, item_features=items, user_features=users)).scores(
        holdout.user_batch
    )
    negatives = scores[:, np.random.default_rng(0).integers(scores.shape[1], size=200)][relevant.user]
    beaten = (np.sign(scores[relevant.user, relevant.item][:, None] - negatives).mean(axis=1) + 1) / 2
    return np.bincount(relevant.user, beaten) / np.diff(relevant.starts)


def choose_side_columns(
    data: Interactions, tables: dict[str, SideTable], seed: int
) -> tuple[dict[str, list[str]], dict[str, str]]:
    """Select side columns by forward selection, items first.

    Returns the kept columns by role, and a reason for every column.
    """
    holdout = hold_out(RecommenderInput(data, seed, user_features=np.arange(data.shape[0])))
    sampled = holdout.setup.user_features
    kept: dict[str, dict[str, np.ndarray]] = {"item": {}, "user": {}}
    if len(holdout.users) < 10:
        return {role: list(table.columns.columns) for role, table in tables.items()}, {}

    def percentile_ranks(role: str, extra: list[np.ndarray]) -> np.ndarray:
        return _percentile_ranks(
            holdout, *(stack_features([*kept[side].values(), *(extra if side == role else [])], seed) for side in kept)
        )

    reasons, current = {}, percentile_ranks("item", [])
    for role, ids, rows in (("item", data.items, slice(None)), ("user", data.users, sampled)):
        blocks = (
            {str(name): column_features(column, seed)[rows] for name, column in tables[role].aligned(ids).items()}
            if role in tables
            else {}
        )
        while blocks:
            gains = {name: percentile_ranks(role, [block]) - current for name, block in blocks.items()}
            name = max(gains, key=lambda name: gains[name].mean())
            if gains[name].mean() < max(LEAST_GAIN, 2.5 * gains[name].std() / np.sqrt(len(current))):
                break
            reasons[f"{role}s: {name}"] = (
                f"kept: it lifts held-out items by {100 * gains[name].mean():.1f}% of the catalogue"
            )
            kept[role][name], current = blocks.pop(name), current + gains[name]
        reasons |= {f"{role}s: {name}": "dropped: it does not help on validation" for name in blocks}
    return {role: list(kept[role]) for role in tables}, reasons
