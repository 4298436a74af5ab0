"""The kernels that solve for every user's or item's vector while the other side stays fixed."""

import numpy as np

from ..numeric.simd import LANES, fma, load, splat, store, times
from ..numeric.threads import inline, kernel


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

    With A = precision + per_entry * count * I + F'F = LL', and the prior's term b given in `vectors`, this leaves
    there A⁻¹(b + F't) + L'⁻¹ noise: the solution, or with standard normal noise a draw from the posterior.
    """
    matrix, side = np.empty((LANES, LANES), np.float32), np.empty((1, LANES), np.float32)
    for row in range(start, stop):
        first, last, right_side = starts[row], starts[row + 1], load(vectors, row)
        for a in range(LANES):
            store(matrix, a, load(precision, a))
        # Four entries at a time, which quarters the traffic to the matrix.
        for entry in range(first, last - 3, 4):
            i = np.uint32(others[entry])
            j = np.uint32(others[entry + 1])
            k = np.uint32(others[entry + 2])
            m = np.uint32(others[entry + 3])
            p, q, r, s = load(fixed, i), load(fixed, j), load(fixed, k), load(fixed, m)
            for a in range(LANES):
                line = fma(splat(fixed[i, a]), p, fma(splat(fixed[j, a]), q, load(matrix, a)))
                store(matrix, a, fma(splat(fixed[k, a]), r, fma(splat(fixed[m, a]), s, line)))
            right_side = fma(
                splat(targets[entry] - offsets[i]), p, fma(splat(targets[entry + 1] - offsets[j]), q, right_side)
            )
            right_side = fma(
                splat(targets[entry + 2] - offsets[k]), r, fma(splat(targets[entry + 3] - offsets[m]), s, right_side)
            )
        for entry in range(last - (last - first) % 4, last):
            i = np.uint32(others[entry])
            for a in range(LANES):
                store(matrix, a, fma(splat(fixed[i, a]), load(fixed, i), load(matrix, a)))
            right_side = fma(splat(targets[entry] - offsets[i]), load(fixed, i), right_side)
        for a in range(LANES):
            matrix[a, a] += per_entry * (last - first)
        store(side, 0, right_side)
        _cholesky_solve(matrix, side[0], noise[row])
        store(vectors, row, load(side, 0))


@inline
def _cholesky_solve(matrix: np.ndarray, side: np.ndarray, noise: np.ndarray) -> None:
    """Solve for `side` in place, adding `noise` between the two substitutions.

    Leaves L' in the upper triangle. Whole rows are updated, which is faster than the half that matters.
    """
    for a in range(LANES):
        scale = np.float32(1) / np.sqrt(max(matrix[a, a], np.float32(1e-12)))
        line = times(load(matrix, a), splat(scale))
        store(matrix, a, line)
        side[a] *= scale
        for c in range(a + 1, LANES):
            side[c] -= matrix[a, c] * side[a]
            store(matrix, c, fma(splat(-matrix[a, c]), line, load(matrix, c)))
    for a in range(LANES - 1, -1, -1):
        rest = side[a] + noise[a]
        for b in range(a + 1, LANES):
            rest -= matrix[a, b] * side[b]
        side[a] = rest / matrix[a, a]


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
        weight = extra[entry] * _dot(other, vector) - target * (np.float32(1) + extra[entry])
        for b in range(len(out)):
            out[b] += weight * other[b]
