"""Conditional independence tests: whether a column predicts the target, in any shape, given the kept columns.

Target and candidate are both reduced to their residuals on smooth functions of the kept columns, so only noise is left
of a redundant column. Three score tests follow, each robust to unequal variances: for a curve in the candidate; for its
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

COSINE_TERMS, CURVED_COLUMNS, MAX_RESPONSES = 5, 16, 5
LOCAL_ROWS, LOCAL_COLUMNS, NEIGHBOURS = 3000, 8, 40
# A candidate with a smaller share of its variance left is a copy.
MIN_RESIDUAL_SHARE = 1e-4


@dataclass(frozen=True)
class DependenceTest:
    """For each candidate column: the p-value of its strongest test, corrected for its other tests."""

    p_values: np.ndarray
    # "linear", "curve", "pair" or "local", and for a pair the other column.
    kinds: np.ndarray
    partners: np.ndarray


@dataclass(frozen=True)
class DependenceTester:
    """Runs the tests on one problem, and caches the transformed columns that they share."""

    problem: SelectionProblem

    @cached_property
    def standardised(self) -> np.ndarray:
        return standardise(self.problem.matrix).astype(np.float32)

    @cached_property
    def ranks(self) -> np.ndarray:
        return ((pd.DataFrame(self.problem.matrix).rank().to_numpy() - 0.5) / len(self.problem.matrix)).astype(
            np.float32
        )

    @cached_property
    def rank_scores(self) -> np.ndarray:
        """The standardised ranks of each column."""
        return standardise(self.ranks)

    @cached_property
    def varied(self) -> np.ndarray:
        """A mask of the columns with more than two values."""
        return ((self.ranks != self.ranks.min(axis=0)) & (self.ranks != self.ranks.max(axis=0))).any(axis=0)

    @cached_property
    def responses(self) -> np.ndarray:
        responses = self.problem.responses
        return responses[:, np.argsort(-responses.sum(axis=0), kind="stable")[:MAX_RESPONSES]]

    def _cosines(self, columns: np.ndarray, order: int) -> np.ndarray:
        return np.cos(np.float32(np.pi * order) * self.ranks[:, columns])

    def _basis(self, kept: np.ndarray, pairs: list[tuple[int, int]]) -> np.ndarray:
        """An orthonormal basis of functions of the kept columns.

        The first ones get curves, as far as the rows allow.
        """
        rows = len(self.standardised)
        curved = kept[self.varied[kept]][: min(CURVED_COLUMNS, rows // (10 * COSINE_TERMS))]
        parts = [
            np.ones((rows, 1)),
            self.standardised[:, kept],
            self.rank_scores[:, curved],
            self.standardised[:, curved] ** 2,
        ]
        parts += [self._cosines(curved, order) for order in range(2, COSINE_TERMS + 1)]
        parts += [
            side[:, [a]] * side[:, [b]]
            for a, b in pairs
            if a in kept and b in kept
            for side in (self.rank_scores, self.standardised)
        ]
        design = np.hstack(parts)
        squares, axes = np.linalg.eigh(design.T @ design)
        useful = squares > 1e-9 * squares[-1]
        return (design @ (axes[:, useful] / np.sqrt(squares[useful]))).astype(np.float32)

    def test(
        self, kept: np.ndarray, candidates: np.ndarray, pairs: list[tuple[int, int]], together: bool
    ) -> DependenceTest:
        """Test each candidate, given the `kept` columns.

        `pairs` are known products. With `together`, candidates are also paired with each other.
        """
        basis, rows = self._basis(kept, pairs), len(self.standardised)

        def unexplained(columns: np.ndarray) -> np.ndarray:
            left = columns - basis @ (basis.T @ columns)
            share = np.einsum("ij,ij->j", left, left) / rows / np.maximum(columns.var(axis=0), 1e-30)
            return left * (share > MIN_RESIDUAL_SHARE)

        residuals = unexplained(standardise(self.responses).astype(np.float32))
        squares, axes = np.linalg.eigh(residuals.T @ residuals / rows)
        residuals = np.clip(residuals @ (axes / np.sqrt(np.maximum(squares, 1e-12)))[:, squares > 1e-8], -5, 5)
        standardised, rank_scores = (
            unexplained(self.standardised[:, candidates]),
            unexplained(self.rank_scores[:, candidates]),
        )
        standardised *= rank_scores.any(axis=0)  # in the same order as a kept column, it holds nothing new
        # What is left of a redundant column's ranks is mostly a curve in the columns that it duplicates.
        inputs = np.where(
            standardised.var(axis=0) < 0.5, np.tanh(standardise(standardised)), rank_scores
        ) * rank_scores.any(axis=0)
        ones, freedom_share = np.ones((rows, 1), np.float32), 1 - basis.shape[1] / rows
        curves = [
            _product_p_values(residuals, unexplained(self._cosines(candidates, k)), ones, freedom_share)
            for k in range(1, COSINE_TERMS + 1)
        ]
        others = np.append(kept, candidates) if together else kept
        products = _product_p_values(
            residuals,
            inputs,
            np.hstack([self.rank_scores[:, kept], inputs[:, : len(others) - len(kept)]]),
            freedom_share,
        )
        products = np.hstack([products * max(1, len(others)), ones[:1].repeat(len(candidates), axis=0)])
        table = np.stack(
            [
                _product_p_values(residuals, standardised, ones, freedom_share)[:, 0],
                np.min(curves, axis=0)[:, 0] * COSINE_TERMS,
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
        """For each candidate, the p-value of a test that neighbours agree on the sign of residual times candidate."""
        if len(kept) < 2 or len(residuals) < 4 * NEIGHBOURS:
            return np.ones(inputs.shape[1])
        rows = slice(None, None, -(-len(residuals) // LOCAL_ROWS))
        points = self.standardised[rows, kept[-LOCAL_COLUMNS:]].clip(-4, 4)
        squares, axes = np.linalg.eigh(points.T @ points / len(points))
        jitter = np.random.default_rng(0).normal(0, 1e-3, points.shape)  # so that ties do not all meet the same rows
        ids = build_index(points @ (axes / np.sqrt(squares + 0.02)) + jitter).nearest_others(NEIGHBOURS)[1]
        count, rank_weights = len(ids), np.linspace(1, 0.1, NEIGHBOURS, dtype=np.float32)
        near = sparse.csr_array(
            (np.tile(rank_weights, count), ids.ravel(), np.arange(count + 1) * NEIGHBOURS), (count, count)
        )
        near = near + near.T
        agreement, variance, squared = np.zeros(inputs.shape[1]), np.full(inputs.shape[1], 1e-30), near.multiply(near)
        for residual in residuals[rows].T:
            slopes = inputs[rows] * residual[:, None]
            agreement += np.einsum("ij,ij->j", slopes, near @ slopes)
            variance += 2 * np.einsum("ij,ij->j", slopes**2, squared @ slopes**2)
        freedom = count / NEIGHBOURS
        return chdtrc(freedom, np.maximum(0, freedom + np.sqrt(2 * freedom) * agreement / np.sqrt(variance)))


def _product_p_values(residuals: np.ndarray, left: np.ndarray, right: np.ndarray, freedom_share: float) -> np.ndarray:
    """The p-value of a score test of the residuals on the product of each left and right column.

    Only the strongest product of each left column gets one, and the others get 1. `freedom_share` is the share of the
    degrees of freedom that the kept columns leave.
    """
    statistic = np.zeros((left.shape[1], right.shape[1]), np.float32)
    for residual in residuals.T:
        weighted = left * residual[:, None]
        statistic += (weighted.T @ right) ** 2 / np.maximum((weighted**2).T @ right**2, 1e-20)
    p_values, is_strongest = np.ones(statistic.shape), statistic >= statistic.max(axis=1, keepdims=True, initial=1e-9)
    p_values[is_strongest] = chdtrc(max(1, residuals.shape[1]), statistic[is_strongest].astype(float) * freedom_share)
    return p_values
