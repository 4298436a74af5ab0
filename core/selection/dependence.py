"""Tests of whether a column says anything more about the target, given the kept ones, in any shape.

Target and candidate are both reduced to what smooth functions of the kept columns leave unexplained, so an echo is
left with noise. Three score tests follow, each robust to unequal variances: for a curve in the candidate; for its
product with another column; and for a slope that differs between neighbourhoods of the kept columns.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import chdtrc

from ..numeric.nearest_neighbours import build_index
from .cross_products import standardise
from .problem import SelectionProblem

WAVES, CURVED_COLUMNS, MAX_RESPONSES = 5, 16, 5
LOCAL_ROWS, LOCAL_COLUMNS, NEIGHBOURS = 3000, 8, 40
# A candidate with a smaller share of its variance left is a copy.
LEAST_LEFT = 1e-4


@dataclass(frozen=True)
class DependenceTest:
    """For each candidate column: the chance of its strongest test by luck, allowing for its other tests."""

    chances: np.ndarray
    # "linear", "curve", "pair" or "local", and for a pair the other column.
    kinds: np.ndarray
    partners: np.ndarray


@dataclass(frozen=True)
class DependenceTester:
    problem: SelectionProblem

    @cached_property
    def plain(self) -> np.ndarray:
        return standardise(self.problem.matrix).astype(np.float32)

    @cached_property
    def ranks(self) -> np.ndarray:
        return ((pd.DataFrame(self.problem.matrix).rank().to_numpy() - 0.5) / len(self.problem.matrix)).astype(
            np.float32
        )

    @cached_property
    def even(self) -> np.ndarray:
        return standardise(self.ranks)

    @cached_property
    def varied(self) -> np.ndarray:
        return ((self.ranks != self.ranks.min(axis=0)) & (self.ranks != self.ranks.max(axis=0))).any(axis=0)

    @cached_property
    def responses(self) -> np.ndarray:
        responses = self.problem.responses
        return responses[:, np.argsort(-responses.sum(axis=0), kind="stable")[:MAX_RESPONSES]]

    def _waves(self, columns: np.ndarray, order: int) -> np.ndarray:
        return np.cos(np.float32(np.pi * order) * self.ranks[:, columns])

    def _basis(self, kept: np.ndarray, pairs: list[tuple[int, int]]) -> np.ndarray:
        """Orthonormal. The first kept columns get curves, as far as the rows allow."""
        rows = len(self.plain)
        curved = kept[self.varied[kept]][: min(CURVED_COLUMNS, rows // (10 * WAVES))]
        parts = [np.ones((rows, 1)), self.plain[:, kept], self.even[:, curved], self.plain[:, curved] ** 2]
        parts += [self._waves(curved, order) for order in range(2, WAVES + 1)]
        parts += [
            side[:, [a]] * side[:, [b]] for a, b in pairs if a in kept and b in kept for side in (self.even, self.plain)
        ]
        design = np.hstack(parts)
        squares, axes = np.linalg.eigh(design.T @ design)
        useful = squares > 1e-9 * squares[-1]
        return (design @ (axes[:, useful] / np.sqrt(squares[useful]))).astype(np.float32)

    def test(
        self, kept: np.ndarray, candidates: np.ndarray, pairs: list[tuple[int, int]], together: bool
    ) -> DependenceTest:
        """`pairs` are known products. With `together`, candidates are also paired with each other."""
        basis, rows = self._basis(kept, pairs), len(self.plain)

        def unexplained(columns: np.ndarray) -> np.ndarray:
            left = columns - basis @ (basis.T @ columns)
            share = np.einsum("ij,ij->j", left, left) / rows / np.maximum(columns.var(axis=0), 1e-30)
            return left * (share > LEAST_LEFT)

        residuals = unexplained(standardise(self.responses).astype(np.float32))
        squares, axes = np.linalg.eigh(residuals.T @ residuals / rows)
        residuals = np.clip(residuals @ (axes / np.sqrt(np.maximum(squares, 1e-12)))[:, squares > 1e-8], -5, 5)
        plain, even = unexplained(self.plain[:, candidates]), unexplained(self.even[:, candidates])
        plain *= even.any(axis=0)  # in the same order as a kept column, it holds nothing new
        # What is left of an echo's ranks is mostly a bend in the columns that it echoes.
        inputs = np.where(plain.var(axis=0) < 0.5, np.tanh(standardise(plain)), even) * even.any(axis=0)
        ones, worth = np.ones((rows, 1), np.float32), 1 - basis.shape[1] / rows
        curves = [
            _chances(residuals, unexplained(self._waves(candidates, k)), ones, worth) for k in range(1, WAVES + 1)
        ]
        others = np.append(kept, candidates) if together else kept
        products = _chances(
            residuals, inputs, np.hstack([self.even[:, kept], inputs[:, : len(others) - len(kept)]]), worth
        )
        products = np.hstack([products * max(1, len(others)), ones[:1].repeat(len(candidates), axis=0)])
        table = np.stack(
            [
                _chances(residuals, plain, ones, worth)[:, 0],
                np.min(curves, axis=0)[:, 0] * WAVES,
                products.min(axis=1),
                self._local(residuals, inputs, kept),
            ]
        )
        partners = np.append(others, -1)[products.argmin(axis=1)]
        best = table.argmin(axis=0)
        kinds = np.where((best == 2) & (partners == candidates), 1, best)
        return DependenceTest(
            np.minimum(1, 4 * table.min(axis=0)), np.array(["linear", "curve", "pair", "local"])[kinds], partners
        )

    def _local(self, residuals: np.ndarray, inputs: np.ndarray, kept: np.ndarray) -> np.ndarray:
        """Do neighbours agree on the sign of residual times candidate?"""
        if len(kept) < 2 or len(residuals) < 4 * NEIGHBOURS:
            return np.ones(inputs.shape[1])
        rows = slice(None, None, -(-len(residuals) // LOCAL_ROWS))
        points = self.plain[rows, kept[-LOCAL_COLUMNS:]].clip(-4, 4)
        squares, axes = np.linalg.eigh(points.T @ points / len(points))
        jitter = np.random.default_rng(0).normal(0, 1e-3, points.shape)  # so that ties do not all meet the same rows
        ids = build_index(points @ (axes / np.sqrt(squares + 0.02)) + jitter).nearest_others(NEIGHBOURS)[1]
        count, fading = len(ids), np.linspace(1, 0.1, NEIGHBOURS, dtype=np.float32)
        near = sparse.csr_array(
            (np.tile(fading, count), ids.ravel(), np.arange(count + 1) * NEIGHBOURS), (count, count)
        )
        near = near + near.T
        agreement, variance, squared = np.zeros(inputs.shape[1]), np.full(inputs.shape[1], 1e-30), near.multiply(near)
        for residual in residuals[rows].T:
            slopes = inputs[rows] * residual[:, None]
            agreement += np.einsum("ij,ij->j", slopes, near @ slopes)
            variance += 2 * np.einsum("ij,ij->j", slopes**2, squared @ slopes**2)
        freedom = count / NEIGHBOURS
        return chdtrc(freedom, np.maximum(0, freedom + np.sqrt(2 * freedom) * agreement / np.sqrt(variance)))


def _chances(residuals: np.ndarray, left: np.ndarray, right: np.ndarray, worth: float) -> np.ndarray:
    """For the product of each left and right column, the chance that it would follow the residuals as closely."""
    statistic = np.zeros((left.shape[1], right.shape[1]), np.float32)
    for residual in residuals.T:
        weighted = left * residual[:, None]
        statistic += (weighted.T @ right) ** 2 / np.maximum((weighted**2).T @ right**2, 1e-20)
    chances, telling = np.ones(statistic.shape), statistic >= statistic.max(axis=1, keepdims=True, initial=1e-9)
    chances[telling] = chdtrc(max(1, residuals.shape[1]), statistic[telling].astype(float) * worth)
    return chances
