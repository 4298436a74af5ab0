"""Seeded samples, which keep searches and summaries within a budget of work."""

import numpy as np


def sample_rows(n_rows: int, limit: int, seed: int = 0, classes: np.ndarray | None = None) -> np.ndarray:
    """Sorted positions of about `limit` rows. With `classes`, rare ones are kept whole."""
    if n_rows <= limit:
        return np.arange(n_rows)
    rng = np.random.default_rng(seed)
    rows = np.sort(rng.choice(n_rows, limit, replace=False))
    if classes is None:
        return rows
    floor = limit // 50
    for label in np.flatnonzero(np.bincount(classes) * limit / n_rows < floor):
        members = np.flatnonzero(classes == label)
        rows = np.union1d(rows, rng.permutation(members)[:floor])
    return rows
