"""The batch as a person's rules see it: as pandas reads the source, which is what they were written for.

Where that reading would fail good data, a rule gets its column in the form that it means: whole numbers without a
fraction for a pattern, and dates as times for a range.
"""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Literal, cast

import numpy as np
import pandas as pd

from ..tables.arrow import as_cells, as_series, is_text
from ..tables.booleans import TRUE_OR_FALSE
from ..tables.keys import hash_column, is_among
from ..tables.kinds import sample_of
from ..tables.names import match_names
from ..tables.numbers import cast_plain
from ..tables.sheet import as_text
from ..tables.table import Table
from ..tables.values import to_booleans, to_numbers, to_times
from ..tables.writing import DATE_FORMATS
from .batch import Batch
from .contract import Contract, Rule
from .rulebook import note_of
from .suite import columns_of, type_of, with_columns

Form = Literal["plain", "checked", "whole", "times", "written", "numbers", "is whole", "is referenced"]
ABOUT_NAMES = re.compile(r"table_column|column_to_exist")
ABOUT_SPELLING = re.compile(r"regex|lengths|like_pattern|strftime|parseable|json")
ABOUT_SETS = re.compile(r"_set$")
ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")


class RuleView:
    def __init__(self, batch: Batch, contract: Contract) -> None:
        self.batch, self.table, self.orders = batch, batch.table, contract.date_orders
        self.references = contract.references

    def groups(self, rules: list[Rule]) -> Iterator[tuple[list[int], list[Rule], pd.DataFrame]]:
        """The rules that can run on one frame: their places in `rules`, themselves as they are to run, and it."""
        about_names = [place for place, rule in enumerate(rules) if ABOUT_NAMES.search(type_of(rule))]
        if about_names:
            names = self.batch.source_names
            frame = pd.DataFrame(np.zeros((0, len(names))), columns=list(names))
            yield about_names, [rules[place] for place in about_names], frame
        for compares_dates in (False, True):
            places = [
                p for p, rule in enumerate(rules) if p not in about_names and _compares_dates(rule) == compares_dates
            ]
            if places:
                columns = {name: self._plain(name, compares_dates) for name in self.batch.frame.columns}
                group = [self._redirected(rules[place], columns) for place in places]
                yield places, group, pd.DataFrame(columns, self.batch.frame.index, copy=False)

    def _redirected(self, rule: Rule, columns: dict[str, pd.Series]) -> Rule:
        """The rule on the forms of its columns that it means, which are added to `columns`."""
        names = {}
        for given, name in match_names(columns_of(rule), self.batch.frame.columns).items():
            form = self._form(rule, name)
            names[given] = name if form == "plain" else f"{name} ({form})"
            if form != "plain":
                columns[names[given]] = self._in_form(name, form)
            if (words := note_of(rule, "says") and rule["meta"].get("values")) and self.table and form == "checked":
                written = as_series(as_text(self.table.cells[name]))
                columns[names[given]] = columns[names[given]].mask(written.isin(words), written)
            if form == "times" and isinstance(members := rule["kwargs"].get("value_set"), list):
                times = to_times(pd.Series(members, dtype=object), self.orders.get(name))[0]
                rule = rule | {"kwargs": rule["kwargs"] | {"value_set": times[~np.isnat(times)].tolist()}}
        return with_columns(rule, names)

    def _in_form(self, name: str, form: Form) -> pd.Series:
        if form in ("is whole", "is referenced"):
            values = self.batch.frame[name]
            holds = values % 1 == 0 if form == "is whole" else is_among(hash_column(values), self.references[name])
            return pd.Series(holds, values.index, object).mask(values.isna())
        if form == "whole":
            return self._plain(name, False).astype("Int64")
        if form == "numbers":
            return pd.to_numeric(self.batch.frame[name].astype(object))
        if form == "written" and self.table:
            return for_gx(self._as_written(name, self.table))
        return for_gx(self.batch.frame[name])

    def _is_adorned(self, name: str) -> bool:
        """Whether pandas reads these numbers as text, as it does 12% and $1.50."""
        if self.table is None or name in self.table.plain:
            return False
        return is_text((cells := self.table.cells[name]).type) and cast_plain(sample_of(cells)) is None

    def _as_written(self, name: str, table: Table) -> pd.Series:
        return as_series(table.cells[name]).mask(self.batch.source[name].isna())

    def _are_digits(self, name: str) -> bool:
        """Whether pandas reads this text as numbers, as it does 01000."""
        is_declared = self.table is not None and name in self.table.verbatim
        return not is_declared and cast_plain(as_cells(self.batch.frame[name])) is not None

    def _form(self, rule: Rule, name: str) -> Form:
        kind, about = self.batch.columns[name].kind, type_of(rule)
        if test := note_of(rule, "test"):
            return cast("Form", test)
        wanted = str([rule["kwargs"].get(key) for key in ("type_", "type_list")]).lower()
        if "null" in about:
            return "checked"  # a missing-value code is a missing value
        stated = [rule["kwargs"].get(key) for key in ("min_value", "max_value", "value_set")]
        stated = [each for value in stated for each in (value if isinstance(value, list) else [value])]
        about_values = not ABOUT_SPELLING.search(about) and "unique" not in about
        wants_numbers = re.search("int|float", wanted) or any(type(each) in (int, float) for each in stated)
        if kind == "text" and about_values and wants_numbers and self._are_digits(name):
            return "numbers"
        wants_words = ABOUT_SPELLING.search(about) or "str" in wanted or any(isinstance(each, str) for each in stated)
        if kind == "number" and wants_words and self._is_adorned(name):
            return "written"
        if kind == "date":
            wants_text = ABOUT_SPELLING.search(about) or ABOUT_SETS.search(about) or re.search("str|object|'o'", wanted)
            return "plain" if wants_text and (name in self._written_dates or ABOUT_SPELLING.search(about)) else "times"
        if kind == "number" and self._plain(name, False).hasnans and (ABOUT_SPELLING.search(about) or "int" in wanted):
            source, values = self.batch.source[name], self._plain(name, False).dropna()
            is_fractional = self.table is not None and source.dtype.kind == "f" and is_text(self.table.cells[name].type)
            return "whole" if not is_fractional and (values % 1 == 0).all() and values.abs().max() < 2**63 else "plain"
        return "plain"

    def _plain(self, name: str, iso_dates: bool) -> pd.Series:
        kind, checked, source = self.batch.columns[name].kind, self.batch.frame[name], self.batch.source[name]
        if kind == "number":
            if isinstance(source.dtype, np.dtype) and source.dtype.kind in "iuf" and name not in self.batch.unreadable:
                return source
            return pd.Series(to_numbers(source)[0]) if self.batch.columns[name].missing_codes else checked
        if kind == "date":
            text = self._written_dates.get(name)
            if text is None or (iso_dates and not text.dropna().head(100).str.match(ISO_DATE.pattern).all()):
                return source if source.dtype.kind == "M" and text is None else checked
            return text.astype(object)
        is_verbatim = name in self.table.verbatim if self.table else source.dtype.kind != "b"
        if kind == "text" and not is_verbatim and _are_true_or_false(checked):
            return for_gx(to_booleans(checked)[0])
        if kind == "text" and self.table and is_text((cells := self.table.cells[name]).type):
            return for_gx(as_series(cells) if is_verbatim else as_series(cells).mask(checked.isna()))
        return for_gx(checked)

    @cached_property
    def _written_dates(self) -> dict[str, pd.Series]:
        """The text of the date columns that came as text."""
        texts, formats = {}, self.batch.source.attrs.get(DATE_FORMATS, {})
        spelled = match_names(self.batch.columns, formats)
        for name in (name for name, terms in self.batch.columns.items() if terms.kind == "date"):
            source, checked = self.batch.source[name], self.batch.frame[name]
            if self.table and is_text(self.table.cells[name].type):
                texts[name] = self._as_written(name, self.table)
            elif name in spelled:
                texts[name] = checked.dt.strftime(formats[spelled[name]])
            elif isinstance(source.dtype, pd.StringDtype):
                texts[name] = source
        return texts


def _compares_dates(rule: Rule) -> bool:
    kwargs = rule.get("kwargs")
    return isinstance(kwargs, dict) and bool(ISO_DATE.search(str(kwargs.get("row_condition"))))


def _are_true_or_false(text: pd.Series) -> bool:
    return bool(text.notna().any()) and all(
        part.dropna().str.match(TRUE_OR_FALSE).all() for part in (text.head(10), text)
    )


def for_gx(column: pd.Series) -> pd.Series:
    """In one of NumPy's dtypes, since Great Expectations misjudges those of pandas."""
    if column.dtype.kind == "b" and not column.hasnans:
        return column.astype(bool)
    return column if column.dtype.kind in "iufM" else column.astype(object).where(column.notna(), np.nan)
