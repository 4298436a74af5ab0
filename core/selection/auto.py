"""A linear forward search; then columns that matter in a curve or together; less those that only echo others."""

from dataclasses import dataclass, field, replace

import numpy as np

from ..errors import quoted
from . import forward
from .cross_products import inverse_correlations
from .dependence import DependenceTester
from .problem import SearchOptions, SearchResult, SelectionProblem

MAX_ROWS, TESTED_ROWS, TESTED_CELLS, MIN_ROWS = 50_000, 20_000, 2_000_000, 40
# The chance of keeping any useless column in a round, and the evidence that spares a kept one which others resemble.
FALSE_KEEPS, SPARED = 0.02, 0.02
ROUNDS, MAX_SUSPECTS = 10, 30
# A column resembles others when they explain this share of its variance.
RESEMBLES = 0.5


@dataclass
class Search:
    tester: DependenceTester
    kept: list[int]
    reasons: dict[int, str]
    pairs: list[tuple[int, int]] = field(default_factory=list)
    # For each group that is not kept, the chance of its strongest evidence.
    chances: dict[int, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.problem = self.tester.problem
        self.owners = self.problem.owners()

    def widen(self) -> bool:
        """Keep each column with evidence beyond chance, unless it resembles a stronger one of the same round."""
        problem, even = self.problem, self.tester.even
        candidates = np.flatnonzero(~np.isin(self.owners, self.kept))
        if not len(candidates) or problem.sizes[self.kept].sum() > len(even) / 4:
            return False
        evidence = self.tester.test(problem.columns_of(self.kept), candidates, self.pairs, together=True)
        order, taken = np.lexsort((np.array(problem.names)[self.owners[candidates]], evidence.chances)), []
        self.chances = {int(self.owners[candidates[at]]): float(evidence.chances[at]) for at in order[::-1]}
        tests = len(candidates) * problem.n_searched / len(problem.groups)
        for at in order[evidence.chances[order] * tests < FALSE_KEEPS]:
            column, kind = int(candidates[at]), str(evidence.kinds[at])
            columns = [column, int(evidence.partners[at])] if kind == "pair" else [column]
            new = [each for each in columns if self.owners[each] not in self.kept]
            if not new or (np.abs(even[:, taken].T @ even[:, new]) > 0.2 * len(even)).any():
                continue
            self.pairs += [(columns[0], columns[1])] if kind == "pair" else []
            for each, other in zip(columns, columns[::-1]):
                if (group := int(self.owners[each])) not in self.kept:
                    self.kept.append(group)
                    how = {
                        "linear": "once the others' curves are allowed for",
                        "curve": "in a non-linear way",
                        "pair": f"together with {quoted(problem.names[self.owners[other]])}",
                        "local": "together with the other kept columns",
                    }
                    self.reasons[group] = f"it matters {how[kind]}"
            taken += new
        return bool(taken)

    def drop_echoes(self) -> None:
        """Each kept column that the others resemble must show that it adds something to them, the latest first."""
        problem, tried = self.problem, set()
        while len(self.kept) > 1 and len(tried) < MAX_SUSPECTS:
            columns = problem.columns_of(self.kept)
            inverse = inverse_correlations(replace(problem, matrix=self.tester.even[:, columns]))
            alike = set(self.owners[columns[inverse.diagonal() > 1 / (1 - RESEMBLES)]].tolist()) - tried
            if (group := next((g for g in reversed(self.kept) if g in alike), None)) is None:
                return
            tried.add(group)
            own = self.owners[columns] == group
            ties = (np.abs(inverse[own]).max(axis=0) / np.sqrt(inverse.diagonal()))[~own]
            others = columns[~own][np.argsort(-ties, kind="stable")]
            chance = float(self.tester.test(others, columns[own], self.pairs, together=False).chances.min())
            if chance * own.sum() > SPARED:
                self.kept.remove(group)
                self.chances[group] = chance
                self.reasons[group] = f"it only echoes {quoted(problem.names[self.owners[others[0]]])}"

    def rest(self) -> list[int]:
        """The groups that are not kept, the most promising first."""
        others = set(range(len(self.problem.groups))) - set(self.kept)
        return sorted(others, key=lambda group: (self.chances.get(group, 1.0), self.problem.names[group]))

    def resembling_kept(self, groups: list[int]) -> list[int]:
        plain = self.tester.plain
        basis = np.linalg.qr(plain[:, self.problem.columns_of(self.kept)])[0]
        explained = ((basis.T @ plain) ** 2).sum(axis=0) / len(plain)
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
        if not search.widen():
            break
    search.drop_echoes()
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
