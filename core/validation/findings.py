"""What the gate says about a batch."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from ..ledger.entries import Ledger
from .checks import CHECKS, CheckName
from .periods import Segment
from .surprises import Trace

# With `hold`, a part of the batch waits in a block, or is lacking, and the rest goes on.
Effect = Literal["block", "hold", "quarantine", "drift"]
ORDER = {"block": 0, "hold": 1, "quarantine": 2, "drift": 3}


@dataclass(frozen=True)
class Finding:
    """`message` names the column, what was found and what was expected. `rows` are positions in the source."""

    effect: Effect
    check: CheckName
    message: str
    columns: tuple[str, ...] = ()
    rows: np.ndarray = field(default_factory=lambda: np.empty(0, int), repr=False, compare=False)
    # One for each of `rows`, if each is bad in itself.
    reasons: tuple[str, ...] = field(default=(), repr=False)
    # It is about the source or its old rows, and says nothing against the new ones.
    of_source: bool = field(default=False, repr=False)

    # Of a hold: its segment, and those of its rows that show the fault.
    segment: Segment | None = field(default=None, repr=False)
    suspects: np.ndarray = field(default_factory=lambda: np.empty(0, int), repr=False, compare=False)
    # The statistic behind it, over time.
    trace: Trace | None = field(default=None, repr=False, compare=False)

    def next_step(self, name: str = "NAME", target: str = "") -> str:
        """`target` is the pipeline's name with the options that pick this finding's block."""
        if self.effect != "block":
            return ""
        if not CHECKS[self.check].accept:
            return (
                "Fix the data, or change the rule: in your rules file, or the one that `sluicegate contract show "
                f"{name}` names."
            )
        if self.check in ("empty", "unusable"):
            return "Fix the export, and run again."
        if self.check == "held":
            return f"Fix the export, or see `sluicegate contract show {name}` to accept or reject the rows."
        return f"Fix the export, or run `sluicegate contract accept {target or name}` if this is the new normal."


def blocks_among(findings: Iterable[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.effect == "block"]


def entered(ledger: Ledger, findings: Iterable[Finding]) -> Ledger:
    """The ledger with the rows that these findings quarantine."""
    for finding in (finding for finding in findings if finding.effect == "quarantine"):
        rule = ":".join((finding.check, *finding.columns)) if CHECKS[finding.check].keep else ""
        ledger = ledger.objecting(finding.rows, finding.reasons, finding.columns, rule)
    return ledger


def most_telling(findings: Iterable[Finding]) -> list[Finding]:
    """Blocks first, and one finding for a blocked column: a swap explains a change of size, which explains drift."""
    kept, explained = [], set()
    for finding in sorted(findings, key=lambda finding: (ORDER[finding.effect], CHECKS[finding.check].rank)):
        repeats = finding.columns and explained.issuperset(finding.columns) and finding.check not in ("rule", "held")
        if not repeats and finding not in kept:
            kept.append(finding)
        if finding.effect == "block":
            explained.update(finding.columns)
    return kept
