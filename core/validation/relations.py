"""What always held between columns: one is the product or sum of two others, or an item has its usual price."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict

from ..errors import quoted
from ..ledger.entries import pack
from ..numeric.sampling import sample_rows
from ..tables.keys import hash_column
from ..tables.names import sounds_like_id

LEAST_ROWS, TRIED_ROWS, MOST_NUMBERS, MOST_RELATIONS, MOST_ITEMS = 50, 300, 16, 6, 20_000
# An equation holds within this much of its result, plus the rounding of a cent, in this share of the rows.
TOLERANCE, CENT, ALWAYS = 0.005, 0.0051, 0.98
# Two prices are alike within this much, on a log scale.
ALIKE = 0.1
# A value that is so many times off its item's teaches nothing, unless this share of the rows are.
OFF, FEW_OFF = 4.5, 0.05
ITEM = np.dtype([("item", "<u8"), ("usual", "<f4")])


class Relation(BaseModel):
    """`columns` are a result and its two terms, or a number and the column of the items that it goes with."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    kind: Literal["product", "sum", "usual"]
    columns: tuple[str, ...]
    # Each item's hash, and the log of its usual value.
    items: bytes = b""

    @property
    def subject(self) -> str:
        return pack(self.columns)

    def __str__(self) -> str:
        first, *others = map(quoted, self.columns)
        return (
            f"{first} against what is usual for its {others[0]}"
            if self.kind == "usual"
            else f"{first} = {(' x ' if self.kind == 'product' else ' + ').join(others)}"
        )

    def applies_to(self, frame: pd.DataFrame) -> bool:
        numbers = self.columns[:1] if self.kind == "usual" else self.columns
        return set(self.columns) <= set(frame.columns) and all(frame[name].dtype.kind in "iuf" for name in numbers)

    def residuals(self, frame: pd.DataFrame) -> np.ndarray:
        """For each row: 1 if it breaks the equation, or the log of its value over the usual one. NaN if unknown."""
        if self.kind != "usual":
            return _breaks(self.kind, *(frame[name].to_numpy("float64", na_value=np.nan) for name in self.columns))
        known = np.frombuffer(self.items, ITEM)
        places = pd.Index(known["item"]).get_indexer(pd.Index(hash_column(frame[self.columns[1]])))
        return log_sizes(frame[self.columns[0]]) - np.append(known["usual"], np.nan)[places]

    def following(self, frame: pd.DataFrame) -> Relation:
        """Each item's usual value moves halfway to that of these rows."""
        if self.kind != "usual" or not self.applies_to(frame):
            return self
        known = np.frombuffer(self.items, ITEM)
        old = pd.Series(known["usual"], known["item"])
        sizes, is_off = pd.Series(log_sizes(frame[self.columns[0]])), np.abs(self.residuals(frame)) > np.log(OFF)
        new = (
            sizes.mask(is_off & (is_off.mean() < FEW_OFF))
            .groupby(hash_column(frame[self.columns[1]]))
            .median()
            .dropna()
        )
        usual = pd.concat([old.drop(new.index, errors="ignore"), (new + old.reindex(new.index).fillna(new)) / 2])[
            -MOST_ITEMS:
        ]
        items = np.zeros(len(usual), ITEM)
        items["item"], items["usual"] = usual.index, usual
        return self.model_copy(update={"items": items[items["item"] != 0].tobytes()})


def log_sizes(values: pd.Series | np.ndarray) -> np.ndarray:
    """NaN for zero."""
    sizes = np.abs(values.to_numpy("float64", na_value=np.nan) if isinstance(values, pd.Series) else values)
    return np.log(np.where(sizes > 0, sizes, np.nan))


def _breaks(kind: str, result: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore", invalid="ignore"):
        error = np.abs(result - (left * right if kind == "product" else left + right))
    return np.where(np.isnan(error), np.nan, error > TOLERANCE * np.abs(result) + CENT)


def learn_relations(frame: pd.DataFrame, numbers: Sequence[str]) -> list[Relation]:
    numbers = numbers[:MOST_NUMBERS]
    if len(frame) < LEAST_ROWS:
        return []
    equations, usual = (
        _equations(frame.iloc[sample_rows(len(frame), TRIED_ROWS)], numbers),
        _usual_values(frame, numbers),
    )
    return [*equations][:MOST_RELATIONS] + [each.following(frame) for each in [*usual][:MOST_RELATIONS]]


def _equations(frame: pd.DataFrame, numbers: Sequence[str]) -> Iterator[Relation]:
    """Each term must matter: with that of another row, the equation fails."""
    values = frame[list(numbers)].to_numpy("float64", na_value=np.nan).T
    others = values[:, np.random.default_rng(0).permutation(len(frame))]
    for kind in ("product", "sum"):
        for left, right in combinations(range(len(numbers)), 2):
            holds = (_breaks(kind, values, values[left], values[right]) == 0).mean(axis=1) >= ALWAYS
            for result in set(np.flatnonzero(holds).tolist()) - {left, right}:
                sides = ((others[left], values[right]), (values[left], others[right]))
                if all((_breaks(kind, values[result], *side) == 1).mean() > 0.5 for side in sides):
                    yield Relation(kind=kind, columns=(numbers[result], numbers[left], numbers[right]))


def _usual_values(frame: pd.DataFrame, numbers: Sequence[str]) -> Iterator[Relation]:
    """Two rows of one item mostly agree, and two rows in general do not. Neighbours agree for other reasons."""
    frame, rng = frame.iloc[sample_rows(len(frame), 5000)], np.random.default_rng(0)
    frame = frame.iloc[rng.permutation(len(frame))]
    items = [str(name) for name, column in frame.items() if column.dtype == "str" or sounds_like_id(str(name))]
    codes = {name: pd.factorize(frame[name])[0] for name in items[:MOST_NUMBERS] if frame[name].notna().mean() > 0.8}
    for number in numbers:
        sizes, scores = log_sizes(frame[number]), {}
        for item, own in codes.items():
            order = np.argsort(own, kind="stable")
            steps = np.abs(np.diff(sizes[order]))[(np.diff(own[order]) == 0) & (own[order][1:] >= 0)]
            if own.max() >= 10 and np.isfinite(steps).sum() >= LEAST_ROWS:
                scores[item] = np.mean(steps[np.isfinite(steps)] < ALIKE)
        if scores and max(scores.values()) > 0.5 and np.mean(np.abs(np.diff(sizes[np.isfinite(sizes)])) < ALIKE) < 0.25:
            yield Relation(kind="usual", columns=(number, max(scores, key=scores.__getitem__)))
