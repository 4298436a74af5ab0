"""Columns that others nearly determine, as a postcode does a city, and the cells that contradict them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from rapidfuzz.distance import OSA
from rapidfuzz.process import cpdist

from ..numeric.sampling import sample_rows
from .columns import Column

SAMPLE_ROWS, LEAST_PAIRS, MOST_COLUMNS = 50_000, 20, 100
# Agreement is corrected for chance. A strong dependency speaks against any value, and a weak one against a near miss.
STRONG, WEAK, NEAR = 0.8, 0.3, 0.5
# So many columns vote on a cell, if their agreement is within this much of the best.
VOTERS, COMPARABLE = 3, 0.15


@dataclass(frozen=True, eq=False)
class Dependency:
    """Rows that share a value of `by` are peers, and mostly share one of `column`."""

    by: Column
    column: Column
    agreement: float
    # Whether peers report the time of one event, as `by` says something of most other columns too. They should agree.
    of_reports: bool

    @cached_property
    def pairs(self) -> tuple[np.ndarray, pd.DataFrame]:
        """For each row the number of its pair of values; and each pair's values, rows, and the usual pair beside it."""
        width = len(self.column.values) + 1
        own, distinct = pd.factorize((self.by.codes + 1) * width + self.column.codes + 1)
        groups, codes, rows = distinct // width - 1, distinct % width - 1, np.arange(len(own))
        counts = np.bincount(own) * ((groups >= 0) & (codes >= 0))
        first, last = np.empty(len(distinct), int), np.empty(len(distinct), int)
        first[own[::-1]], last[own] = rows[::-1], rows
        order = np.lexsort((-counts, groups))
        table = {"group": groups, "code": codes, "count": counts, "first": first, "last": last}
        table["usual"], table["peers"] = (
            order[np.searchsorted(groups[order], groups)],
            np.bincount(groups + 1, counts)[groups + 1].astype(int),
        )
        return own, pd.DataFrame(table)

    def usual_at(self, rows: np.ndarray) -> np.ndarray:
        """The commonest value among each row's peers and itself."""
        own, pairs = self.pairs
        usual = pairs.iloc[pairs["usual"].to_numpy()[own[rows]]]
        return np.where(usual["count"] > 0, usual["code"], -1)

    def contradictions(self) -> pd.DataFrame:
        """By row: the `usual` code that outvotes it, and if its own is `valid` elsewhere, a `figure` or a `slip`."""
        own, pairs = self.pairs
        is_usual = np.zeros(len(self.column.values) + 1, bool)
        is_usual[pairs["code"][(pairs["usual"] == pairs.index) & (pairs["count"] > 1)]] = True
        usual = pairs.iloc[pairs["usual"]].reset_index(drop=True)
        # Several rows that all come before or after the others show a change, and no error.
        has_changed = (pairs["count"] > 1) & ((pairs["first"] > usual["last"]) | (pairs["last"] < usual["first"]))
        odd = pairs[(pairs["count"] > 0) & (usual["count"] > pairs["count"]) & ~has_changed]
        usual = usual.loc[odd.index]
        texts = [self.column.values.iloc[each["code"]].set_axis(odd.index) for each in (odd, usual)]
        edits, length = cpdist(*(each.tolist() for each in texts), scorer=OSA.distance), texts[1].str.len()
        shapes = [each.str.replace(r"[-\d.,]+", "9", regex=True) for each in texts]
        is_figure, is_valid = shapes[0] == shapes[1], is_usual[odd["code"]]
        is_clear = (usual["count"] >= 2 * odd["count"]) & (usual["count"] > odd["peers"] / 2)
        is_near = is_clear & ~is_valid & ~is_figure & (edits <= NEAR * length)
        # A short code that is one letter from another may well be a code too.
        is_code = texts[1].str.contains(r"\d") & ~texts[1].str.isdigit() & (length < 12)
        is_slip = is_near & ~is_code & (edits <= 1 + length // 10) & (usual["count"] >= 3 * odd["count"])
        found = {"usual": usual["code"], "votes": usual["count"], "peers": odd["peers"] - 1}
        found = pd.DataFrame(found | {"valid": is_valid, "figure": is_figure & ~self.of_reports, "slip": is_slip})
        found = found[(is_clear & (self.agreement >= STRONG)) | is_near | self.of_reports]
        rows = np.flatnonzero(np.isin(np.arange(len(pairs)), found.index)[own])
        return found.loc[own[rows]].set_axis(rows)


def dependencies(columns: Sequence[Column]) -> Iterator[list[Dependency]]:
    """For each column of text that has any, its best ones. Agreement is that of each row with one random peer."""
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
