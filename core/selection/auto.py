"""A linear forward search; then add columns that matter non-linearly or together, and drop redundant ones."""

from dataclasses import dataclass, field, replace

import numpy as np

from ..errors import quoted
from . import forward
from .cross_products import inverse_correlations
from .dependence import DependenceTester
from .problem import SearchOptions, SearchResult, SelectionProblem

MAX_ROWS, TESTED_ROWS, TESTED_CELLS, MIN_ROWS = 50_000, 20_000, 2_000_000, 40
# Significance levels: for keeping any useless column in a round, and for retaining one that others resemble.
KEEP_SIGNIFICANCE, RETAIN_SIGNIFICANCE = 0.02, 0.02
ROUNDS, MAX_REDUNDANCY_TESTS = 10, 30
# A column resembles others when they explain this share of its variance.
RESEMBLES = 0.5


@dataclass
class Search:
    """The state of the search: the kept groups, their reasons, and the pairs of columns that interact."""

    tester: DependenceTester
    kept: list[int]
    reasons: dict[int, str]
    pairs: list[tuple[int, int]] = field(default_factory=list)
    # For each group that is not kept, the p-value of its strongest test.
    p_values: dict[int, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.problem = self.tester.problem
        self.group_of = self.problem.group_of()

    def add_significant(self) -> bool:
        """Keep each column with a significant test, unless it correlates with a stronger one of the same round.

        Returns whether any was added.
        """
        problem, rank_scores = self.problem, self.tester.rank_scores
        candidates = np.flatnonzero(~np.isin(self.group_of, self.kept))
        if not len(candidates) or problem.sizes[self.kept].sum() > len(rank_scores) / 4:
            return False
        evidence = self.tester.test(problem.columns_of(self.kept), candidates, self.pairs, together=True)
        order, taken = np.lexsort((np.array(problem.names)[self.group_of[candidates]], evidence.p_values)), []
        self.p_values = {int(self.group_of[candidates[at]]): float(evidence.p_values[at]) for at in order[::-1]}
        tests = len(candidates) * problem.n_searched / len(problem.groups)
        for at in order[evidence.p_values[order] * tests < KEEP_SIGNIFICANCE]:
            column, kind = int(candidates[at]), str(evidence.kinds[at])
            columns = [column, int(evidence.partners[at])] if kind == "pair" else [column]
            new = [each for each in columns if self.group_of[each] not in self.kept]
            if not new or (np.abs(rank_scores[:, taken].T @ rank_scores[:, new]) > 0.2 * len(rank_scores)).any():
                continue
            self.pairs += [(columns[0], columns[1])] if kind == "pair" else []
            for each, other in zip(columns, columns[::-1]):
                if (group := int(self.group_of[each])) not in self.kept:
                    self.kept.append(group)
                    how = {
                        "linear": "once the others' curves are allowed for",
                        "curve": "in a non-linear way",
                        "pair": f"together with {quoted(problem.names[self.group_of[other]])}",
                        "local": "together with the other kept columns",
                    }
                    self.reasons[group] = f"it matters {how[kind]}"
            taken += new
        return bool(taken)

    def drop_redundant(self) -> None:
        """Drop each kept column that the others resemble and that adds nothing significant to them, latest first."""
        problem, tried = self.problem, set()
        while len(self.kept) > 1 and len(tried) < MAX_REDUNDANCY_TESTS:
            columns = problem.columns_of(self.kept)
            inverse = inverse_correlations(replace(problem, matrix=self.tester.rank_scores[:, columns]))
            alike = set(self.group_of[columns[inverse.diagonal() > 1 / (1 - RESEMBLES)]].tolist()) - tried
            if (group := next((g for g in reversed(self.kept) if g in alike), None)) is None:
                return
            tried.add(group)
            own = self.group_of[columns] == group
            partial_correlations = (np.abs(inverse[own]).max(axis=0) / np.sqrt(inverse.diagonal()))[~own]
            others = columns[~own][np.argsort(-partial_correlations, kind="stable")]
            p_value = float(self.tester.test(others, columns[own], self.pairs, together=False).p_values.min())
            if p_value * own.sum() > RETAIN_SIGNIFICANCE:
                self.kept.remove(group)
                self.p_values[group] = p_value
                self.reasons[group] = f"it is redundant with {quoted(problem.names[self.group_of[others[0]]])}"

    def rest(self) -> list[int]:
        """The groups that are not kept, the most promising first."""
        others = set(range(len(self.problem.groups))) - set(self.kept)
        return sorted(others, key=lambda group: (self.p_values.get(group, 1.0), self.problem.names[group]))

    def resembling_kept(self, groups: list[int]) -> list[int]:
        """Those of `groups` whose variance the kept columns mostly explain."""
        standardised = self.tester.standardised
        basis = np.linalg.qr(standardised[:, self.problem.columns_of(self.kept)])[0]
        explained = ((basis.T @ standardised) ** 2).sum(axis=0) / len(standardised)
        return [group for group in groups if explained[self.problem.groups[group]].min() > RESEMBLES]


def fit(problem: SelectionProblem, options: SearchOptions) -> SearchResult:
    rows = len(problem.target)
    if options.estimator is not None or rows < MIN_ROWS:
        return forward.fit(problem, options)
    linear = forward.fit(problem.sample(MAX_ROWS, options.seed), replace(options, n_features=None))
    tested = problem.sample(int(np.clip(TESTED_CELLS // problem.matrix.shape[1], 2000, TESTED_ROWS)), options.seed)
    search = Search(
        DependenceTester(tested), list(linear.groups), {group: linear.reasons[group] for group in linear.groups}
    )
    for _ in range(ROUNDS):
        if not search.add_significant():
            break
    search.drop_redundant()
    kept, rest = search.kept, search.rest()
    reasons = dict.fromkeys(rest, "it adds nothing beyond chance, alone or with others") | search.reasons
    if options.n_features is not None:
        chosen = (kept + rest)[: options.n_features]
        reasons |= {
            g: f"it is {'' if g in chosen else 'not '}among the best {len(chosen)}" for g in {*kept} ^ {*chosen}
        }
        kept = chosen
    elif options.thorough and rest:
        from .wrapper_check import worth_restoring

        restored = worth_restoring(problem, kept, [search.resembling_kept(rest), rest], options.seed)
        reasons |= dict.fromkeys(restored, "it is weak alone, but the models validate better with such columns")
        kept = kept + restored
    notes = [f"Selected on a sample of {MAX_ROWS:,} of the {rows:,} rows."] if rows > MAX_ROWS else []
    return SearchResult(kept, reasons, linear.path, notes)
