"""The kernels that solve for every user's or item's vector while the other side stays fixed."""

import numpy as np

from ..threads import inline, kernel

# Vectors are padded to whole multiples of this, so that their loops compile to whole SIMD instructions.
LANES = 16


@kernel
def solve_rows(
    start: int,
    stop: int,
    starts: np.ndarray,
    others: np.ndarray,
    targets: np.ndarray,
    fixed: np.ndarray,
    offsets: np.ndarray,
    precision: np.ndarray,
    per_entry: float,
    vectors: np.ndarray,
    noise: np.ndarray,
) -> None:
    """A ridge regression of each row's `targets - offsets` on the `fixed` vectors, which have LANES columns.

    With A = precision + per_entry * count * I + F'F = LL', and the prior's pull given in `vectors`, this leaves
    there A⁻¹(pull + F't) + L'⁻¹ noise: the solution, or with standard normal noise a draw from the posterior.
    """
    matrix, side = np.empty((LANES, LANES), np.float32), np.empty(LANES, np.float32)
    four, errors = np.empty((4, LANES), np.float32), np.empty(4, np.float32)
    for row in range(start, stop):
        first, last = starts[row], starts[row + 1]
        for a in range(LANES):
            side[a] = vectors[row, a]
            for b in range(LANES):
                matrix[a, b] = precision[a, b]
            matrix[a, a] += per_entry * (last - first)
        for entry in range(first, last, 4):
            for k in range(4):
                other, present = np.uint32(others[min(entry + k, last - 1)]), np.float32(entry + k < last)
                errors[k] = targets[min(entry + k, last - 1)] - offsets[other]
                for b in range(LANES):
                    four[k, b] = fixed[other, b] * present
            for a in range(LANES):
                p, q, r, s = four[0, a], four[1, a], four[2, a], four[3, a]
                for b in range(LANES):
                    matrix[a, b] += p * four[0, b] + q * four[1, b] + r * four[2, b] + s * four[3, b]
            for b in range(LANES):
                side[b] += (
                    errors[0] * four[0, b] + errors[1] * four[1, b] + errors[2] * four[2, b] + errors[3] * four[3, b]
                )
        _cholesky_solve(matrix, side, noise[row])
        for a in range(LANES):
            vectors[row, a] = side[a]


@inline
def _cholesky_solve(matrix: np.ndarray, side: np.ndarray, noise: np.ndarray) -> None:
    """Leaves L' in the upper triangle. Whole rows are updated, which is faster than the half that matters."""
    for a in range(LANES):
        scale = np.float32(1) / np.sqrt(max(matrix[a, a], np.float32(1e-12)))
        for b in range(LANES):
            matrix[a, b] *= scale
        side[a] *= scale
        for c in range(a + 1, LANES):
            factor = matrix[a, c]
            side[c] -= factor * side[a]
            for b in range(LANES):
                matrix[c, b] -= factor * matrix[a, b]
    for a in range(LANES - 1, -1, -1):
        total = side[a] + noise[a]
        for b in range(a + 1, LANES):
            total -= matrix[a, b] * side[b]
        side[a] = total / matrix[a, a]


@kernel
def refine_implicit(
    start: int,
    stop: int,
    starts: np.ndarray,
    others: np.ndarray,
    extra: np.ndarray,
    fixed: np.ndarray,
    gram: np.ndarray,
    steps: int,
    vectors: np.ndarray,
) -> None:
    """Conjugate-gradient steps on (gram + sum of extra v v') x = sum of (1 + extra) v, for each row."""
    width = fixed.shape[1]
    residual, direction, image = np.empty(width, np.float32), np.empty(width, np.float32), np.empty(width, np.float32)
    for row in range(start, stop):
        vector, entries = vectors[row], slice(starts[row], starts[row + 1])
        _apply(vector, gram, fixed, others[entries], extra[entries], np.float32(1), residual)
        for a in range(width):
            residual[a] = direction[a] = -residual[a]
        size = _dot(residual, residual)
        for _ in range(steps):
            if size < 1e-12:
                break
            _apply(direction, gram, fixed, others[entries], extra[entries], np.float32(0), image)
            length = size / _dot(direction, image)
            for a in range(width):
                vector[a] += length * direction[a]
                residual[a] -= length * image[a]
            size, before = _dot(residual, residual), size
            for a in range(width):
                direction[a] = residual[a] + size / before * direction[a]


@inline
def _dot(left: np.ndarray, right: np.ndarray) -> np.float32:
    total = np.float32(0)
    for a in range(len(left)):
        total += left[a] * right[a]
    return total


@inline
def _apply(
    vector: np.ndarray,
    gram: np.ndarray,
    fixed: np.ndarray,
    others: np.ndarray,
    extra: np.ndarray,
    target: np.float32,
    out: np.ndarray,
) -> None:
    """The matrix of the equation times `vector`, less `target` times its right side."""
    out[:] = 0
    for a in range(len(out)):
        for b in range(len(out)):
            out[b] += vector[a] * gram[a, b]
    for entry in range(len(others)):
        other = fixed[np.uint32(others[entry])]
        pull = extra[entry] * _dot(other, vector) - target * (np.float32(1) + extra[entry])
        for b in range(len(out)):
            out[b] += pull * other[b]
