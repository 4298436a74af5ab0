"""Sparse linear algebra that several methods share."""

from typing import Any

import numpy as np
from scipy import sparse

from ..threads import each_in_parallel
from .interactions import Sparse
from .ranking import top_items

CELLS_AT_ONCE = 1 << 22


def truncated_svd(matrix: Any, rank: int, seed: int, passes: int = 2) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Left vectors, values and right vectors, by a randomised range finder (Halko, Martinsson and Tropp, 2011)."""
    rank = max(1, min(rank, *matrix.shape))
    basis = np.random.default_rng(seed).standard_normal((matrix.shape[1], min(rank + 8, *matrix.shape)), np.float32)
    for _ in range(passes):
        basis = _orthonormal(matrix.T @ _orthonormal(matrix @ basis))
    image = np.asarray(matrix @ basis)
    squares, rotation = np.linalg.eigh(image.T.astype(float) @ image)
    values, rotation = (
        np.sqrt(np.maximum(squares[::-1][:rank], 0)).astype(np.float32),
        rotation[:, ::-1][:, :rank].astype(np.float32),
    )
    return image @ rotation / np.maximum(values, 1e-6 * values[0] + 1e-30), values, basis @ rotation


def _orthonormal(columns: np.ndarray) -> np.ndarray:
    """Through the Gram matrix, which for tall matrices is many times faster than QR."""
    squares, axes = np.linalg.eigh(columns.T.astype(float) @ columns)
    useful = squares > 1e-10 * squares[-1]
    return columns @ (axes * useful / np.sqrt(np.where(useful, squares, 1))).astype(np.float32)


def strongest(scores: np.ndarray, count: int) -> sparse.csr_array:
    """The `count` highest positive scores of each row."""
    scores[scores <= 0] = -np.inf
    columns, values = top_items(scores, count)
    useful = columns >= 0
    return sparse.csr_array(
        (values[useful], columns[useful], np.append(0, np.cumsum(useful.sum(axis=1)))), shape=scores.shape
    )


def nearest_rows(queries: Any, rows: Any, count: int, shrink: float, own: np.ndarray) -> Sparse:
    """For each query, the shrunk cosines of its `count` nearest rows, leaving out row `own[query]`."""
    query_norms, norms = (np.sqrt(side.multiply(side).sum(axis=1)).astype(np.float32) for side in (queries, rows))
    flipped = rows.T.tocsr()

    def block(part: np.ndarray) -> sparse.csr_array:
        cosines = (queries[part] @ flipped).toarray()
        cosines /= np.outer(query_norms[part], norms) + np.float32(shrink)
        is_own = np.flatnonzero(own[part] >= 0)
        cosines[is_own, own[part][is_own]] = 0
        return strongest(cosines, count)

    parts = np.array_split(np.arange(queries.shape[0]), queries.shape[0] * rows.shape[0] // CELLS_AT_ONCE + 1)
    return sparse.csr_array(sparse.vstack(each_in_parallel(block, parts)))
