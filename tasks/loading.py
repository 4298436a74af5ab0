"""Turn a run's verdicts into a load for its output table."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from ..core.config.pipelines import CleanConfig
from ..core.errors import InputError, listed
from ..core.parameters import SourceIs
from ..core.pipelines.clean_output import FLAGS
from ..core.pipelines.loads import SURROGATE, difference, stamps_of, superseded, surrogates_of
from ..core.tables.arrow import arrow_table
from ..core.tables.stacking import stack_tables
from ..core.tables.writing import typed_rows
from ..storage.load_files import Load, LoadTerms
from ..storage.sorting import Sorter
from ..storage.state import LastLoad
from .run import Run
from .validate import Approved


class Loader:
    def __init__(self, run: Run[CleanConfig], approved: Approved[object], sorter: Sorter) -> None:
        self.run, self.sorter, self.ledger, self.now = run, sorter, sorter.ledger, approved.latest.reconciled
        self.source_is: SourceIs | None = approved.contract.terms.source_is
        book, accumulates = self.ledger.book, run.config.load == "accumulate"
        key = list(book.key) if book.key_is_declared else [SURROGATE] * accumulates
        self.stamps = stamps_of(self.ledger, sorter.rows.exact_hashes(), sorter.flags)
        self.surrogates = surrogates_of(self.ledger) if key == [SURROGATE] else self.ledger.rows["surrogate"]
        self.difference = difference(self.ledger, self.now, self.stamps, by_key=book.key_is_declared)
        count = int(np.count_nonzero(self.stamps))
        self.terms = LoadTerms(key=key, accumulates=accumulates, count=count, source=approved.ingested.types)
        if last := run.table.last_load(run.pipeline):
            self._check_follows(last)
            present = [*sorter.rows.partitions.reading.columns, *FLAGS * sorter.flags]
            self.terms.lapsed = [name for name in last.columns if name not in present and not accumulates]
        # The rows that were loaded, have left the source, and were since withdrawn by a person.
        stored, gone = approved.ingested.contract.ledger, self.difference.gone
        self.recalled = gone[stored.barred[gone]] if accumulates and len(gone) else gone[:0]
        # Whether the ledger's stamps can be of a load that knew its rows as this one does.
        self.carries_on = self.now.carries_on and last is not None and last.key == key and not run.config.force

    def _check_follows(self, last: LastLoad) -> None:
        if last.accumulates and not self.run.config.load:
            raise InputError(
                "The table has accumulated earlier batches, which a mirror would delete. "
                "Give --load accumulate, or --load mirror if that is meant."
            )
        if (
            self.terms.accumulates
            and last.after["rows"]
            and not set(last.key) <= set(self.terms.key)
            and SURROGATE not in last.key + self.terms.key
        ):
            raise InputError(
                f"The table's rows have the key {listed(last.key)}, and may repeat a narrower one. Give a new "
                "--out-table."
            )
        is_forgotten = not len(self.now.before) and self.source_is != "batches"
        if self.terms.key == [SURROGATE] and last.after["rows"] and (last.key != self.terms.key or is_forgotten):
            raise InputError(
                "With no key, the rows that the table has would be doubled. Give --key, or a new --out-table."
            )

    def write(self, path: Path, may_be_partial: bool) -> Load:
        found, is_partial, removed = self.difference, may_be_partial and self.carries_on, None
        if self.terms.accumulates or (is_partial and self.terms.key):
            is_partial &= (removed := self._removed()) is not None
        elif len(found.withdrawn) or len(found.gone) or self.ledger.rows["loaded"][found.written].any():
            is_partial = False  # with no key, rows can only be added
        positions = found.written if is_partial else np.flatnonzero(self.stamps)
        return Load.write(
            path, self._parts(positions), self.terms.model_copy(update={"is_whole": not is_partial}), removed
        )

    def _parts(self, positions: np.ndarray) -> Iterator[pa.Table]:
        start = 0
        for part in map(arrow_table, self.sorter.published_at(positions, self.run.scratch)):
            own = positions[start : (start := start + len(part))]
            yield (
                part.append_column(SURROGATE, [self.surrogates[own].view(np.int64)])
                if self.terms.key == [SURROGATE]
                else part
            )

    def _removed(self) -> pa.Table | None:
        """The keys of the rows to delete. None if there is no copy to find them in."""
        source, found = self.sorter.rows, self.difference
        if self.terms.key == [SURROGATE]:
            corrected = self.now.before["surrogate"][
                np.union1d(superseded(self.now, found.gone, self.source_is), self.recalled)
            ]
            return pa.table({SURROGATE: np.append(self.surrogates[found.withdrawn], corrected).view(np.int64)})
        wanted = self.recalled if self.terms.accumulates else found.gone
        if (gone := source.earlier(wanted) if len(wanted) else []) is None and not self.terms.accumulates:
            return None
        tables = [part.read(source.partitions.options, source.partitions.reading) for part in gone or ()]
        tables += [source.take(found.withdrawn)] if len(found.withdrawn) else []
        if not tables:
            return pa.table({})
        table = stack_tables([each.take(np.arange(len(each)), self.terms.key) for each in tables])
        return arrow_table(typed_rows(table, np.arange(len(table))))


def stage_load(run: Run[CleanConfig], approved: Approved[object], sorter: Sorter) -> str:
    loader = Loader(run, approved, sorter)
    approved.enter_load(loaded=loader.stamps, surrogate=loader.surrogates)
    run.stage_load(loader.write)
    return run.table.out
