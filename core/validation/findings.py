"""What the gate says about a batch."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import pandas as pd

from ..errors import counted
from .contract import ColumnTerms, HeldBatch
from .profile import Profile

Effect = Literal["block", "quarantine", "drift"]
# The checks that a person wrote, which accepting a batch never moves.
WRITTEN = ("rule", "edited", "suite", "age")


@dataclass(frozen=True)
class Finding:
    """`message` names the column, what was found and what was expected. `rows` are positions in the source."""

    effect: Effect
    check: str
    message: str
    columns: tuple[str, ...] = ()
    rows: np.ndarray = field(default_factory=lambda: np.empty(0, int), repr=False, compare=False)
    # One for each of `rows`, if the effect is to quarantine them.
    reasons: tuple[str, ...] = field(default=(), repr=False)

    def next_step(self, name: str = "NAME") -> str:
        if self.effect != "block":
            return ""
        if self.check in WRITTEN:
            return f"Fix the data, or change the rule in the file that `sluicegate contract show {name}` names."
        if self.check in ("empty", "unusable"):
            return "Fix the export, and run again."
        return f"Fix the export, or run `sluicegate contract accept {name}` if this is the new normal."


@dataclass(frozen=True)
class Observation:
    """All that a contract can learn from one batch."""

    # None if the source had no new rows.
    profile: Profile | None
    columns: dict[str, ColumnTerms]
    key: str | None
    seen: np.ndarray
    stray: np.ndarray
    held: tuple[HeldBatch, ...]
    # The check and the columns of each finding that blocked.
    faults: tuple[tuple[str, tuple[str, ...]], ...]
    after_batches: int


@dataclass(frozen=True)
class Outcome:
    findings: tuple[Finding, ...]
    # The batch as models see it: the contract's names and types, and missing values in place of their codes.
    frame: pd.DataFrame
    row_hashes: np.ndarray
    new_rows: np.ndarray
    observation: Observation
    # The batch's own index. Where that repeats a label, rows go by position.
    labels: pd.Index | None = None

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        verdict = f"{'Passed' if self.passed else 'Blocked'}: {counted(len(self.frame), 'row')}"
        return "\n".join([verdict, *(f"  {finding.effect}: {finding.message}" for finding in self.findings)])

    @property
    def blocks(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.effect == "block"]

    @property
    def passed(self) -> bool:
        return not self.blocks

    @property
    def quarantined(self) -> dict[int, str]:
        """The reasons for each bad row, by index label."""
        reasons: dict[int, str] = {}
        for finding in self.findings:
            for row, reason in zip(finding.rows.tolist(), finding.reasons):
                reasons[row] = f"{reasons[row]}; {reason}" if row in reasons else reason
        rows = sorted(reasons)
        return dict(
            zip(rows if self.labels is None else self.labels.take(rows).tolist(), map(reasons.__getitem__, rows))
        )

    def refusing(self, reasons: dict[int, str], least_usable: float) -> Outcome:
        """Also quarantine rows that a flow can do nothing with, by position, or block if too few others are left."""
        if not reasons:
            return self
        commonest, count = Counter(reasons.values()).most_common(1)[0]
        which = "" if count == len(reasons) else f"in {count:,} of them, "
        message = f"{counted(len(reasons), 'row')} of {len(self.frame):,} cannot be used: {which}{commonest}."
        enough = len(reasons) <= (1 - least_usable) * len(self.frame)
        rows = np.array(list(reasons), dtype=int)
        finding = Finding("quarantine" if enough else "block", "unusable", message, (), rows, tuple(reasons.values()))
        return replace(self, findings=(*self.findings, finding))

    def allowing_constant(self, names: tuple[str, ...]) -> Outcome:
        """For a first batch: its contract lets these columns hold one value throughout."""
        if self.observation.after_batches:
            return self
        columns = self.observation.columns
        allowed = {name: columns[name].model_copy(update={"may_be_constant": True}) for name in names}
        return replace(self, observation=replace(self.observation, columns=columns | allowed))
