"""A rules file: what people state about a table, and the same as Great Expectations rules."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, field_validator, model_validator

from ..errors import InputError, listed, private, quoted
from ..tables.column_types import Kind
from ..tables.names import match_names

Rule = dict[str, Any]
COMPARISON = re.compile(r"\s*(.+?)\s*(<=|>=|==?|<|>)\s*([^<>=]+?)\s*\Z")
NUMBER = re.compile(r"-?[\d.]+")
AGE = re.compile(r"\s*(\d+(?:\.\d+)?)\s*(m|h|d|w|minutes?|hours?|days?|weeks?)\s*")
DAYS = {"m": 1 / 1440, "h": 1 / 24, "d": 1, "w": 7}
TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def _as_list(values: Any) -> Any:
    if isinstance(values, str) and "," in values:
        raise ValueError(f"write a list in brackets, as in [{values}]")
    return [values] if isinstance(values, str) else values


def _or_else(field: str) -> BeforeValidator:
    """`price: number` stands for `price: {type: number}`."""
    return BeforeValidator(lambda value: {field: value} if value and isinstance(value, str) else value or {})


Names = Annotated[list[str], BeforeValidator(_as_list)]


class Typed(BaseModel):
    """Its values are text, as they were typed, so that NO stays a country and 007 a code."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, hide_input_in_errors=True)


class Reference(Typed):
    source: str
    # Default: the name of the column that refers to it.
    column: str | None = None
    table: str | None = None
    query: str | None = None
    sheet: str | None = None


class ColumnRules(Typed):
    type: Literal["number", "integer", "date", "boolean", "text"] | None = None
    required: bool = False
    unique: bool = False
    min: str | None = None
    max: str | None = None
    allowed: Names | None = None
    pattern: str | None = None
    references: Annotated[Reference, _or_else("source")] | None = None

    @model_validator(mode="after")
    def _can_hold(self) -> Self:
        ends = [_bound(end) for end in (self.min, self.max) if end is not None]
        kinds = {"number" if isinstance(end, int | float) else "date" for end in ends}
        if len(kinds | ({self.kind} if ends else set())) > 1:
            raise ValueError("min and max must be numbers for a number, and dates such as 2026-01-31 for a date")
        if len(ends) == 2 and ends[0] > (self.upper or 0):
            raise ValueError("min is above max")
        try:
            re.compile(_whole(self.pattern or ""))
        except re.error as error:
            raise ValueError(f"pattern is no regular expression: {error.msg}") from None
        return self

    @property
    def upper(self) -> Any:
        """A date includes its whole day."""
        is_a_day = self.kind == "date" and len(self.max or "") == len("2026-01-31")
        return f"{self.max} 23:59:59.999999" if is_a_day else self.max and _bound(self.max)

    @property
    def kind(self) -> Kind | None:
        """A bound says what its column holds."""
        if self.type or (end := self.min or self.max) is None:
            return "number" if self.type == "integer" else self.type
        return "number" if isinstance(_bound(end), int | float) else "date"


class Freshness(Typed):
    column: str
    max_age: str

    @field_validator("max_age")
    @classmethod
    def _has_a_unit(cls, age: str) -> str:
        if not AGE.fullmatch(age):
            raise ValueError("write a number of minutes, hours, days or weeks, such as `2 days`")
        return age

    @property
    def days(self) -> float:
        number, unit = AGE.findall(self.max_age)[0]
        return float(number) * DAYS[unit[0]]


class Rulebook(Typed):
    key: Names = []
    # A later row with the same key is a new version, so `check` lets a key repeat.
    versions: bool = False
    columns: dict[str, Annotated[ColumnRules, _or_else("type")]] = {}
    compare: Names = []
    freshness: Freshness | None = None

    @field_validator("compare")
    @classmethod
    def _two_columns_each(cls, comparisons: list[str]) -> list[str]:
        if odd := [each for each in comparisons if not COMPARISON.fullmatch(each) or "!=" in each]:
            raise ValueError(f"{quoted(odd[0])} must be two columns with <, <=, =, >= or > between them")
        if odd := [each for each in comparisons if any(NUMBER.fullmatch(side) for side in COMPARISON.findall(each)[0])]:
            raise ValueError(f"{quoted(odd[0])} has a number. Give the column a `min` or a `max`")
        return comparisons

    @property
    def kinds(self) -> dict[str, Kind]:
        dated: dict[str, Kind] = {self.freshness.column: "date"} if self.freshness else {}
        stated: dict[str, Kind] = {name: rules.kind for name, rules in self.columns.items() if rules.kind}
        return dated | stated

    @property
    def references(self) -> dict[str, Reference]:
        return {name: rules.references for name, rules in self.columns.items() if rules.references}

    def about(self, names: list[str]) -> Rulebook:
        """Less the rules about other columns."""
        columns = {name: self.columns[name] for name in match_names(self.columns, names)}
        compare = [each for each in self.compare if len(match_names(COMPARISON.findall(each)[0][::2], names)) == 2]
        return self.model_copy(update={"columns": columns, "compare": compare})

    def compiled(self, kinds: Mapping[str, str]) -> list[Rule]:
        """For a table with these columns. Of one that it lacks, only that is said."""
        pairs = [COMPARISON.findall(comparison)[0] for comparison in self.compare]
        named = dict.fromkeys([*self.columns, *self.kinds, *(name for pair in pairs for name in pair[::2])])
        found = match_names(named, kinds)
        rules = [_rule("to_exist", f"a column {quoted(name)}", column=name) for name in named]
        for name in (name for name in self.columns if name in found):
            rules += _column_rules(name, self.columns[name], kinds[found[name]])
        for left, sign, right in (pair for pair in pairs if pair[0] in found and pair[2] in found):
            if len({kinds[found[left]], kinds[found[right]]} - {"empty"}) > 1:
                raise InputError(f"The rules compare {listed([left, right])}, which differ in type. State their types.")
            rules.append(_comparison(left, sign, right))
        return rules

    @property
    def key_rules(self) -> list[Rule]:
        """For a check that keeps no ledger, in which no row takes the place of another."""
        rules = [_rule("values_to_not_be_null", "a key in every row", column=name) for name in self.key]
        said = "a key of its own in every row; if later rows replace earlier ones, write `versions: true`"
        if len(self.key) > 1 and not self.versions:
            rules.append(_rule("", said, column_list=self.key) | {"type": "expect_compound_columns_to_be_unique"})
        elif self.key and not self.versions:
            rules.append(_rule("values_to_be_unique", said, column=self.key[0]))
        return rules


