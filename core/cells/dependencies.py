"""Columns that others nearly determine, as a postcode does a city, and the cells that contradict them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from rapidfuzz.distance import OSA

from ..numeric.sampling import sample_rows
from .columns import Column

SAMPLE_ROWS, LEAST_PAIRS, MOST_COLUMNS = 50_000, 20, 100
# Agreement is corrected for chance. A strong dependency speaks against any value, and a weak one against a near miss.
STRONG, WEAK, NEAR = 0.8, 0.3, 0.5
# So many columns vote on a cell, if their agreement is within this much of the best.
VOTERS, COMPARABLE = 3, 0.15
FIGURES = re.compile(r"[-\d.,]+")


class Pairs(NamedTuple):
    """The distinct pairs of values in two columns. `of_rows` numbers each row's; the rest go by pair."""

    of_rows: np.ndarray
    groups: np.ndarray
    codes: np.ndarray
    counts: np.ndarray
    # The commonest pair in its group.
    usual: np.ndarray


class Contradiction(NamedTuple):
    """The `rows` whose `peers` give so many `votes` to the `usual` value."""

    rows: np.ndarray
    group: int
    usual: int
    votes: int
    peers: int
    # Their own value may be usual in another group, differ only in its digits, or be plainly a slip of the finger.
    is_valid: bool
    is_figure: bool
    is_slip: bool


@dataclass(frozen=True, eq=False)
class Dependency:
    """Rows that share a value of `by` are peers, and mostly share one of `column`."""

    by: Column
    column: Column
    agreement: float
    # Whether peers report the time of one event, as `by` says something of most other columns too. They should agree.
    of_reports: bool

    @cached_property
    def pairs(self) -> Pairs:
        width = len(self.column.values) + 1
        own, distinct = pd.factorize((self.by.codes + 1) * width + self.column.codes + 1)
        groups, codes = distinct // width - 1, distinct % width - 1
        counts = np.bincount(own) * ((groups >= 0) & (codes >= 0))
        order = np.lexsort((-counts, groups))
        return Pairs(own, groups, codes, counts, order[np.searchsorted(groups[order], groups)])

    def usual_at(self, rows: np.ndarray) -> np.ndarray:
        """The commonest value among each row's peers and itself. Where few rows have peers, one with none says -1."""
        usual = self.pairs.usual[self.pairs.of_rows[rows]]
        return np.where(self.pairs.counts[usual] > (not self.by.recurs), self.pairs.codes[usual], -1)

    def contradictions(self) -> Iterator[Contradiction]:
        own, groups, codes, counts, usual = self.pairs
        is_valid = np.zeros(len(self.column.values) + 1, bool)
        is_valid[codes[usual[counts[usual] > 1]]] = True
        peers = np.bincount(groups + 1, counts)[groups + 1].astype(int) - 1
        is_clear = (counts[usual] >= 2 * counts) & (2 * counts[usual] > peers + 1)
        is_odd = (counts > 0) & (counts[usual] > counts) & (is_clear | self.of_reports)
        is_odd &= ~is_valid[codes] | (self.agreement >= STRONG or self.of_reports)
        if not is_odd.any():
            return
        first, last, rows = np.empty(len(codes), int), np.empty(len(codes), int), np.arange(len(own))
        first[own[::-1]], last[own] = rows[::-1], rows
        # Several rows that all come before or after the others show a change, and no error.
        is_odd &= (counts == 1) | ((first < last[usual]) & (last > first[usual]))
        rows, odd = np.flatnonzero(is_odd[own]), np.flatnonzero(is_odd)
        texts = (self.column.values.take(codes[each]).tolist() for each in (odd, usual[odd]))
        parts = np.split(rows[np.argsort(own[rows], kind="stable")], np.cumsum(counts[odd])[:-1])
        for pair, part, value, right in zip(odd.tolist(), parts, *texts):
            is_figure, edits = FIGURES.sub("9", value) == FIGURES.sub("9", right), OSA.distance(value, right)
            is_near = is_clear[pair] and not (is_valid[codes[pair]] or is_figure) and edits <= NEAR * len(right)
            if is_near or self.agreement >= STRONG or self.of_reports:
                group, code, votes, others = map(
                    int, (groups[pair], codes[usual[pair]], counts[usual[pair]], peers[pair])
                )
                is_slip = (
                    is_near and edits <= 1 + len(right) // 10 and votes >= 3 * len(part) and _is_in_words(value, right)
                )
                facts = is_valid[codes[pair]], is_figure and not self.of_reports, is_slip
                yield Contradiction(part, group, code, votes, others, *map(bool, facts))


def _is_in_words(value: str, right: str) -> bool:
    """Or a letter among digits. What is one edit from a code, or from a figure in a text, may well be meant."""
    return right.isdigit() or (FIGURES.findall(value) == FIGURES.findall(right) and (" " in right or right.isalpha()))


def dependencies(columns: Sequence[Column]) -> Iterator[list[Dependency]]:
    """For each column of text that has any, its best ones. Agreement is that of each row with one random peer."""
    columns = [each for each in columns if each.filled > len(each.codes) / 3]
    columns = [each for each in columns if 1 < len(each.values) < 0.9 * each.filled][:MOST_COLUMNS]
    if len(columns) < 2:
        return
    rows = np.random.default_rng(0).permutation(sample_rows(len(columns[0].codes), SAMPLE_ROWS))
    codes = np.column_stack([each.codes[rows] for each in columns]).astype(np.int32)
    chance = np.array([np.square(each.counts / each.filled).sum() for each in columns])
    agreement = np.zeros((len(columns), len(columns)))
    for place in range(len(columns)):
        ordered = codes[np.argsort(codes[:, place], kind="stable")]
        are_peers = (ordered[1:, place] == ordered[:-1, place]) & (ordered[1:, place] >= 0)
        left, right = ordered[1:][are_peers], ordered[:-1][are_peers]
        pairs = (known := (left >= 0) & (right >= 0)).sum(axis=0)
        agreed = ((left == right) & known).sum(axis=0) / np.maximum(pairs, 1)
        agreement[place] = np.where(pairs >= LEAST_PAIRS, (agreed - chance) / (1 - chance), 0)
    np.fill_diagonal(agreement, 0)
    times = np.array([each.holds_times for each in columns])
    agreement[np.ix_(times, times)] = 0  # a report that has one of them wrong has the others wrong too
    identifies = (agreement >= WEAK).sum(axis=1) > max(1, (len(columns) - 1) / 2)
    for column, own in zip(columns, agreement.T):
        best = [at for at in np.argsort(-own, kind="stable")[:VOTERS] if own[at] >= max(WEAK, own.max() - COMPARABLE)]
        if best and column.is_text:
            yield [
                Dependency(columns[at], column, float(own[at]), bool(identifies[at] and column.holds_times))
                for at in best
            ]
