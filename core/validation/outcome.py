"""The gate's verdict on a source, with all that the contract needs to take it in."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from ..errors import counted
from ..ledger.absence import Absence
from ..ledger.book import Fault
from ..ledger.entries import Ledger
from ..ledger.reconciling import Reconciled
from .batch import Reader
from .case import Case
from .contract import Observation
from .findings import Finding, blocks_among, entered


@dataclass(frozen=True)
class Outcome:
    findings: tuple[Finding, ...]
    # The verdict on each row of the source, if the run passes.
    ledger: Ledger
    reader: Reader
    reconciled: Reconciled
    absence: Absence
    # The rows that are held if it does not.
    unjudged: np.ndarray
    # A mask of the rows that had no verdict, or were released since the last run.
    new_rows: np.ndarray
    # The rows that the contract learns from, and what it learns.
    case: Case | None
    observation: Observation
    # The caller's own index. Where that repeats a label, rows go by position.
    labels: pd.Index | None = None
    # For each block that holds a part of the batch, what accepting it would teach.
    lessons: Mapping[int, Observation] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        verdict = f"{'Passed' if self.passed else 'Blocked'}: {counted(self.reconciled.n_source, 'row')}"
        return "\n".join([verdict, *(f"  {finding.effect}: {finding.message}" for finding in self.findings)])

    @property
    def blocks(self) -> list[Finding]:
        return blocks_among(self.findings)

    @property
    def passed(self) -> bool:
        return not self.blocks

    @property
    def faults(self) -> tuple[Fault, ...]:
        return tuple((finding.check, finding.columns) for finding in self.blocks)

    @property
    def lesson(self) -> Observation:
        """What accepting the batch would teach."""
        return self.observation.model_copy(update={"faults": self.faults})

    @property
    def batch(self) -> int | None:
        """The number of the batch that the new rows make, if there are any."""
        return self.ledger.book.batches + 1 if self.reconciled.new.any() else None

    @cached_property
    def frame(self) -> pd.DataFrame:
        """The source as models see it: the contract's names and types, and missing values in place of their codes."""
        frame = self.reader.frame(np.arange(len(self.ledger)))
        return frame if self.labels is None else frame.set_axis(self.labels)

    @property
    def quarantined(self) -> dict[int, str]:
        """The reason for each row that is set aside, by index label."""
        rows = np.flatnonzero(self.ledger.set_aside)
        labels = rows if self.labels is None else self.labels.take(rows)
        return dict(zip(labels.tolist(), self.ledger.reasons(rows)))

    def observing(self, **changes: object) -> Outcome:
        return replace(self, observation=self.observation.model_copy(update=changes))

    def adding(self, *findings: Finding) -> Outcome:
        """With a flow's own findings."""
        return replace(self, findings=(*self.findings, *findings), ledger=entered(self.ledger, findings))

    def refusing(self, reasons: dict[int, str], among: int, least_usable: float) -> Outcome:
        """Also quarantine rows that a flow can do nothing with, by position, or block if too few others are left."""
        if not reasons:
            return self
        commonest, count = Counter(reasons.values()).most_common(1)[0]
        which = "" if count == len(reasons) else f"in {count:,} of them, "
        message = f"{counted(len(reasons), 'row')} of {among:,} cannot be used: {which}{commonest}."
        effect = "quarantine" if len(reasons) <= (1 - least_usable) * among else "block"
        return self.adding(Finding(effect, "unusable", message, (), np.array(list(reasons)), tuple(reasons.values())))

    def allowing_constant(self, names: tuple[str, ...]) -> Outcome:
        """For a first batch: its contract lets these columns hold one value throughout."""
        if self.reader.contract.history.batches or not (columns := self.observation.columns):
            return self
        allowed = {name: columns[name].model_copy(update={"may_be_constant": True}) for name in names}
        return self.observing(columns=columns | allowed)

    def screened(self, ledger: Ledger) -> Outcome:
        """After the outlier step, whose outliers teach the contract nothing either, unless they are only notable."""
        outcome, before = replace(self, ledger=ledger), self.observation.profile
        outlying = np.zeros(len(ledger), bool)
        outlying[ledger.where(ledger.outliers & ~ledger.precedents)] = True
        if not (self.case and before and outlying[self.case.sampled].any()):
            return outcome
        after = self.case.profile_without(outlying | self.case_faults)
        return outcome.observing(profile=before.model_copy(update={"columns": after.columns})) if after else outcome

    @property
    def case_faults(self) -> np.ndarray:
        """A mask of the rows that the gate set aside. One that a flow cannot use is still what the source sends."""
        faults = self.ledger.barred.copy()
        for finding in (finding for finding in self.findings if finding.check == "unusable"):
            faults[finding.rows] = False
        return faults
