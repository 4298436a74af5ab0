"""A feed of orders, and the files that it is exported to."""

import os
import time
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from itertools import count
from pathlib import Path

DAILY_ROWS = 40
COLUMNS = ("ref", "day", "store", "status", "price", "count", "weight")
STORES, DEPOT = ("north", "south", "east"), "depot"
UNREADABLE = "ask"


@dataclass(frozen=True)
class Row:
    """Its cells are text, as they stand in the export."""

    ref: str
    day: str
    store: str
    status: str
    price: str
    count: str
    weight: str
    # What a cent is in its price, what was planted in it, and its place in the order of arrival.
    unit: int = field(default=1, compare=False)
    flaw: str = field(default="", compare=False)
    serial: int = field(default=0, compare=False)

    @property
    def cells(self):
        return tuple(getattr(self, name) for name in COLUMNS)

    @property
    def subject(self):
        """The row, and the cells that verdicts are about. A change of status leaves it as it is."""
        return self.ref, self.price, self.count


def price(random, unit, factor=1):
    return f"{random.randint(1000, 3000) * unit * factor / 100:.2f}"


class Feed:
    def __init__(self, folder: Path, id_column: str):
        self.folder, self.header = folder, ",".join((id_column, *COLUMNS[1:]))
        self.days: dict[int, list[Row]] = {}
        self.today, self.serials, self.written = 0, count(1), {}

    @property
    def rows(self):
        return [row for day in sorted(self.days) for row in self.days[day]]

    def order(self, random, day, unit):
        serial, quantity = next(self.serials), random.randint(1, 5)
        cells = random.choice(STORES), random.choice(("paid", "open")), price(random, unit), str(quantity)
        weight = f"{2 * quantity + random.uniform(0, 2):.2f}"
        return Row(f"A{serial:06d}", str(date(2026, 1, 1) + timedelta(day)), *cells, weight, unit, "", serial)

    def version(self, row, **changes):
        return replace(row, serial=next(self.serials), **changes)

    def add_day(self, random, unit):
        self.today += 1
        self.days[self.today] = [self.order(random, self.today, unit) for _ in range(DAILY_ROWS)]
        return self.days[self.today]

    def edit(self, old, new=None):
        """In place. With no new version, the row is deleted."""
        for rows in self.days.values():
            if old in rows:
                rows[(at := rows.index(old)) : at + 1] = [new] if new else []

    def export(self, as_folder):
        """Returns the source. A file is written only if it changes, and is dated back so that no run waits for it."""
        files = (
            {f"daily/{day:04d}.csv": rows for day, rows in self.days.items()} if as_folder else {"all.csv": self.rows}
        )
        for name in [name for name in self.written if as_folder and name.startswith("daily") and name not in files]:
            (self.folder / name).unlink()
            del self.written[name]
        for name, rows in files.items():
            if self.written.get(name) != (text := "\n".join([self.header, *(",".join(r.cells) for r in rows), ""])):
                (path := self.folder / name).parent.mkdir(parents=True, exist_ok=True)
                path.write_text(text)
                os.utime(path, (time.time() - 10,) * 2)
                self.written[name] = text
        return self.folder / ("daily" if as_folder else "all.csv")
