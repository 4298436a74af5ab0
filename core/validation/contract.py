"""A contract: the terms that people read and edit, the gate's memory of past batches, and its ledger of rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from ..ledger.book import Fault
from ..ledger.entries import Ledger
from ..parameters import SourceIs
from ..tables.column_types import Kind
from ..tables.labels import AnomalyLabel
from ..tables.names import find_column, match_names
from ..tables.repair import Repair
from ..tables.table import ColumnReading, Reading
from .calendars import check_holidays
from .periods import Period, Segment
from .profile import ColumnProfile, Profile
from .relations import Relation
from .rulebook import Rule as Rule
from .rulebook import Rulebook
from .segments import FILE

RECENT_BATCHES = 8


class Editable(BaseModel):
    model_config = ConfigDict(extra="forbid")


class ColumnTerms(Editable):
    kind: Kind
    missing_codes: list[float] = []
    gaps_accepted: bool = False
    may_be_constant: bool = False
    max_unreadable: float = Field(default=0.05, ge=0, le=1)
    # In a column of -1 and 1: which of them marks an anomaly, if the column is used as a label.
    anomaly_label: AnomalyLabel = None


class Limits(Editable):
    size_factor: float = Field(default=20.0, gt=1)
    steady_size_factor: float = Field(default=6.0, gt=1)
    min_volume: float = Field(default=0.05, ge=0)
    steady_min_volume: float = Field(default=0.6, ge=0)
    duplicate_rise: float = Field(default=0.25, gt=0)
    max_quarantined: float = Field(default=0.05, ge=0, le=1)
    max_lost: float = Field(default=0.05, ge=0, le=1)
    max_age_days: float | None = Field(default=None, gt=0)


class Suite(BaseModel):
    """A Great Expectations suite, in its own JSON form."""

    name: str = "contract"
    expectations: list[Rule] = []
    suite_parameters: dict[str, Any] | None = None


class Terms(Editable):
    columns: dict[str, ColumnTerms]
    # The declared key. One that was inferred is a learned rule.
    key: list[str] = []
    source_is: SourceIs | None = None
    # The columns that a person named as making segments; with none stated, they are inferred.
    segment_by: list[str] | None = None
    # Dates, and codes of countries, on which a batch or a segment may be small or absent.
    holidays: list[str] = []
    limits: Limits = Limits()
    suite: Suite = Suite()
    own_suite: Suite | None = None
    # The rules file, as the last run that was given one found it; and whether only written rules may remove a row.
    rulebook: Rulebook | None = None
    rules_only: bool = False
    # Whether the outlier step has the say on a value far outside its range.
    spares_strays: bool = False
    repairs: list[Repair] = []
    reading: Reading = Reading()

    @property
    def suite_parameters(self) -> dict[str, Any]:
        return (self.suite.suite_parameters or {}) | ((self.own_suite and self.own_suite.suite_parameters) or {})

    @property
    def own_rules(self) -> list[Rule]:
        kinds = {name: column.kind for name, column in (self.reading.columns | self.columns).items()}
        return (self.own_suite.expectations if self.own_suite else []) + (
            self.rulebook.compiled(kinds) if self.rulebook else []
        )

    @property
    def freshness(self) -> list[tuple[list[str], float]]:
        """Columns whose newest date may be at most so many days old."""
        dates = [name for name, column in (self.reading.columns | self.columns).items() if column.kind == "date"]
        limits = [(dates, self.limits.max_age_days)] if self.limits.max_age_days else []
        if stated := self.rulebook and self.rulebook.freshness:
            limits.append((list(match_names([stated.column], dates).values()), stated.days))
        return limits


class History(BaseModel):
    """`anchor` is the last batch that a person accepted, and `recent` the last ones that passed."""

    anchor: Profile | None = None
    recent: list[Profile] = []
    batches: int = 0
    # The rules learned so far. One that is here but not in the suite was deleted by a person.
    learned: list[str] = []
    periods: list[Period] = []
    segment_columns: list[str] = []
    relations: list[Relation] = []

    def of(self, name: str) -> list[ColumnProfile]:
        """The recent profiles of a column, oldest first."""
        return [profile.columns[name] for profile in self.recent if name in profile.columns]

    def with_values(self, name: str) -> list[ColumnProfile]:
        """As `of`, less those with no values. After a long outage, the anchor stands in."""
        anchor = [self.anchor.columns[name]] if self.anchor and name in self.anchor.columns else []
        return [column for column in self.of(name) if column.count] or [column for column in anchor if column.count]


class Observation(BaseModel):
    """All that a contract can learn from one batch."""

    # None if the run had no rows that are a fair sample.
    profile: Profile | None = None
    columns: dict[str, ColumnTerms] = {}
    reading: Reading = Reading()
    key: str | None = None
    source_is: SourceIs | None = None
    faults: tuple[Fault, ...] = ()
    # The published rows that the source lost.
    lost: int = 0
    # Its statistics, as one period or for a long first table several, and what they are of.
    periods: list[Period] = []
    segment_columns: list[str] = []
    relations: list[Relation] = []
    # The part of the batch that has the `faults`, if the rest went on.
    segment: Segment | None = None


class Accept(BaseModel):
    """The contract from before an accept, the block that this released, and the batches that had arrived by then."""

    terms: Terms
    history: History
    block: int | None = None
    batches: int = 0


class Pending(BaseModel):
    """What waits for a person, and what they can take back."""

    # By block.
    observations: dict[int, Observation] = {}
    # Those of the last batch that passed.
    new_columns: dict[str, ColumnTerms] = {}
    last_accept: Accept | None = None


@dataclass(frozen=True)
class Contract:
    terms: Terms
    history: History = field(default_factory=History)
    pending: Pending = field(default_factory=Pending)
    ledger: Ledger = field(default_factory=Ledger)
    # For a run: the hashes of the values that each column with a reference may hold.
    references: Mapping[str, np.ndarray] = field(default_factory=dict)

    def __repr__(self) -> str:
        counts = len(self.terms.columns), len(self.terms.suite.expectations), self.history.batches
        return "Contract(columns={}, rules={}, batches={})".format(*counts)

    def with_terms(self, **changes: Any) -> Contract:
        return replace(self, terms=self.terms.model_copy(update=changes))

    def with_pending(self, **changes: Any) -> Contract:
        return replace(self, pending=self.pending.model_copy(update=changes))

    @property
    def without_rows(self) -> Contract:
        """All that a worker needs to check rows."""
        return Contract(self.terms, self.history, references=self.references)

    @property
    def references_digest(self) -> int:
        return sum(int(hashes.sum()) + len(hashes) for hashes in self.references.values())

    def with_rulebook(self, rulebook: Rulebook | None) -> Contract:
        """Its types overrule those that were inferred."""
        stated, columns = rulebook.kinds if rulebook else {}, dict(self.terms.columns)
        for name, known in match_names(stated, columns).items():
            columns[known] = columns[known].model_copy(update={"kind": stated[name]})
        return self.with_terms(rulebook=rulebook, columns=columns)

    def with_segments(self, segment_by: Sequence[str], holidays: Sequence[str]) -> Contract:
        """What is not given stays. The column `none` stands for no segments at all."""
        known = [*self.terms.reading.columns | self.terms.columns, FILE]
        columns = [find_column(name, known, "--segment-by") for name in segment_by if name != "none" or name in known]
        check_holidays(holidays)
        return self.with_terms(
            segment_by=columns if segment_by else self.terms.segment_by, holidays=list(holidays) or self.terms.holidays
        )

    def read_as(self, reading: Reading) -> Contract:
        return self.with_terms(reading=reading)

    @property
    def reading(self) -> Reading:
        """How to read the next batch: as the last was, with the columns and kinds that the terms now state."""
        columns = {}
        for name, terms in self.terms.columns.items():
            last = self.terms.reading.columns.get(name)
            if last is None or terms.kind not in (last.kind, "empty"):
                last = ColumnReading(kind=terms.kind, type="string" if terms.kind == "text" else None)
            columns[name] = last.model_copy(update={"kind": terms.kind})
        stated = self.terms.rulebook.kinds if self.terms.rulebook else {}
        return Reading(options=self.terms.reading.options, columns=columns, stated=stated)

    @property
    def missing_codes(self) -> dict[str, list[float]]:
        return {name: terms.missing_codes for name, terms in self.terms.columns.items() if terms.missing_codes}

    @property
    def date_orders(self) -> dict[str, str | None]:
        return {name: column.style for name, column in self.reading.columns.items() if column.kind == "date"}


def anomaly_labels(columns: Mapping[str, ColumnTerms]) -> dict[str, AnomalyLabel]:
    return {name: terms.anomaly_label for name, terms in columns.items() if terms.anomaly_label}
