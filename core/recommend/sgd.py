"""Unconstrained factors by stochastic gradient descent.

Users and items are cut into groups, and threads work on blocks that share neither (Gemulla et al., 2011). The
schedule is fixed, so the factors are the same on any number of threads.
"""

import numpy as np

from ..numeric.simd import LANES, aligned, fma, load, splat, store, times, total
from ..numeric.threads import in_parallel, kernel
from .factors import assemble
from .method import RecommenderFit, RecommenderInput

GROUPS = 4
# Negative samples for each event.
NEGATIVES = 3


@kernel
def _descend(
    start: int,
    stop: int,
    stratum: int,
    edges: np.ndarray,
    user: np.ndarray,
    item: np.ndarray,
    target: np.ndarray,
    users: np.ndarray,
    items: np.ndarray,
    rate: np.float32,
    penalty: np.float32,
) -> None:
    """One pass of SGD over the blocks of a stratum.

    Lane 0 is the user's bias and lane 1 the item's. Each faces a constant 1, which never moves.
    """
    rates = np.full((2, LANES), rate, np.float32)
    rates[0, 1] = rates[1, 0] = 0
    keeps = np.float32(1) - penalty * rates
    user_rate, item_rate, user_keep, item_keep = load(rates, 0), load(rates, 1), load(keeps, 0), load(keeps, 1)
    for group in range(start, stop):
        block = group * GROUPS + (group + stratum) % GROUPS
        for entry in range(np.uint64(edges[block]), np.uint64(edges[block + 1])):
            user_vector, item_vector = load(users, user[entry]), load(items, item[entry])
            error = splat(target[entry] - total(times(user_vector, item_vector)))
            store(users, user[entry], fma(error, times(user_rate, item_vector), times(user_keep, user_vector)))
            store(items, item[entry], fma(error, times(item_rate, user_vector), times(item_keep, item_vector)))


@kernel
def _into_blocks(
    user: np.ndarray, item: np.ndarray, target: np.ndarray, shape: tuple[int, int], stride: int
) -> tuple[np.ndarray, ...]:
    """Sort the entries by block, visiting them `stride` apart so that each block comes out shuffled."""
    count, edges = len(user), np.zeros(GROUPS * GROUPS + 1, np.int64)
    blocks = np.empty(count, np.uint8)
    for entry in range(count):
        blocks[entry] = int(user[entry] * (GROUPS / shape[0])) * GROUPS + (item[entry] >> 4) % GROUPS
        edges[blocks[entry] + 1] += 1
    edges = np.cumsum(edges)
    places, entry = edges[:-1].copy(), 0
    users, items, targets = np.empty(count, np.uint32), np.empty(count, np.uint32), np.empty(count, np.float32)
    for _ in range(count):
        place = places[blocks[entry]]
        users[place], items[place], targets[place] = user[entry], item[entry], target[entry]
        places[blocks[entry]] += 1
        entry = entry + stride - (count if entry + stride >= count else 0)
    return edges, users, items, targets


def fit(setup: RecommenderInput, epochs: int = 20, rate: float = 0.03, penalty: float = 0.08) -> RecommenderFit:
    """Fit biased factors. Events are fitted as ones, against sampled pairs as zeros."""
    data, rng = setup.data, np.random.default_rng(setup.seed)
    user, item, values = data.user, data.item, data.value
    if not data.scale:
        user = np.tile(user, 1 + NEGATIVES)
        item = np.append(item, rng.integers(data.shape[1], size=NEGATIVES * len(item), dtype=np.int32))
        values, penalty = (np.arange(len(user)) < len(values)).astype(np.float32), penalty / 4
    mean, spread = float(values.mean()), float(values.std()) or 1.0
    stride = next(
        step for step in range(int(0.618 * len(user)), 2 * len(user) + 2) if np.gcd(step, len(user)) == 1
    ) % len(user)
    blocks = _into_blocks(user, item, (values - np.float32(mean)) / np.float32(spread), data.shape, stride)
    users, items = (aligned(np.float32(0.1) * rng.standard_normal((count, LANES), np.float32)) for count in data.shape)
    users[:, :2], items[:, :2] = (0, 1), (1, 0)
    for epoch in range(int(epochs)):
        epoch_rate = np.float32(rate * (1 - 0.9 * epoch / epochs))
        for stratum in range(GROUPS):
            in_parallel(
                _descend,
                GROUPS,
                stratum,
                *blocks,
                users,
                items,
                epoch_rate,
                np.float32(penalty),
                least=1 if len(user) > 50_000 else GROUPS,
            )
    unrated = np.bincount(data.item, minlength=len(items)) == 0
    items[unrated, 1:] = 0
    model = assemble(
        spread * np.delete(users, 1, axis=1), items[:, 2:], mean + spread * items[:, 1], 4.0, mean, biased=True
    )
    return RecommenderFit("sgd", model, model)
