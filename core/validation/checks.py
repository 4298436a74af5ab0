"""Every check of the gate, with all that the rest of the gate asks about it."""

from dataclasses import dataclass
from typing import Literal

CheckName = Literal[
    "empty", "columns", "lost", "age", "suite", "rule", "edited", "no key", "unreadable", "ragged", "range", "key",
    "unusable", "size", "swap", "recoded", "relation", "duplicates", "gaps", "stuck", "volume", "collapse", "absent",
    "pause", "low volume", "categories", "drift", "stale", "code", "new columns", "held", "mended", "decision",
    "no new rows",
]  # fmt: skip


@dataclass(frozen=True)
class Check:
    # The smallest thing that it can speak of, and the most that it can do.
    scope: Literal["row", "segment", "batch", "source"]
    effect: Literal["block", "quarantine", "hold", "drift"]
    # Whether a person's `keep` outweighs its verdict on a row, and whether `accept` can release its block.
    keep: bool = False
    accept: bool = True
    # Whether a row that shows its fault is wrong in itself, or may be right by chance.
    suspects: Literal["wrong", "doubtful", ""] = ""
    # Accepting it gives a column a new meaning, and so a new history.
    renews: bool = False
    # Rows that wait in a block may come to show it without any fault, as when they all ship.
    moves_on: bool = False
    # It applies to quarantined rows that are fed back in, which are no fair sample.
    on_supplements: bool = False
    # It says only that values are unusual, which in a batch to score is an anomaly model's to say.
    of_values: bool = False
    # Of two findings on one column, that with the lower rank explains the other.
    rank: int = 4


CHECKS: dict[str, Check] = {
    "empty": Check("source", "block", on_supplements=True),
    "columns": Check("batch", "block", on_supplements=True, rank=0),
    "lost": Check("source", "block", rank=0),
    "age": Check("source", "block", accept=False),
    "suite": Check("source", "block", accept=False, on_supplements=True),
    "rule": Check("row", "block", accept=False, on_supplements=True),
    "edited": Check("batch", "block", accept=False, suspects="doubtful"),
    "no key": Check("row", "block", accept=False),
    "unreadable": Check("row", "block", renews=True, on_supplements=True, rank=2),
    "ragged": Check("row", "block", keep=True, on_supplements=True),
    "range": Check("row", "quarantine", keep=True, of_values=True),
    "key": Check("row", "block", keep=True),
    "unusable": Check("row", "block"),
    "size": Check("segment", "block", suspects="wrong", renews=True, on_supplements=True, of_values=True, rank=3),
    "swap": Check("batch", "block", suspects="wrong", renews=True, of_values=True, rank=1),
    "recoded": Check("batch", "block", suspects="wrong", renews=True, moves_on=True, of_values=True),
    "relation": Check("segment", "block", suspects="wrong", of_values=True, rank=5),
    "duplicates": Check("segment", "block", suspects="wrong", rank=2),
    "gaps": Check("segment", "block", suspects="doubtful"),
    "stuck": Check("segment", "block", suspects="doubtful", moves_on=True, of_values=True),
    "volume": Check("batch", "block"),
    "collapse": Check("batch", "block"),
    "absent": Check("segment", "hold"),
    "pause": Check("batch", "hold"),
    "low volume": Check("batch", "drift"),
    "categories": Check("batch", "drift", moves_on=True),
    "drift": Check("batch", "drift", moves_on=True),
    "stale": Check("batch", "drift", moves_on=True),
    "code": Check("batch", "drift"),
    "new columns": Check("batch", "drift"),
    "held": Check("source", "block"),
    "mended": Check("source", "drift"),
    "decision": Check("row", "drift"),
    "no new rows": Check("source", "drift"),
}
WRITTEN = frozenset(name for name, check in CHECKS.items() if not check.accept)
# Their blocks hold no rows. They name what is lacking, until a batch has it.
LACKS = frozenset(name for name, check in CHECKS.items() if check.effect == "hold")
NEW_MEANING = frozenset(name for name, check in CHECKS.items() if check.renews)
