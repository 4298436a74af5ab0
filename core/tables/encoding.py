"""From a raw table to a matrix of floats, the same way when fitting and when scoring."""

import unicodedata
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
import pandas as pd

from ..errors import InputError, listed, private, quoted
from ..stored.form import Stored
from .booleans import TRUTH
from .column_types import CATEGORICAL
from .keys import is_identifier
from .missing import MISSING_TEXTS
from .names import match_names, sounds_like_id
from .values import kind_of, to_labels, to_measure

MAX_LABELS = 250
SHORT_ROWS, MANY_COLUMNS = 20_000, 8
DAY = 86_400
CALENDAR = {
    "hour": lambda seconds: seconds % DAY / 3600,
    "weekday": lambda seconds: (seconds // DAY + 3) % 7,
    "day of year": lambda seconds: seconds / DAY % 365.2425,
}


@dataclass(frozen=True)
class SourceFormat:
    """By column: the numbers that stand for missing values in a source, and the order of its dates."""

    missing_codes: Mapping[str, Sequence[float]]
    date_orders: Mapping[str, str | None]


@dataclass(frozen=True, eq=False)
class Feature(Stored):
    """One column of the matrix. A category is its position among `labels`, or `len(labels)` for any other."""

    column: str
    kind: str
    labels: tuple[str, ...] = ()
    part: str = ""
    missing_codes: tuple[float, ...] = ()
    # It had unreadable cells when it was fitted, so such cells are missing values and no error.
    lenient: bool = False
    date_order: str | None = None

    @property
    def name(self) -> str:
        return f"{self.column} ({self.part})" if self.part else self.column

    @property
    def is_plain(self) -> bool:
        return self.kind == "number" and not self.missing_codes

    def encode(self, column: pd.Series) -> np.ndarray:
        if self.kind == "text":
            codes, labels = to_labels(column)
            known = {_loose(label): code for code, label in reversed(list(enumerate(self.labels)))}
            if known.keys() <= TRUTH.keys():  # True, yes and 1 are one answer
                by_truth = {TRUTH[label]: code for label, code in known.items()}
                known = {word: by_truth[truth] for word, truth in TRUTH.items() if truth in by_truth} | known
            unknown = dict.fromkeys(MISSING_TEXTS, np.nan)
            found = (known.get(_loose(label), unknown.get(label.strip(), len(self.labels))) for label in labels)
            return np.array([*found, np.nan])[codes]
        values, unreadable = to_measure(column, "date" if self.kind == "date" else "number", self.date_order)
        if self.kind == "number" and unreadable.all(where=column.notna().to_numpy()) and unreadable.any():
            values, unreadable = to_measure(column, "boolean")  # it learned from 1 and 0
        if not self.lenient and unreadable.any():
            row = int(unreadable.argmax())
            raise InputError(
                f"Column {quoted(self.column)}, data row {row + 1}: {private(column.iloc[row])} is not a {self.kind}. "
                "Correct it, or leave the cell empty."
            )
        if self.missing_codes:
            values = np.where(np.isin(values, self.missing_codes), np.nan, values)
        return CALENDAR[self.part](values) if self.part else values


def _loose(label: str) -> str:
    """The form in which `Female`, `FEMALE` and `female.` are one category."""
    return unicodedata.normalize("NFKC", label).strip().casefold().removesuffix(".").replace("’", "'")


@dataclass(frozen=True, eq=False)
class Encoder(Stored):
    features: tuple[Feature, ...]

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(feature.column for feature in self.features))

    def transform(self, frame: pd.DataFrame) -> np.ndarray:
        """Column by column in memory, with NaN for missing values. Extra columns are ignored."""
        spelled = match_names(self.columns, frame.columns)
        if absent := [name for name in self.columns if name not in spelled]:
            raise InputError(
                f"The model needs the columns {listed(absent)}, which are not among {listed(frame.columns)}."
            )
        matrix = np.empty((len(frame), len(self.features)), order="F")
        as_they_are = {spelled[f.column]: index for index, f in enumerate(self.features) if f.is_plain}
        names, values = _plain_numbers(frame, as_they_are)
        done = [as_they_are[name] for name in names]
        matrix[:, done] = values
        for index in sorted(set(range(len(self.features))) - set(done)):
            matrix[:, index] = self.features[index].encode(frame[spelled[self.features[index].column]])
        return matrix

    def for_source(self, source: SourceFormat) -> Encoder:
        codes, orders = source.missing_codes, source.date_orders
        return Encoder(
            tuple(
                replace(f, missing_codes=tuple(codes.get(f.column, ())), date_order=orders.get(f.column))
                for f in self.features
            )
        )


