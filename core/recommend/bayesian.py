"""Bayesian factorisation by Gibbs sampling (Salakhutdinov and Mnih, 2008).

Each vector's prior mean is regressed on who rated what, which says much about a user or item before any rating is read.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ..numeric.simd import LANES, aligned
from ..numeric.threads import in_parallel, one_blas_thread
from .als import ROWS_PER_PIECE
from .factors import Factors
from .interactions import Interactions
from .linalg import truncated_svd
from .method import RecommenderFit, RecommenderInput
from .solvers import solve_rows

COVARIATE_RANK, NOISE_SAMPLE, SNAPSHOTS = 48, 100_000, 4


@dataclass
class FactorSide:
    """The sampler's state for the users or the items. Lane 0 of a vector is its bias."""

    starts: np.ndarray
    others: np.ndarray
    targets: np.ndarray
    covariates: np.ndarray
    vectors: np.ndarray

    def __post_init__(self) -> None:
        self.rated = np.flatnonzero(np.diff(self.starts))
        self.rated_covariates = self.covariates[self.rated]
        self.spectrum, self.axes = np.linalg.eigh(self.rated_covariates.T.astype(float) @ self.rated_covariates)
        self.shrinkage, self.precision, self.means = 5.0, np.eye(LANES), np.zeros_like(self.vectors)

    def draw_prior(self, rng: np.random.Generator) -> None:
        """Sample the regression of the vectors on `covariates`, its penalty and a Wishart precision.

        After Simm et al. (2017).
        """
        vectors, scales = self.vectors[self.rated], 1 / (np.maximum(self.spectrum, 0) + self.shrinkage)
        centre = scales[:, None] * (self.axes.T @ (self.rated_covariates.T @ vectors))
        residuals = vectors - self.rated_covariates @ (self.axes @ centre).astype(np.float32)
        scatter = 2 * np.eye(LANES) + residuals.T @ residuals + self.shrinkage * centre.T @ centre
        bartlett = np.tril(rng.standard_normal((LANES, LANES)), -1) + np.diag(
            np.sqrt(rng.chisquare(LANES + len(vectors) - np.arange(LANES)))
        )
        root = np.linalg.cholesky(np.linalg.inv(scatter)) @ bartlett
        self.precision = root @ root.T
        weights = centre + np.sqrt(scales)[:, None] * rng.standard_normal(centre.shape) @ np.linalg.inv(root)
        self.shrinkage = rng.gamma(1 + weights.size / 2, 1 / (0.1 + np.sum((weights @ root) ** 2) / 2))
        self.means = self.covariates @ (self.axes @ weights).astype(np.float32)

    def draw_vectors(self, other: FactorSide, noise_precision: float, rng: np.random.Generator) -> None:
        """Sample every vector from its posterior, given the other side."""
        fixed, offsets = aligned(other.vectors), other.vectors[:, 0].copy()
        fixed[:, 0] = 1
        precision = (self.precision / noise_precision).astype(np.float32)
        self.vectors = self.means @ precision
        noise = rng.standard_normal(self.vectors.shape, np.float32) / np.float32(np.sqrt(noise_precision))
        arguments = self.starts, self.others, self.targets, fixed, offsets, precision, 0.0, self.vectors, noise
        in_parallel(solve_rows, len(self.vectors), *arguments, least=ROWS_PER_PIECE)


def _prior_covariates(data: Interactions, setup: RecommenderInput) -> list[np.ndarray]:
    """The covariates of the prior means: activity, an SVD of who rated what, and any side features.

    For users, then items, each with a last row for an unknown one.
    """
    counts = np.diff(data.starts), np.bincount(data.item, minlength=data.shape[1])
    rated = data.matrix(((counts[0][data.user] ** 0.5 * counts[1][data.item] ** 0.1) ** -1).astype(np.float32))
    left, _, right = truncated_svd(
        sparse.csr_array(rated), min(COVARIATE_RANK, min(data.shape) // 10), setup.seed, passes=4
    )
    covariates = []
    for vectors, count, features in zip((left, right), counts, (setup.user_features, setup.item_features)):
        directions = vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-9)
        sizes = (np.log1p(count) - np.log1p(count).mean())[:, None] / 2
        table = np.hstack([np.full_like(sizes, 3), sizes, directions, *([] if features is None else [features])])
        covariates.append(np.vstack([table, [3, sizes.min(), *np.zeros(table.shape[1] - 2)]]).astype(np.float32))
    return covariates


