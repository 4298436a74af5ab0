"""Keys: inferring one, and the new rows that lack theirs or repeat another row's. These checks see every row's hash."""

import json
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from ..errors import counted, listed, private
from ..ledger.entries import Ledger
from ..tables.identity import hash_table, key_kinds
from ..tables.keys import has_twin, is_among, is_repeat
from ..tables.names import match_names, sounds_like_key
from .batch import Reader
from .case import Case
from .descriptions import describe_rule
from .findings import Finding
from .row_checks import Group
from .rules import effect_of
from .suite import columns_of, type_of, written_rules

MIN_KEY_ROWS, KEY_REPEATS = 100, 0.001
UNIQUE = ("expect_column_values_to_be_unique", "expect_compound_columns_to_be_unique")


def infer_key(case: Case, reader: Reader) -> str | None:
    """A column that is called an id, is complete and distinct, and stands first or rises from row to row."""
    for place, (name, terms) in enumerate(case.batch.columns.items() if len(case.frame) >= MIN_KEY_ROWS else ()):
        if not (sounds_like_key(name) and terms.kind in ("number", "text")) or (column := case.frame[name]).hasnans:
            continue
        values = column.to_numpy()[:10_000]
        is_whole = terms.kind == "text" or not (values % 1).any()
        if is_whole and (place == 0 or np.mean(values[1:] > values[:-1]) > 0.99):
            hashes = reader.rows.hashes({name: terms.kind})[case.positions]
            if is_repeat(hashes).mean() <= KEY_REPEATS:
                return name
    return None


def hashes_in(names: tuple[str, ...], ledger: Ledger, reader: Reader) -> np.ndarray:
    """Of every row, as people corrected it."""
    kinds = key_kinds(names, ledger.book.columns)
    hashes = reader.rows.hashes(kinds)
    if len(
        edited := np.array(
            sorted(
                row for row, cells in reader.corrections.items() if any(name in json.loads(cells) for name in names)
            ),
            dtype=int,
        )
    ):
        hashes = hashes.copy()
        hashes[edited] = hash_table(reader.take(edited, names), kinds, reader.contract.terms.reading)
    return hashes


def check_keys(
    group: Group, ledger: Ledger, reader: Reader, others: np.ndarray, with_inferred: bool
) -> Iterator[Finding]:
    """`others` is a mask of the rows that had their keys first. A row that is set aside is no precedent."""
    book, positions, limit = ledger.book, group.positions, reader.contract.terms.limits.max_quarantined
    keys = ledger.rows["key"]

    def graded(finding: Finding) -> Finding:
        return replace(finding, effect="quarantine") if group.are_few(finding.rows, limit) else finding

    if book.key_is_declared and len(rows := positions[keys[positions] == 0]):
        message = f"Column {listed(book.key)}: {counted(len(rows), 'row')} with no key; every row needs one."
        yield graded(
            Finding(
                "block", "no key", message, book.key, rows, (f"its key {', '.join(book.key)} is missing",) * len(rows)
            )
        )
    if (
        book.key
        and not book.key_is_declared
        and with_inferred
        and not reader.contract.terms.rules_only
        and len(rows := _repeats(keys, positions, ledger, others))
    ):
        cells = _cells(rows, book.key, reader)
        message = (
            f"Column {listed(book.key)}: {counted(len(rows), 'row')} with the key of an earlier row, such as "
            f"{private(cells[0])}; keys were unique. If a later row replaces the earlier one, give --key {book.key[0]}."
        )
        reasons = tuple(f"{book.key[0]} {cell} repeats an earlier row's" for cell in cells)
        yield graded(Finding("block", "key", message, book.key, rows, reasons))
    for rule in written_rules(reader.contract.terms):
        names = tuple(match_names(columns_of(rule), book.columns).values())
        if (
            type_of(rule) not in UNIQUE
            or not names
            or len(names) < len(columns_of(rule))
            or rule["kwargs"].get("row_condition")
        ):
            continue
        if effect_of(rule) == "block" and len(
            rows := _repeats(hashes_in(names, ledger, reader), positions, ledger, others)
        ):
            cells, described = _cells(rows, names, reader), describe_rule(rule)
            message = (
                f"Column {listed(names)}: {counted(len(rows), 'row')} fail, such as {private(cells[0])}; expected "
                f"{described}."
            )
            reasons = tuple(f"{', '.join(names)} {cell} fails {described}" for cell in cells)
            finding = Finding("block", "rule", message, names, rows, reasons)
            yield (
                replace(finding, effect="quarantine")
                if len(rows) <= (1 - rule["kwargs"].get("mostly", 1)) * group.among
                else graded(finding)
            )


def _repeats(hashes: np.ndarray, positions: np.ndarray, ledger: Ledger, others: np.ndarray) -> np.ndarray:
    """Those of `positions` whose hash an earlier row has, unless that is a version of the same row."""
    positions = positions[~ledger.barred[positions] & (hashes[positions] != 0)]
    rivals = others & ~ledger.barred
    rivals[positions] = False
    if (rivals := np.flatnonzero(rivals)).size:
        rivals = rivals[is_among(hashes[rivals], hashes[positions])]
    order = np.append(rivals, positions)
    order = order[has_twin(hashes[order])]
    repeats = is_repeat(hashes[order])
    if ledger.book.key_is_declared:
        keys = pd.Series(ledger.rows["key"][order])
        repeats &= (keys != keys.groupby(hashes[order]).transform("first")).to_numpy()
    return np.intersect1d(order[repeats], positions)


def _cells(rows: np.ndarray, names: tuple[str, ...], reader: Reader) -> list[str]:
    source = reader.batch(rows, names).source
    return [", ".join(map(str, row)) for row in source[[name for name in names if name in source]].to_numpy(object)]
