"""Run a selection method on a table, and give every column its reason."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from ..errors import InputError, listed, quoted
from ..numeric.progress import silent
from ..numeric.threads import one_blas_thread
from . import METHODS
from .cross_products import standardise
from .problem import SearchOptions, SearchResult, SelectionProblem, make_problem
from .screening import marginal_tests, strongest

MAX_SEARCHED = 3000
# Below this many multiplications, waking threads for each small product costs more than they give.
THREADED_WORK = 1_000_000_000
LEAK_STRENGTH = 0.98
RESAMPLES, RESAMPLE_ROWS = 10, 5000


@dataclass(frozen=True)
class SelectionResult:
    """A finished selection in terms of the table's columns, with their reasons and stability."""

    columns: list[str]
    # A sample of the rows, which is all that reasons and stability need.
    problem: SelectionProblem
    choice: SearchResult
    unusable: dict[str, str]
    method: str
    options: SearchOptions

    @property
    def kept(self) -> list[str]:
        """The names of the kept columns, in the order of the table."""
        names = {self.problem.names[group] for group in self.choice.groups}
        return [name for name in self.columns if name in names]

    @cached_property
    def leaks(self) -> list[str]:
        """Likely target leakage: columns that all but equal the target, which are seldom known before it is."""
        if not self.problem.names or len(self.problem.target) < 30:
            return []
        return [self.problem.names[group] for group in np.flatnonzero(marginal_tests(self.problem)[0] > LEAK_STRENGTH)]

    @cached_property
    def reasons(self) -> dict[str, str]:
        """Why each column is kept or dropped, by name."""
        names, kept = self.problem.names, set(self.choice.groups)
        redundant = self._redundant()
        reasons = {name: f"dropped: it {why}" for name, why in self.unusable.items()}
        for group, name in enumerate(names):
            reason = self.choice.reasons.get(
                group, "it helps to predict the target" if group in kept else "it adds too little to the kept columns"
            )
            reason = (
                f"{redundant[group]}; {reason}" if group in redundant and "is redundant with" not in reason else reason
            )
            warning = ". It gives the target away: check that it is known before the target is" * (name in self.leaks)
            reasons[name] = f"{'kept' if group in kept else 'dropped'}: {reason}{warning}"
        return {name: reasons[name] for name in self.columns}

    def _redundant(self) -> dict[int, str]:
        """A reason for each dropped column that correlates strongly with a kept one."""
        problem, kept = self.problem, [group for group in self.choice.groups if self.problem.sizes[group] == 1]
        if not kept:
            return {}
        columns = standardise(problem.matrix)
        correlations = np.abs(columns.T @ columns[:, problem.columns_of(kept)]) / len(columns)
        single = [group for group in np.flatnonzero(problem.sizes == 1).tolist() if group not in kept]
        nearest = {group: correlations[problem.groups[group][0]] for group in single}
        return {
            g: f"it is redundant with {quoted(problem.names[kept[r.argmax()]])} (correlation {r.max():.2f})"
            for g, r in nearest.items()
            if r.max() > 0.8
        }

    @property
    def notes(self) -> list[str]:
        ids = [name for name, why in self.unusable.items() if why.startswith("is an id")]
        warnings = [f"{listed(self.leaks)} may give the target away."] if self.leaks else []
        return [*self.choice.notes, *([f"Left out as an id: {listed(ids)}."] if ids else []), *warnings]

    def stability(self) -> dict[str, float]:
        """The share of ten random subsamples, each of 80% of the rows, on which each column is kept."""
        shares, problem = dict.fromkeys(self.columns, 0.0), self.problem
        rng, rows = np.random.default_rng(self.options.seed), len(problem.target)
        for _ in range(RESAMPLES if problem.names else 0):
            part = problem.rows(np.sort(rng.permutation(rows)[: max(2, int(0.8 * rows))]))
            for group in METHODS.load(self.method)(part, replace(self.options, progress=silent, thorough=False)).groups:
                shares[problem.names[group]] += 1
        return {name: count / RESAMPLES for name, count in shares.items()}

    def table(self, stability: bool = True) -> pd.DataFrame:
        """A row for each column: whether it is kept, optionally its stability, and the reason."""
        kept = set(self.kept)
        table = pd.DataFrame({"column": self.columns, "kept": [name in kept for name in self.columns]})
        if stability:
            table["stability"] = list(self.stability().values())
        return table.assign(reason=[reason.partition(": ")[2] for reason in self.reasons.values()])


def choose_columns(
    frame: pd.DataFrame, target: np.ndarray, n_classes: int, method: str, options: SearchOptions
) -> SelectionResult:
    """Run a selection method on a raw table. Rows with no target are left out."""
    fit, known = METHODS.load(method), ~np.isnan(target)
    if known.sum() < 3:
        raise InputError(f"Selection needs at least 3 rows with a target, and has {known.sum()} sample(s).")
    problem, unusable = make_problem(_rows_of(frame, known), target[known], n_classes)
    notes = []
    if len(problem.names) > MAX_SEARCHED and method not in ("association", "univariate"):
        shortlist = sorted(strongest(problem, MAX_SEARCHED))
        left_out = set(problem.names) - {problem.names[group] for group in shortlist}
        unusable |= dict.fromkeys(left_out, f"is not among the {MAX_SEARCHED:,} columns that are strongest alone")
        problem, notes = problem.only(shortlist), [f"Searched the {MAX_SEARCHED:,} columns that are strongest alone."]
    if options.n_features is not None:
        options = replace(options, n_features=min(options.n_features, len(problem.names)))
    with one_blas_thread(problem.matrix.size * problem.matrix.shape[1] < THREADED_WORK):
        choice = fit(problem, options) if problem.names and np.ptp(problem.target) > 0 else SearchResult([])
    sample = problem.sample(RESAMPLE_ROWS, options.seed)
    return SelectionResult(
        list(frame.columns), sample, replace(choice, notes=notes + choice.notes), unusable, method, options
    )


def _rows_of(frame: pd.DataFrame, mask: np.ndarray) -> pd.DataFrame:
    """The chosen rows. Floats go straight into the matrix that the search needs, sparing a large table a copy."""
    if mask.all() or not (frame.dtypes == np.float64).all():
        return frame if mask.all() else frame[mask]
    matrix = np.empty((frame.shape[1], int(mask.sum())))
    for values, (_, column) in zip(matrix, frame.items()):
        np.compress(mask, column.to_numpy(), out=values)
    return pd.DataFrame(matrix.T, columns=frame.columns, copy=False)
