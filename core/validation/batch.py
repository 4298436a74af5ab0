"""A batch in the contract's terms: its names, its types, and missing values in place of their codes."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..tables.keys import hash_rows
from ..tables.labels import AnomalyLabel, anomaly_label_of, rarer_sign
from ..tables.missing import find_code
from ..tables.names import match_names, sounds_like_id
from ..tables.values import as_frame, kind_of, to_booleans, to_numbers, to_text, to_times
from .contract import ColumnTerms, Contract


@dataclass(frozen=True)
class Batch:
    source: pd.DataFrame
    frame: pd.DataFrame
    columns: dict[str, ColumnTerms]
    unreadable: dict[str, np.ndarray]
    row_hashes: np.ndarray
    # As the caller spelt and ordered them.
    source_names: tuple[str, ...] = ()


def align(data: pd.DataFrame, contract: Contract) -> Batch:
    source, known = as_frame(data), contract.terms.columns
    source_names, found = tuple(source.columns), match_names(known, source.columns)
    source = source.rename(columns={spelled: name for name, spelled in found.items()})
    source = source[[*found, *(name for name in source.columns if name not in found)]]
    typed, columns, unreadable = {}, {}, {}
    for name, column in source.items():
        name = str(name)
        terms = known.get(name) or ColumnTerms(kind="empty")
        read = contract.terms.reading.columns.get(name)
        if terms.kind == "empty":
            # A partition may hold nothing but the unreadable cells of a column that was read as numbers.
            kind = read.kind if read and column.dtype == object and read.kind != "empty" else kind_of(column)
            terms = terms.model_copy(update={"kind": kind})
        if terms.kind == "text":
            typed[name] = to_text(column)
        elif terms.kind == "boolean":
            typed[name], odd = to_booleans(column)
            if odd.any():
                unreadable[name] = odd
        else:
            values, odd = to_times(column, read and read.style) if terms.kind == "date" else to_numbers(column)
            is_whole = column.dtype.kind in "iu" and terms.kind == "number"
            typed[name] = _whole_numbers(column, values) if is_whole else pd.Series(values, copy=False)
            if odd.any():
                unreadable[name] = odd
        columns[name] = terms
    # A column that the contract lacks reaches no model, so it is no part of a row's identity.
    identity = {name: source[name] if name in unreadable else typed[name] for name in (found or typed)}
    row_hashes = hash_rows(pd.DataFrame(identity, index=source.index, copy=False))
    for name, terms in columns.items():
        if terms.kind == "number":
            codes = _codes(name, typed[name].to_numpy("float64"), terms, contract)
            if codes:
                typed[name] = typed[name].mask(typed[name].isin(codes))
                columns[name] = terms.model_copy(update={"missing_codes": codes})
            if not terms.anomaly_label and (label := _anomaly_label(name, typed[name], contract)):
                columns[name] = columns[name].model_copy(update={"anomaly_label": label})
    return Batch(
        source, pd.DataFrame(typed, index=source.index, copy=False), columns, unreadable, row_hashes, source_names
    )


def _whole_numbers(column: pd.Series, values: np.ndarray) -> pd.Series:
    """Floats where values are missing, unless that would merge long ids."""
    unsigned = column.dtype.kind == "u" and column.dtype.itemsize == 8  # pyright: ignore[reportAttributeAccessIssue]
    if not column.hasnans:
        return column.astype("uint64" if unsigned else "int64")
    if (np.abs(values) > 2.0**53).any():
        return column.astype("UInt64" if unsigned else "Int64")
    return pd.Series(values, copy=False)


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
