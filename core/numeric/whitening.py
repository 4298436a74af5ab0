"""Orthonormal bases through the Gram matrix, which for tall matrices is many times faster than QR."""

import numpy as np


def whitening(columns: np.ndarray) -> np.ndarray:
    """The matrix `W` for which `columns @ W` is orthonormal. It has a column of zeros for each rank that they lack."""
    squares, axes = np.linalg.eigh(columns.T.astype(float, copy=False) @ columns)
    useful = squares > 1e-10 * max(squares[-1], 1e-280)
    return (axes * useful / np.sqrt(np.where(useful, squares, 1))).astype(columns.dtype)


def orthonormal(columns: np.ndarray) -> np.ndarray:
    """An orthonormal basis of the columns' span, padded with columns of zeros."""
    return columns @ whitening(columns)
