"""Sparse linear algebra that several methods share."""

from typing import Any

import numpy as np
from scipy import sparse

from ..numeric.threads import in_parallel, kernel
from ..numeric.whitening import orthonormal
from .interactions import Sparse


def truncated_svd(matrix: Any, rank: int, seed: int, passes: int = 2) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Left vectors, values and right vectors, by a randomised range finder (Halko, Martinsson and Tropp, 2011)."""
    rank = max(1, min(rank, *matrix.shape))
    basis = np.random.default_rng(seed).standard_normal((matrix.shape[1], min(rank + 8, *matrix.shape)), np.float32)
    for _ in range(passes):
        basis = orthonormal(matrix.T @ orthonormal(matrix @ basis))
    image = np.asarray(matrix @ basis)
    squares, rotation = np.linalg.eigh(image.T.astype(float) @ image)
    values = np.sqrt(np.maximum(squares[::-1][:rank], 0)).astype(np.float32)
    rotation = rotation[:, ::-1][:, :rank].astype(np.float32)
    return image @ rotation / np.maximum(values, 1e-6 * values[0] + 1e-30), values, basis @ rotation


def nearest_rows(queries: Sparse, rows: Sparse, count: int, shrink: float, own: np.ndarray) -> Sparse:
    """For each query, the shrunk cosines of its `count` nearest rows, where positive, leaving out row `own[query]`."""
    norms = [np.sqrt(side.multiply(side).sum(axis=1)).astype(np.float32) for side in (queries, rows)]
    sides = [
        (side.indptr.astype(np.int64), side.indices.astype(np.uint32), side.data.astype(np.float32))
        for side in (queries, rows.T.tocsr())
    ]
    found, cosines = (np.zeros((len(own), min(count, rows.shape[0])), kind) for kind in (np.int32, np.float32))
    arguments = *sides[0], *sides[1], *norms, np.float32(shrink), own.astype(np.int64), found, cosines
    in_parallel(_nearest, len(own), *arguments, least=50)
    starts = np.append(0, np.cumsum((useful := cosines > 0).sum(axis=1)))
    return sparse.csr_array((cosines[useful], found[useful], starts), shape=(len(own), rows.shape[0]))


@kernel
def _nearest(
    start: int,
    stop: int,
    query_starts: np.ndarray,
    query_columns: np.ndarray,
    query_values: np.ndarray,
    column_starts: np.ndarray,
    column_rows: np.ndarray,
    column_values: np.ndarray,
    query_norms: np.ndarray,
    norms: np.ndarray,
    shrink: np.float32,
    own: np.ndarray,
    found: np.ndarray,
    cosines: np.ndarray,
) -> None:
    """The kernel of `nearest_rows`. Ties for the last place go to the lower rows."""
    sums, positive, count = np.empty(len(norms), np.float32), np.empty(len(norms) + 1, np.int32), found.shape[1]
    for query in range(start, stop):
        sums[:] = 0
        for entry in range(query_starts[query], query_starts[query + 1]):
            column, value = query_columns[entry], query_values[entry]
            for other in range(np.uint64(column_starts[column]), np.uint64(column_starts[column + 1])):
                sums[column_rows[other]] += value * column_values[other]
        if own[query] >= 0:
            sums[own[query]] = 0
        for row in range(len(sums)):
            sums[row] /= query_norms[query] * norms[row] + shrink
        size = 0
        for row in range(len(sums)):
            positive[size] = row
            size += sums[row] > 0
        values = sums[positive[:size]]
        least = np.partition(values, size - count)[size - count] if size > count else np.float32(0)
        ties, place = count - np.sum(values > least), 0
        for index in range(size):
            if values[index] > least or (values[index] == least and ties > 0):
                ties -= values[index] == least
                found[query, place], cosines[query, place] = positive[index], values[index]
                place += 1
