"""A final wrapper check: whether dropped columns, none significant alone, together improve linear models and trees."""

from functools import cache

import numpy as np

from ..predict import boosted_trees, linear
from ..predict.method import TrainingSet, row_losses
from ..splitting import validation_folds
from ..tables.encoding import Encoder, Feature
from .problem import SelectionProblem

MAX_ROWS, MAX_CELLS, FOLDS = 12_000, 400_000, 3
STANDARD_ERRORS, LEAST_GAIN = 2.0, 0.005


def worth_restoring(problem: SelectionProblem, kept: list[int], pools: list[list[int]], seed: int) -> list[int]:
    """The dropped groups to put back.

    From each pool that beats the kept columns beyond noise, that is the shortest prefix that does as well as the whole.
    A pool is ordered by the target, but its members are not chosen by it, so its gain is no effect of the search.
    """
    problem = problem.sample(int(np.clip(MAX_CELLS // problem.matrix.shape[1], 1000, MAX_ROWS)), seed)
    folds = validation_folds(problem.target, problem.n_classes, seed, n_folds=FOLDS)

    @cache
    def losses(groups: tuple[int, ...]) -> np.ndarray:
        matrix = problem.matrix[:, problem.columns_of(sorted(groups, key=problem.names.__getitem__))]
        encoder = Encoder(tuple(Feature(str(index), "number") for index in range(matrix.shape[1])))
        dataset = TrainingSet(encoder, matrix, problem.target, problem.n_classes, folds, seed)
        estimates = [linear.fit(dataset).held_out]
        if matrix.shape[1] <= len(matrix) / 5:
            trees = boosted_trees.fit(dataset, rate=0.2).held_out
            estimates += [trees, (trees + estimates[0]) / 2]
        return row_losses(problem.target, min(estimates, key=dataset.loss))

    restored: list[int] = []
    for pool in pools:
        pool, base = [group for group in pool if group not in restored], (*kept, *restored)
        if not pool:
            continue
        before, whole = losses(base), losses((*base, *pool))
        gain, error = float(np.mean(before - whole)), float(np.std(before - whole) / np.sqrt(len(whole)))
        # With nothing kept, this is a test against chance, and must be as strict as the others.
        if gain > max((STANDARD_ERRORS if kept else 3) * error, LEAST_GAIN * before.mean()):
            prefixes = (pool[: -(-len(pool) // share)] for share in (8, 3, 2))
            enough = (
                prefix
                for prefix in prefixes
                if losses((*base, *prefix)).mean() < whole.mean() + max(0.1 * gain, 0.5 * error)
            )
            restored += next(enough, pool)
    return restored