def learn_encoder(frame: pd.DataFrame, dates: bool = False, constants: bool = False) -> tuple[Encoder, dict[str, str]]:
    """The encoder, and why each other column is of no use to a model."""
    features, dropped = [], {}
    names, values = _plain_numbers(frame, frame.columns)
    # A column with two different fractions is no id, no code and no constant.
    head = np.where(np.rint(values[:200]) == values[:200], np.nan, values[:200])
    varied = np.fmin.reduce(head, axis=0, initial=np.inf) < np.fmax.reduce(head, axis=0, initial=-np.inf)
    measures = set(compress(names, varied))
    for name in frame.columns:
        if name in measures:
            features.append(Feature(name, "number"))
            continue
        column = frame[name]
        name, kind = str(name), kind_of(column)
        if kind == "empty":
            dropped[name] = "has no values"
        elif kind == "date" and not dates:
            dropped[name] = "is a date"
        elif is_identifier(name, column):
            dropped[name] = "is an id: every row has its own value"
        else:
            found = (
                _category(name, column)
                if kind in CATEGORICAL or _is_code(name, column)
                else _measure(name, column, kind, constants)
            )
            if isinstance(found, str):
                dropped[name] = found
            else:
                features += found
    return Encoder(tuple(features)), dropped


def _plain_numbers(frame: pd.DataFrame, wanted: Collection[str]) -> tuple[list[str], np.ndarray]:
    """The columns of numbers that have no infinity, and their values; none where it would save no time.

    In a short table, it costs more to take out each column than to work on it.
    """
    if len(frame) > SHORT_ROWS or len(wanted) < MANY_COLUMNS:
        return [], np.empty((len(frame), 0))
    kinds = zip(frame.columns, frame.dtypes.tolist())
    names = [name for name, kind in kinds if name in wanted and isinstance(kind, np.dtype) and kind.kind in "iuf"]
    values = (frame if len(names) == frame.shape[1] else frame[names]).to_numpy(float)
    finite = np.flatnonzero(~np.isinf(values).any(axis=0)).tolist()
    return (names, values) if len(finite) == len(names) else ([names[index] for index in finite], values[:, finite])


def _is_code(name: str, column: pd.Series) -> bool:
    return sounds_like_id(name) and column.dtype.kind in "iuf" and bool((column.dropna() % 1 == 0).all())


def _category(name: str, column: pd.Series) -> list[Feature] | str:
    codes, labels = to_labels(column)
    counts = np.bincount(codes + 1, minlength=len(labels) + 1)[1:]
    if len(labels) == 1 and counts[0] == len(column):
        return "is constant"
    order: list[int] = np.lexsort((labels.astype(str) if len(labels) < 10_000 else np.arange(len(labels)), -counts))[
        :MAX_LABELS
    ].tolist()
    common = [index for index in order if counts[index] > 1 or len(labels) <= 10]
    if counts[common].sum() < 0.2 * counts.sum():
        return "has too many different values"
    spellings = {_loose(labels[index]): labels[index] for index in reversed(common)}
    return [
        Feature(
            name, "text", tuple(labels[index] for index in common if spellings[_loose(labels[index])] == labels[index])
        )
    ]


def _measure(name: str, column: pd.Series, kind: str, constants: bool) -> list[Feature] | str:
    values, unreadable = to_measure(column, "date" if kind == "date" else "number")
    feature = Feature(name, kind, lenient=bool(unreadable.any()))
    if np.isnan(values[0]) and np.isnan(values).all():
        return "has no values"
    if not constants and values[0] == values[-1] and (values == values[0]).all():
        return "is constant"
    if kind != "date":
        return [feature]
    span = np.nanmax(values) - np.nanmin(values)
    parts = {
        "hour": span > 2 * DAY and np.nanmax(values % DAY) > 0,
        "weekday": span > 14 * DAY,
        "day of year": span > 500 * DAY,
    }
    return [feature, *(replace(feature, part=part) for part, useful in parts.items() if useful)]
