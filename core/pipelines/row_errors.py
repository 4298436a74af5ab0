"""Which rows show evidence of an error. The action `auto` quarantines those, and publishes other outliers."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pandas as pd

from ..errors import figure, private, quoted
from ..outliers.detection import Detection
from ..outliers.errors import FEW, errors_in
from ..tables.names import sounds_like_id
from ..tables.roles import ColumnRoles
from ..validation.contract import History
from ..validation.relations import OFF, Relation, log_sizes
from .screening import Doubt

# The causes that a group or the order in time can show, as a column alone cannot.
CAUSES = ("a stuck sensor", "a slipped decimal point")
# An item is steady if this share of its other rows is within that factor of their median.
STEADY, WITHIN = 0.8, 2.5
LEAST_PEERS, LEAST_GROUP = 3, 8


def errors_among(
    frame: pd.DataFrame,
    is_precedent: np.ndarray,
    detection: Detection,
    roles: ColumnRoles,
    history: History,
) -> dict[int, Doubt]:
    """By position. `is_precedent` masks the rows that were published before."""
    space = detection.detector.space
    numbers = [space.name(at) for at in np.flatnonzero(space.numeric).tolist()]
    numbers = [name for name in dict.fromkeys(numbers) if name in frame and frame[name].dtype.kind in "iuf"]
    found = {
        each.row: Doubt(each.sentence, tuple(cell.column for cell in each.cells))
        for each in detection.outliers
        if each.cause in CAUSES and (each.cause == CAUSES[0] or each.row in detection.context_outliers)
    }
    for relation in (each for each in history.relations if each.applies_to(frame) and each.columns[0] in numbers):
        found |= dict((_off_its_item if relation.kind == "usual" else _off_its_equation)(relation, frame, is_precedent))
    groups = [np.arange(len(frame))]
    if roles.group:
        groups = list(map(np.asarray, frame.groupby(roles.group, dropna=False).indices.values()))
    for name in reversed(numbers):
        values = frame[name].to_numpy("float64", na_value=np.nan)
        past = [each for each in history.of(name) if each.low is not None and each.high is not None and not roles.group]
        seen = (min(each.low or 0 for each in past), max(each.high or 0 for each in past)) if past else None
        for rows, own in _judged_together(groups):
            is_spread = partial(_is_spread, frame, history.segment_columns, rows)
            for at, why in errors_in(values[rows], is_precedent[rows], is_spread, seen).items():
                if own is None or rows[at] in own:
                    found[int(rows[at])] = _error(f"{name} {figure(float(values[rows[at]]))} {why}", name)
    return found


def _error(why: str, *columns: str) -> Doubt:
    return Doubt(f"{why} (outlier, likely an error)", columns)


def _judged_together(groups: list[np.ndarray]) -> Iterator[tuple[np.ndarray, set[int] | None]]:
    """Each group that is large enough, and then all rows for the sake of those in the others."""
    yield from ((rows, None) for rows in groups if len(rows) >= LEAST_GROUP)
    if small := {row for rows in groups if len(rows) < LEAST_GROUP for row in rows.tolist()}:
        yield np.concatenate(groups), small


def _is_spread(frame: pd.DataFrame, segments: Sequence[str], rows: np.ndarray, own: np.ndarray, recur: bool) -> bool:
    """Whether `rows[own]` have many values of every id, and are not all of one lesser segment, such as a store."""
    part, counts = frame.iloc[rows[own]], {name: frame[name].nunique() for name in frame if sounds_like_id(str(name))}
    ids = [part[name].nunique() for name, count in counts.items() if FEW <= count <= len(frame) / (1 + recur)]
    alone = [name for name in segments if name in frame and part[name].nunique() == 1]
    return min(ids, default=0) >= FEW and all((frame[name] == part[name].iloc[0]).mean() > 0.5 for name in alone)


def _is_a_power_of_ten(logs: np.ndarray) -> np.ndarray:
    return np.abs(logs - np.log(10) * np.rint(logs / np.log(10))) < 0.02


def _off_its_equation(relation: Relation, frame: pd.DataFrame, is_precedent: np.ndarray) -> Iterator[tuple[int, Doubt]]:
    """A ratio or a difference that recurs, as a discount or a fee does, is real."""
    rows = np.flatnonzero(relation.residuals(frame) == 1)
    result, left, right = (frame[name].to_numpy("float64", na_value=np.nan)[rows] for name in relation.columns)
    expected = left * right if relation.kind == "product" else left + right
    logs, is_real = log_sizes(result) - log_sizes(expected), np.zeros(len(rows), bool)
    for gap in (result / np.where(expected == 0, np.nan, expected), result - expected):
        same = pd.Series(is_precedent[rows]).groupby(gap.round(2), dropna=False)
        is_slip = _is_a_power_of_ten(logs) & (np.abs(logs) > 1)
        is_real |= same.transform("any").to_numpy() | ((same.transform("size").to_numpy() >= FEW) & ~is_slip)
    terms = (" x " if relation.kind == "product" else " + ").join(relation.columns[1:])
    for row, found, meant in zip(rows[~is_real].tolist(), result[~is_real], expected[~is_real]):
        why = f"{relation.columns[0]} is {figure(found)}, but {terms} is {figure(meant)}; they agree in other rows"
        yield row, _error(why, *relation.columns)


def _off_its_item(relation: Relation, frame: pd.DataFrame, is_precedent: np.ndarray) -> Iterator[tuple[int, Doubt]]:
    """Far from the item's other rows, or with too few of those from its stored value.

    A price that other items have is no error, unless it is this item's own with the decimal point moved.
    """
    name, item = relation.columns
    sizes, items = log_sizes(frame[name]), pd.factorize(frame[item])[0]
    rows = pd.DataFrame({"item": items, "size": sizes.round(6), "known": is_precedent})[
        np.isfinite(sizes) & (items >= 0)
    ]
    peers = rows.groupby("item")["size"]
    others, off = peers.transform("size") - 1, rows["size"] - peers.transform("median")
    is_steady = (off.abs() < np.log(WITHIN)).groupby(rows["item"]).transform("sum") >= STEADY * others
    off = off.where(others >= LEAST_PEERS, pd.Series(relation.residuals(frame))[rows.index])
    odd, owners = rows[off.abs() > np.log(OFF)], rows.groupby("size")["item"].unique()
    same = odd.groupby(["item", "size"])["known"]
    for row in odd.index[~same.transform("any")].tolist():
        meant = sizes[row] - np.log(10) * np.rint(off[row] / np.log(10))
        with_meant, is_new = owners.get(meant.round(6), ()), len(owners[odd["size"][row]]) == 1
        is_slip = items[row] in with_meant or (is_new and len(with_meant) > 0)
        if is_slip or (is_new and is_steady[row] and others[row] >= LEAST_PEERS):
            whose, usual = f"{quoted(item)} {private(frame[item].iloc[row])}", figure(np.exp(sizes[row] - off[row]))
            slipped = f"; it looks like {figure(np.exp(meant))} with its decimal point slipped" * is_slip
            why = f"{name} is {figure(frame[name].iloc[row])}, and is usually about {usual} for {whose}{slipped}"
            yield row, _error(why, name)
