"""One pass over the rows for the cross-products that every linear search works from."""

import numpy as np

from .problem import SelectionProblem

CELLS_AT_ONCE = 1 << 18


def cross_products(problem: SelectionProblem, rows: np.ndarray | None = None) -> np.ndarray:
    """The Gram matrix of the columns, then the responses, then a column of ones.

    All are shifted by about their mean first, or a large mean would swallow the digits of the spread.
    """
    matrix, responses = problem.matrix, problem.responses
    width, step = matrix.shape[1], max(1, len(matrix) // 100)
    shifts = matrix[::step].mean(axis=0), responses[::step].mean(axis=0)
    if rows is not None:
        is_run = rows[-1] - rows[0] + 1 == len(rows)
        matrix, responses = (part[rows[0] : rows[-1] + 1] if is_run else part[rows] for part in (matrix, responses))
    size = width + responses.shape[1] + 1
    block = np.ones(
        (min(len(matrix), max(2048, CELLS_AT_ONCE // size)), size),
        order="C" if matrix.strides[0] >= matrix.strides[1] else "F",
    )
    total = np.zeros((size, size))
    for start in range(0, len(matrix), len(block)):
        part = block[: len(matrix) - start]
        np.subtract(matrix[start : start + len(block)], shifts[0], out=part[:, :width])
        np.subtract(responses[start : start + len(block)], shifts[1], out=part[:, width:-1])
        total += part.T @ part
    return total


def centred(products: np.ndarray, about: np.ndarray | None = None) -> np.ndarray:
    """The cross-products about their own means, or about the means of `about`."""
    source = products if about is None else about
    mean, sums, count = source[-1, :-1] / source[-1, -1], products[-1, :-1], products[-1, -1]
    cross = np.outer(sums - count * mean / 2, mean)
    return products[:-1, :-1] - cross - cross.T


def standardise(matrix: np.ndarray) -> np.ndarray:
    offsets = matrix - matrix.mean(axis=0)
    spread = np.sqrt(np.einsum("ij,ij->j", offsets, offsets) / len(matrix))
    offsets /= np.where(spread > 0, spread, 1)
    return offsets


def correlations(problem: SelectionProblem) -> np.ndarray:
    """The correlation matrix of the columns, then the responses."""
    products = centred(cross_products(problem))
    norms = np.sqrt(np.maximum(products.diagonal(), 1e-300))
    return products / np.outer(norms, norms)


def inverse_correlations(problem: SelectionProblem) -> np.ndarray:
    """The inverse of the columns' correlation matrix. Its diagonal holds their variance inflation factors."""
    width = problem.matrix.shape[1]
    return np.linalg.inv(correlations(problem)[:width, :width] + 1e-8 * np.eye(width))
