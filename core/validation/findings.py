"""What the gate says about a batch."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from ..ledger.entries import Ledger

Effect = Literal["block", "quarantine", "drift"]
# The checks that a person wrote or chose, which accepting a batch never moves.
WRITTEN = ("rule", "edited", "suite", "age", "no key")
# The checks whose verdict on a row a person's `keep` outweighs.
LEARNED = ("range", "key", "ragged")
ORDER = {"block": 0, "quarantine": 1, "drift": 2}


@dataclass(frozen=True)
class Finding:
    """`message` names the column, what was found and what was expected. `rows` are positions in the source."""

    effect: Effect
    check: str
    message: str
    columns: tuple[str, ...] = ()
    rows: np.ndarray = field(default_factory=lambda: np.empty(0, int), repr=False, compare=False)
    # One for each of `rows`, if each is bad in itself.
    reasons: tuple[str, ...] = field(default=(), repr=False)
    # It is about the source or its old rows, and says nothing against the new ones.
    of_source: bool = field(default=False, repr=False)

    def next_step(self, name: str = "NAME", target: str = "") -> str:
        """`target` is the pipeline's name with the options that pick this finding's block."""
        if self.effect != "block":
            return ""
        if self.check in WRITTEN:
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
        rule = ":".join((finding.check, *finding.columns)) if finding.check in LEARNED else ""
        ledger = ledger.objecting(finding.rows, finding.reasons, finding.columns, rule)
    return ledger


def most_telling(findings: Iterable[Finding]) -> list[Finding]:
    """Blocks first, and one finding for a blocked column: a swap explains a change of size, which explains drift."""
    rank = {"lost": 0, "columns": 0, "swap": 1, "unreadable": 2, "duplicates": 2, "size": 3}
    kept, explained = [], set()
    for finding in sorted(findings, key=lambda finding: (ORDER[finding.effect], rank.get(finding.check, 4))):
        repeats = finding.columns and explained.issuperset(finding.columns) and finding.check not in ("rule", "held")
        if not repeats and finding not in kept:
            kept.append(finding)
        if finding.effect == "block":
            explained.update(finding.columns)
    return kept
