"""What must become of each row. It knows what was planted, and shares no code with the product."""

from dataclasses import dataclass, field, replace

from .feed import DEPOT, UNREADABLE, Row


@dataclass
class Entry:
    """What was decided about a row, for as long as its price and count stay."""

    is_doubted: bool = False
    block: int = 0
    decision: str = ""
    corrected_price: str = ""


@dataclass
class ModelBlock:
    fault: str
    state: str = "open"
    unit: int = 1
    was_repaired: bool = False
    # A batch has passed since it last grew.
    is_past: bool = False
    is_the_new_normal: bool = False


@dataclass
class Model:
    has_declared_key: bool
    entries: dict[tuple, Entry] = field(default_factory=dict)
    blocks: dict[int, ModelBlock] = field(default_factory=dict)
    # Whether the written rule against the depot is in the contract.
    has_rule: bool = False
    # The versions that the outlier step has seen, and by reference those that the last run published.
    screened: set[Row] = field(default_factory=set)
    published: dict[str, Row] = field(default_factory=dict)

    def entry(self, row):
        return self.entries.get(row.subject) or Entry()

    def as_published(self, row):
        return replace(row, price=price) if (price := self.entry(row).corrected_price) else row

    def is_faulty(self, row):
        return self.as_published(row).price == UNREADABLE or (self.has_rule and row.store == DEPOT)

    def own_verdict(self, row):
        entry = self.entry(row)
        state = self.blocks[entry.block].state if entry.block and not entry.decision else ""
        if entry.decision == "drop" or state == "rejected":
            return "rejected"
        if state == "open":
            return "held"
        return "quarantined" if self.is_faulty(row) or (entry.is_doubted and not entry.decision) else "published"

    def verdicts(self, rows):
        """For the source's rows, and for each last good version that must outlive a bad one."""
        verdicts, versions = {row: self.own_verdict(row) for row in rows}, {}
        for row in sorted(rows, key=lambda row: row.serial) if self.has_declared_key else ():
            versions.setdefault(row.ref, []).append(row)
        for ref, own in versions.items():
            last = self.published.get(ref)
            later = [verdicts[row] for row in own if last and row.serial > last.serial]
            if later and last not in verdicts and "published" not in later and self.own_verdict(last) == "published":
                verdicts[last] = "published"
                own = sorted([*own, last], key=lambda row: row.serial)
            good = [row for row in own if verdicts[row] == "published"]
            verdicts |= {row: "replaced" for row in own if good and row.serial < good[-1].serial}
        return verdicts

    def held(self, rows, number):
        """The rows that a block holds, less those that a later version follows."""
        latest = {row.ref: row for row in sorted(rows, key=lambda row: row.serial)}
        return [
            row
            for row in rows
            if self.entry(row).block == number and self.own_verdict(row) == "held" and latest[row.ref] == row
        ]
