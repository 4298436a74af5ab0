"""Sort a source's rows into the quarantine file, the log of changes and the output, a part at a time."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from ..core.ledger.entries import Ledger
from ..core.ledger.rows import slice_rows
from ..core.numeric.distributed import distributed_map
from ..core.pipelines.clean_output import Orders, orders_for
from ..core.tables.table import Table
from .outputs import TEXT_SUFFIXES, rows_for
from .partition_rows import is_whole, read_pieces, write_piece
from .partition_tables import InMemory
from .partitions import Partition
from .source_rows import SourceRows

LISTS = ("quarantine", "changes")


def _listed(table: Table, orders: Orders) -> dict[str, pd.DataFrame]:
    return {"quarantine": orders.quarantine(orders.corrected(table)), "changes": orders.change_log(table)}


def _clean(table: Table, orders: Orders, out: str, flags: bool) -> pd.DataFrame:
    after, kept = orders.published(orders.corrected(table))
    rows = rows_for(out, after, kept)
    return orders.with_flags(rows, kept) if flags else rows


@dataclass(frozen=True)
class Sorter:
    rows: SourceRows
    ledger: Ledger
    # For each row of the quarantine file.
    reasons: dict[int, str]
    # The output, whose suffix says how to spell its rows, and whether it flags outliers.
    out: str
    flags: bool

    @cached_property
    def orders(self) -> list[Orders]:
        return orders_for(self.ledger, self.rows.edges, self.reasons)

    def pieces(self, with_clean: bool) -> Callable[[str], Iterable[pd.DataFrame]]:
        """The rows for "quarantine", "changes" and, if asked for, "clean"."""
        parts, frames = self.rows.partitions.parts, {}
        [whole] = orders_for(self.ledger, self.rows.edges[[0, -1]], self.reasons)
        if not isinstance(parts[0], Partition) and len(noted := whole.noted) <= slice_rows(len(self.rows.kinds)):
            frames = _listed(self.rows.take(noted), whole.only(noted))
        if with_clean and len(parts) == 1 and isinstance(parts[0], InMemory):
            frames["clean"] = _clean(parts[0].table, whole, self.out, self.flags)
        places = self._cached([name for name in (*LISTS, *["clean"] * with_clean) if name not in frames])
        return lambda name: [frames[name]] if name in frames else read_pieces([place / name for place in places])

    def _cached(self, names: list[str]) -> list[Path]:
        """What a part gives is kept, and is made again only if the part or its orders have changed."""
        if not names:
            return []
        rows, partitions, out, flags = self.rows, self.rows.partitions, self.out, self.flags
        # A last good version that is not needed is never read.
        useful = [
            at for at, own in enumerate(self.orders) if len(own.omitted) < np.diff(rows.edges)[at] or own.quarantined
        ]
        form = out.lower().endswith(TEXT_SUFFIXES), flags
        jobs = [(at, self.orders[at], rows.cache.place(rows.basis(at), form, self.orders[at])) for at in useful or [0]]

        def sort_one(job: tuple[int, Orders, Path]) -> None:
            table, (_, own, place) = partitions[job[0]], job
            frames = _listed(table, own) if set(LISTS) & set(names) else {}
            for name, frame in (
                frames | ({"clean": _clean(table, own, out, flags)} if "clean" in names else {})
            ).items():
                write_piece(frame, place / name)

        lacking = [job for job in jobs if not all(is_whole(job[2] / name) for name in names)]
        list(distributed_map("sort a partition", sort_one, lacking))
        return [place for *_, place in jobs]

    def published_at(self, positions: np.ndarray, scratch: Path) -> Iterator[pd.DataFrame]:
        """These rows as the output gets them, with one type for each column. There is always a first frame."""
        rows, partitions, out, flags = self.rows, self.rows.partitions, self.out, self.flags
        if len(positions) <= slice_rows(len(rows.kinds)) and not isinstance(partitions.parts[0], Partition):
            [whole] = orders_for(self.ledger, rows.edges[[0, -1]], {})
            return iter([_clean(rows.take(positions), whole.only(positions), out, flags)])
        wanted = list(rows.by_partition(positions)) or [(len(partitions.parts) - 1, positions)]
        jobs = [(at, own, self.orders[at].only(own), scratch / f"load-{at}") for at, own in wanted]
        if len(jobs) == 1:
            return iter([_clean(partitions[jobs[0][0]].take(jobs[0][1]), jobs[0][2], out, flags)])

        def sort_one(job: tuple[int, np.ndarray, Orders, Path]) -> None:
            write_piece(_clean(partitions[job[0]].take(job[1]), job[2], out, flags), job[3])

        list(distributed_map("sort a partition", sort_one, jobs))
        return read_pieces([place for *_, place in jobs])
