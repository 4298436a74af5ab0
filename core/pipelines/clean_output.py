"""A partition as the ledger has it: the rows to publish, those to quarantine, and the log of changed cells."""

import json
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from ..ledger.entries import FLAG, NOTABLE, Ledger, RowVerdict
from ..tables.quarantine import beside, origin_of, quarantine_rows
from ..tables.review import with_rows_edited
from ..tables.sheet import cell_text
from ..tables.table import Table

FLAGS = ("is_outlier", "outlier_reason")


@dataclass(frozen=True)
class Orders:
    """What to do with the rows of one partition, by position in it. Nothing else decides what it gives."""

    # The rows that are not published.
    omitted: list[int]
    # The reason and label of each row for the quarantine file.
    quarantined: dict[int, tuple[str, int]]
    corrections: dict[int, str]
    # The reason and remedy of each outlier that stays.
    remedies: dict[int, tuple[str, str]]
    repairs: dict[int, str]

    @property
    def noted(self) -> np.ndarray:
        """The rows that the quarantine file or the log of changes needs."""
        return np.array(sorted({*self.quarantined, *self.corrections, *self.new_cells}), dtype=int)

    def only(self, rows: np.ndarray) -> Orders:
        """For a table of just these."""

        def moved[T](facts: dict[int, T]) -> dict[int, T]:
            own = np.array(list(facts), dtype=int)
            own = own[np.isin(own, rows)]
            return dict(zip(np.searchsorted(rows, own).tolist(), map(facts.__getitem__, own.tolist())))

        omitted = np.flatnonzero(np.isin(rows, self.omitted)).tolist()
        return Orders(
            omitted, moved(self.quarantined), moved(self.corrections), moved(self.remedies), moved(self.repairs)
        )

    def corrected(self, table: Table) -> Table:
        edits = pd.Series(self.corrections, dtype=object).reindex(range(len(table)), fill_value="")
        return with_rows_edited(table, edits.tolist()) if self.corrections else table

    def quarantine(self, table: Table) -> pd.DataFrame:
        """Of the `corrected` table."""
        reasons, labels = zip(*self.quarantined.values()) if self.quarantined else ((), ())
        rows = table.take(np.array(list(self.quarantined), dtype=int))
        return quarantine_rows(rows, reasons, np.array(labels, dtype=np.uint64))

    def published(self, table: Table) -> tuple[Table, np.ndarray]:
        """The `corrected` table with its cells clipped, imputed or repaired, and which rows stay."""
        edits = [""] * len(table) if self.new_cells else []
        for row, cells in self.new_cells.items():
            edits[row] = json.dumps({name: new or None for name, (new, _) in cells.items()})
        return with_rows_edited(table, edits), np.delete(np.arange(len(table)), self.omitted)

    @property
    def new_cells(self) -> dict[int, dict[str, list[str]]]:
        """By row and column: the new text, and the reason."""
        found = {row: json.loads(cells) for row, cells in self.repairs.items()}
        for row, (reason, remedy) in self.remedies.items():
            for name, (_, new) in json.loads(remedy).items() if remedy != FLAG else ():
                found.setdefault(row, {})[name] = [cell_text(new), reason]
        return found

    def with_flags(self, rows: pd.DataFrame, positions: np.ndarray) -> pd.DataFrame:
        reasons = pd.Series({row: reason for row, (reason, _) in self.remedies.items()}, dtype="str")
        reasons = reasons.reindex(positions).reset_index(drop=True)
        return beside(rows, {}, dict(zip(FLAGS, (reasons.notna(), reasons))))

    def change_log(self, table: Table) -> pd.DataFrame:
        """Of the table as the source has it: what people corrected, and what was clipped, imputed or repaired."""
        omitted, corrected = set(self.omitted), self.corrected(table)
        typed = {
            row: {name: [new, "a person corrected it"] for name, new in json.loads(cells).items()}
            for row, cells in self.corrections.items()
            if row not in omitted
        }
        logs = [_changes(table, typed), _changes(corrected, self.new_cells)]
        log = pd.concat(logs, ignore_index=True).sort_values("row", kind="stable", ignore_index=True)
        return beside(log.drop(columns="row").astype("str"), origin_of(table, log["row"].to_numpy(int)), {})


def _changes(table: Table, cells: dict[int, dict[str, list[str]]]) -> pd.DataFrame:
    lines = [
        (row, name, None, *change) for row, own in cells.items() for name, change in own.items() if name in table.values
    ]
    log = pd.DataFrame(lines, columns=["row", "column", "old", "new", "reason"], dtype=object)
    for name, own in log.groupby("column"):
        log.loc[own.index, "old"] = list(
            map(cell_text, table.cells_at(str(name), own["row"].to_numpy(int)).to_pylist())
        )
    return log


def orders_for(ledger: Ledger, edges: np.ndarray, reasons: dict[int, str]) -> list[Orders]:
    """For each partition. `reasons` are those of the rows for the quarantine file, by position in the source."""
    marks, omitted = ledger.marks, np.flatnonzero(ledger.verdicts != RowVerdict.PUBLISHED)
    quarantined = np.array(sorted(reasons), dtype=int)
    corrected, stay = (
        ledger.where(marks["corrections"] != ""),
        ledger.where(ledger.outliers & ~np.isin(marks["remedy"], ["", NOTABLE])),
    )
    stay = stay[ledger.verdicts[stay] == RowVerdict.PUBLISHED]
    repaired = ledger.where(marks["repairs"] != "")
    repaired = repaired[ledger.verdicts[repaired] == RowVerdict.PUBLISHED]
    parts = [
        (
            quarantined,
            list(zip(map(reasons.__getitem__, quarantined.tolist()), ledger.marks_at(quarantined)["label"].tolist())),
        ),
        (corrected, ledger.marks_at(corrected)["corrections"].tolist()),
        (stay, ledger.marks_at(stay)[["doubt", "remedy"]].tolist()),
        (repaired, ledger.marks_at(repaired)["repairs"].tolist()),
    ]

    def within(rows: np.ndarray, start: int, stop: int) -> slice:
        return slice(*np.searchsorted(rows, [start, stop]))

    return [
        Orders(
            (omitted[within(omitted, start, stop)] - start).tolist(),
            *(
                dict(zip((rows[own := within(rows, start, stop)] - start).tolist(), facts[own]))
                for rows, facts in parts
            ),
        )
        for start, stop in pairwise(edges.tolist())
    ]