def _bound(text: str) -> Any:
    for read in (int, float, lambda text: datetime.fromisoformat(text).isoformat(" ")):
        with suppress(ValueError):
            if (value := read(text)) == value:
                return value
    raise ValueError(f"{quoted(text)} is neither a number such as 1250.5 nor a date such as 2026-01-31")


def _whole(pattern: str) -> str:
    flags, rest = re.findall(r"(?s)^(\(\?[a-z]+\))?(.*)", pattern)[0]
    return rf"{flags}\A(?:{rest})\Z"


def _rule(kind: str, said: str, test: str = "", **kwargs: Any) -> Rule:
    """With a `test`, the rule is about whether each value passes that, and not about the value."""
    return {"type": f"expect_column_{kind}", "kwargs": kwargs, "meta": {"says": said, "test": test}}


def _column_rules(name: str, rules: ColumnRules, kind: str) -> Iterator[Rule]:
    if rules.required:
        rule = _rule("values_to_not_be_null", "a value in every row", column=name)
        # A spelling such as NA is a value where it is allowed.
        yield rule | {"meta": rule["meta"] | {"values": rules.allowed}}
    if rules.type == "integer":
        yield _rule("values_to_be_in_set", "a whole number", "is whole", column=name, value_set=[True])
    if rules.unique:
        yield _rule("values_to_be_unique", "no value twice", column=name)
    ends = {"min_value": ("at least", rules.min), "max_value": ("at most", rules.max)}
    if ends := {end: (words, text) for end, (words, text) in ends.items() if text is not None}:
        said, bounds = " and ".join(map(" ".join, ends.values())), {end: _bound(ends[end][1]) for end in ends}
        bounds |= {"max_value": rules.upper} if "max_value" in bounds else {}
        yield _rule("values_to_be_between", said, column=name, **bounds)
    if rules.allowed is not None:
        values = [_value(name, text, kind) for text in rules.allowed]
        yield _rule("values_to_be_in_set", f"one of {listed(rules.allowed, 8, private)}", column=name, value_set=values)
    if rules.pattern is not None:
        yield _rule("values_to_match_regex", f"the pattern {rules.pattern}", column=name, regex=_whole(rules.pattern))
    if other := rules.references:
        place = other.table or other.source.partition("?")[0].rstrip("/").rpartition("/")[2]
        said = f"a value of {quoted(other.column or name)} in {place}"
        yield _rule("values_to_be_in_set", said, "is referenced", column=name, value_set=[True])


def _value(name: str, text: str, kind: str) -> Any:
    try:
        return TRUTHS[text.lower()] if kind == "boolean" else _bound(text) if kind == "number" else text
    except KeyError, ValueError:
        raise InputError(
            f"The rules allow {private(text)} in {quoted(name)}, which holds {kind}s. Correct it, or write "
            "`type: text`."
        ) from None


def _comparison(left: str, sign: str, right: str) -> Rule:
    larger, smaller = (right, left) if "<" in sign else (left, right)
    pair = {"column_A": larger, "column_B": smaller, "ignore_row_if": "either_value_is_missing"}
    if sign[0] == "=":
        return _rule("pair_values_to_be_equal", f"{left} = {right}", **pair)
    return _rule("pair_values_a_to_be_greater_than_b", f"{left} {sign} {right}", or_equal="=" in sign, **pair)


def note_of(rule: Rule, name: str) -> str:
    """What it `says`, or its `test`. Empty for a rule that comes from no rules file."""
    return str(meta.get(name, "")) if isinstance(meta := rule.get("meta"), dict) else ""