def sample(setup: RecommenderInput, sweeps: int) -> Factors:
    """Run the Gibbs sampler, and return the factors averaged after burn-in."""
    data, rng = setup.data, np.random.default_rng(setup.seed)
    mean, spread = float(data.value.mean(dtype=float)), float(data.value.std(dtype=float)) or 1.0
    targets, (item_starts, raters, order) = ((data.value - mean) / spread).astype(np.float32), data.by_item
    layouts = (data.starts, data.item, targets), (item_starts, raters, targets[order])
    users, items = (
        FactorSide(
            np.append(starts, starts[-1]),
            others,
            values,
            covariates,
            np.float32(0.1) * rng.standard_normal((len(covariates), LANES), np.float32),
        )
        for (starts, others, values), covariates in zip(layouts, _prior_covariates(data, setup))
    )
    checked = (
        rng.permutation(len(targets))[:NOISE_SAMPLE]
        if len(targets) <= NOISE_SAMPLE
        else np.sort(rng.integers(len(targets), size=NOISE_SAMPLE))
    )
    checked_users, checked_items, truth = data.user[checked], data.item[checked], targets[checked]
    # Factors rotate slowly as the chain runs, so they are averaged over short blocks, which are then set side by side.
    block_of = np.arange(-(sweeps // 5), sweeps - sweeps // 5) * SNAPSHOTS // (sweeps - sweeps // 5)
    sums = [np.zeros((SNAPSHOTS, *side.vectors.shape), np.float32) for side in (users, items)]
    noise_precision = 2.0
    for block in block_of:
        for side, other, total in ((users, items, sums[0]), (items, users, sums[1])):
            side.draw_prior(rng)
            side.draw_vectors(other, noise_precision, rng)
            if block >= 0:
                total[block] += np.where(np.diff(side.starts)[:, None] > 0, side.vectors, side.means) / np.sum(
                    block_of == block
                )
        user_vectors, item_vectors = (
            users.vectors.take(checked_users, axis=0),
            items.vectors.take(checked_items, axis=0),
        )
        errors = (
            truth
            - user_vectors[:, 0]
            - item_vectors[:, 0]
            - np.einsum("ij,ij->i", user_vectors[:, 1:], item_vectors[:, 1:])
        )
        noise_precision = min(100.0, rng.gamma(1 + len(errors) / 2, 1 / (1 + float(errors @ errors) / 2)))
    user_factors, item_factors = (np.hstack(list(total[:, :, 1:])) / np.sqrt(SNAPSHOTS) for total in sums)
    user_table = spread * np.column_stack([sums[0][:, :, 0].mean(axis=0), user_factors])
    item_table = np.column_stack([np.ones(len(item_factors)), item_factors])
    # A new user's prior is the spread of the known ones.
    covariance = np.atleast_2d(np.cov(user_table.T / spread)) * 1.5 + 0.002 * np.eye(user_table.shape[1])
    offsets = mean + spread * sums[1][:, :, 0].mean(axis=0)
    user_table, item_table, offsets = (part.astype(np.float32) for part in (user_table, item_table, offsets))
    return Factors(user_table, item_table, offsets, np.linalg.inv(covariance) / noise_precision, 1)


def fit(setup: RecommenderInput, sweeps: int = 60) -> RecommenderFit:
    if not setup.data.scale:
        from . import als

        setup.notes.append("bayesian models ratings, and these are events, so implicit als stands in.")
        return als.fit(setup)
    with one_blas_thread():
        model = sample(setup, max(5, int(sweeps)))
    return RecommenderFit("bayesian", model, model)
