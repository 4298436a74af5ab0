"""What every selection method takes and gives."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import gammaln

from ..errors import InputError
from ..numeric.progress import silent
from ..numeric.sampling import sample_rows
from ..splitting import FOLDS, unshuffled_folds
from ..tables.dense import learn_dense
from ..tables.encoding import learn_encoder
from ..tables.names import sounds_like_id

MAX_LABELS = 30
CRITERIA = ("ebic", "bic", "aic", "cv")


@dataclass(frozen=True)
class SelectionProblem:
    """An encoded table and its target.

    `groups[g]` lists the columns of `matrix` that stand for the table's column `names[g]`.
    """

    matrix: np.ndarray
    names: list[str]
    groups: list[np.ndarray]
    target: np.ndarray
    # 0 for a regression.
    n_classes: int
    categorical: frozenset[int] = frozenset()
    # How many columns were searched, which is more than `names` after screening.
    n_searched: int = 0

    @cached_property
    def responses(self) -> np.ndarray:
        """The target as columns: itself, or a 0/1 column for each class but the first."""
        return (
            self.target[:, None] if not self.n_classes else (self.target[:, None] == np.arange(1, self.n_classes)) * 1.0
        )

    @cached_property
    def sizes(self) -> np.ndarray:
        """The number of matrix columns in each group."""
        return np.array([len(group) for group in self.groups], dtype=int)

    @cached_property
    def folds(self) -> np.ndarray:
        """scikit-learn's five folds, unshuffled, and stratified for classes."""
        count = len(self.target)
        if count < 2 * FOLDS:
            raise InputError(f"Cross-validation needs at least {2 * FOLDS} rows, and there are {count} sample(s).")
        return unshuffled_folds(count, self.target if self.n_classes else None)

    def columns_of(self, groups: list[int]) -> np.ndarray:
        return np.concatenate([np.empty(0, int), *(self.groups[group] for group in groups)])

    def group_of(self, groups: list[int] | None = None) -> np.ndarray:
        """For each column of these groups, or of all, the position of its group among them."""
        sizes = self.sizes if groups is None else self.sizes[groups]
        return np.repeat(np.arange(len(sizes)), sizes)

    def only(self, groups: list[int]) -> SelectionProblem:
        """The problem with only these groups, renumbered in the order given."""
        ends = np.cumsum(self.sizes[groups])
        return replace(
            self,
            matrix=self.matrix[:, self.columns_of(groups)],
            names=[self.names[group] for group in groups],
            groups=[np.arange(end - size, end) for end, size in zip(ends, self.sizes[groups])],
            categorical=frozenset(place for place, group in enumerate(groups) if group in self.categorical),
        )

    def sample(self, limit: int, seed: int) -> SelectionProblem:
        return self.rows(
            sample_rows(len(self.target), limit, seed, self.target.astype(int) if self.n_classes else None)
        )

    def rows(self, positions: np.ndarray) -> SelectionProblem:
        return (
            self
            if len(positions) == len(self.target)
            else replace(self, matrix=self.matrix[positions], target=self.target[positions])
        )


@dataclass(frozen=True)
class SearchOptions:
    """The options of a selection method. `FeatureSelector` describes those that users set."""

    n_features: int | None = None
    criterion: str | float = "ebic"
    threshold: float | None = None
    estimator: Any = None
    seed: int = 0
    progress: Callable[[str], None] = silent
    # False skips the checks that fit whole models, as on the many resamples behind stability.
    thorough: bool = True

    def __post_init__(self) -> None:
        if (self.criterion not in CRITERIA) if isinstance(self.criterion, str) else self.criterion < 0:
            raise InputError(
                f"criterion must be one of {', '.join(CRITERIA)} or a number from 0, not {self.criterion!r}."
            )
        if self.n_features is not None and self.n_features < 0:
            raise InputError(f"n_features must be 0 or more, not {self.n_features}.")

    def score(self, problem: SelectionProblem, loss: Any, n_groups: Any, n_columns: Any) -> Any:
        """The loss with its penalty; lower is better. The loss is a deviance, or else cross-validated."""
        if self.criterion == "cv" or self.estimator is not None:
            return loss
        if not isinstance(self.criterion, str):  # lambda is in units of the mean log loss or squared error
            rows = len(problem.target)
            loss = loss / rows / 2 if problem.n_classes else np.exp(loss / rows)
        return loss + self.penalty(problem, n_groups, n_columns)

    def penalty(self, problem: SelectionProblem, n_groups: Any, n_columns: Any) -> Any:
        """The criterion's penalty for a set of this many groups and matrix columns."""
        if not isinstance(self.criterion, str):
            return self.criterion * n_groups
        weights, searched = n_columns * max(1, problem.n_classes - 1), problem.n_searched
        if self.criterion == "aic":
            return 2 * weights
        # Past half, there are fewer sets of each size again, which must not make a larger set cheaper.
        half = np.minimum(n_groups, searched / 2)
        choices = gammaln(searched + 1) - gammaln(half + 1) - gammaln(searched - half + 1)
        return np.log(len(problem.target)) * weights + 2 * choices * (self.criterion == "ebic")


@dataclass(frozen=True)
class SearchStep:
    """One move of a search: the group that went in or out, if just one did, and the score and size after it."""

    group: int | None
    added: bool
    score: float
    size: int


@dataclass(frozen=True)
class SearchResult:
    """The groups that a method keeps, with its reasons, its path and its notes."""

    groups: list[int]
    # A reason for each group that the method has something particular to say about.
    reasons: dict[int, str] = field(default_factory=dict)
    path: list[SearchStep] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def make_problem(frame: pd.DataFrame, target: np.ndarray, n_classes: int) -> tuple[SelectionProblem, dict[str, str]]:
    """Encode a raw table for selection. Also returns why each dropped column was left out."""
    names = list(frame.columns)
    if (frame.dtypes == np.float64).all() and not any(sounds_like_id(name) for name in names):
        # Plain numbers need no encoding, and on a large table the copy would cost more than the search.
        matrix = frame.to_numpy()
        head = matrix[:200]
        ordinary = (
            (np.ptp(head, axis=0) > 0) & (np.mean(np.diff(head, axis=0) == 1, axis=0) < 0.9)
            if len(head) > 1
            else np.zeros(1, bool)
        )
        if ordinary.all() and np.isfinite(np.ones(len(matrix)) @ matrix).all():
            return SelectionProblem(
                matrix, names, list(np.arange(len(names))[:, None]), target, n_classes, n_searched=len(names)
            ), {}
    encoder, dropped = learn_encoder(frame, dates=True)
    encoded = encoder.transform(frame)
    dense = learn_dense(encoded, encoder, max_labels=MAX_LABELS, for_weights=True)
    group_of = np.array([encoder.features[source].column for source in dense.source], dtype=object)
    groups = {
        name: np.asarray(columns) for name, columns in pd.Series(group_of).groupby(group_of, sort=False).indices.items()
    }
    names = [name for name in encoder.columns if name in groups]
    dropped |= {name: "is constant" for name in encoder.columns if name not in groups}
    text = {feature.column for feature in encoder.features if feature.kind == "text"}
    categorical = frozenset(index for index, name in enumerate(names) if name in text)
    return SelectionProblem(
        dense.transform(encoded), names, [groups[name] for name in names], target, n_classes, categorical, len(names)
    ), dropped
