"""Rows in the contract's terms: its names, its types, and missing values in place of their codes."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ..ledger.entries import Ledger
from ..ledger.rows import RowSource, values_of
from ..tables.identity import as_kind, kind_as_read
from ..tables.labels import AnomalyLabel, anomaly_label_of, rarer_sign
from ..tables.missing import find_code
from ..tables.names import match_names, sounds_like_id
from ..tables.review import with_rows_edited
from ..tables.table import Table
from ..tables.values import as_frame
from .contract import ColumnTerms, Contract


@dataclass(frozen=True)
class Batch:
    source: pd.DataFrame
    frame: pd.DataFrame
    columns: dict[str, ColumnTerms]
    unreadable: dict[str, np.ndarray]
    # As the source spells and orders them.
    source_names: tuple[str, ...] = ()
    # What the rows were read from, unless they are a caller's frame.
    table: Table | None = None


@dataclass(frozen=True)
class Reader:
    """Reads any rows of a source, with people's corrections. It can be sent to another process."""

    rows: RowSource
    contract: Contract
    corrections: dict[int, str] = field(default_factory=dict)

    @classmethod
    def of(cls, rows: RowSource, contract: Contract, ledger: Ledger) -> Reader:
        marks = ledger.marks[(ledger.marks["corrections"] != "") & (ledger.marks["at"] >= 0)]
        return cls(rows, contract.without_rows, dict(zip(marks["at"].tolist(), marks["corrections"])))

    def take(self, positions: np.ndarray, columns: Sequence[str] | None = None) -> Table | pd.DataFrame:
        taken = self.rows.take(positions, columns)
        if not (self.corrections and isinstance(taken, Table)):
            return taken
        return with_rows_edited(taken, pd.Series(self.corrections).reindex(positions, fill_value="").tolist())

    def batch(self, positions: np.ndarray, columns: Sequence[str] | None = None, infer: bool = False) -> Batch:
        return align(self.take(positions, columns), self.contract, infer)

    def frame(self, positions: np.ndarray) -> pd.DataFrame:
        """As models see them, by position. A column that the contract lacks reaches no model."""
        frame, known = self.batch(positions).frame, self.contract.terms.columns
        frame = frame[[name for name in frame if name in known or not known]]
        return frame if len(positions) == len(self.rows) else frame.set_axis(positions)


def align(rows: Table | pd.DataFrame, contract: Contract, infer: bool = True) -> Batch:
    """With `infer`, these rows may show new missing-value codes, and the meaning of a label."""
    source, known, reading = as_frame(values_of(rows)), contract.terms.columns, contract.terms.reading
    table, found = rows if isinstance(rows, Table) else None, match_names(known, source.columns)
    source_names = table.source_names if table else tuple(source.columns)
    source = source.rename(columns={spelled: name for name, spelled in found.items()})
    source = source[[*found, *(name for name in source.columns if name not in found)]]
    typed, columns, unreadable = {}, {}, {}
    for name in map(str, source.columns):
        terms, read = known.get(name) or ColumnTerms(kind="empty"), reading.columns.get(name)
        if terms.kind == "empty":
            terms = terms.model_copy(update={"kind": kind_as_read(name, source[name], reading)})
        typed[name], odd = as_kind(source[name], terms.kind, read and read.style)
        if odd.any():
            unreadable[name] = odd
        if terms.kind == "number":
            codes = _codes(name, typed[name].to_numpy("float64"), terms, contract) if infer else terms.missing_codes
            if codes:
                typed[name] = typed[name].mask(typed[name].isin(codes))
                terms = terms.model_copy(update={"missing_codes": codes})
            if infer and not terms.anomaly_label and (label := _anomaly_label(name, typed[name], contract)):
                terms = terms.model_copy(update={"anomaly_label": label})
        columns[name] = terms
    return Batch(source, pd.DataFrame(typed, index=source.index, copy=False), columns, unreadable, source_names, table)


def _anomaly_label(name: str, column: pd.Series, contract: Contract) -> AnomalyLabel:
    """By the oldest batch that is remembered, or else by this one."""
    anchor = contract.history.anchor
    shares = anchor.columns[name].shares if anchor and name in anchor.columns else {}
    return rarer_sign(shares) if shares.keys() == {"-1", "1"} else anomaly_label_of(column)


def _codes(name: str, values: np.ndarray, terms: ColumnTerms, contract: Contract) -> list[float]:
    codes = terms.missing_codes
    if not contract.terms.reading.options.detect_codes:
        return codes
    earlier = contract.history.with_values(name)
    usual = np.array([value for past in earlier for value in (past.low, *past.quantiles, past.high)], dtype=float)
    others = {code for column in contract.terms.columns.values() for code in column.missing_codes}
    while (code := find_code(values[~np.isin(values, codes)] if codes else values, usual, others)) is not None:
        if code > 0 and sounds_like_id(name):
            break
        codes = [*codes, code]
    return codes
