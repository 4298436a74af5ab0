"""The rows of a batch that a live model can score, and those of their labels that it can be judged by."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np

from ...errors import counted
from ...ledger.entries import RowVerdict
from ...splitting import row_keys
from ...tables.encoding import DAY
from ...tables.names import match_names
from ...tables.table import Table
from ...tables.values import to_measure
from ...validation import Outcome
from ...validation.calendars import time_column
from ..stored_version import StoredVersion
from .base import ScoredBatch, Watched

BLOCKED = "the batch is blocked"


@dataclass(frozen=True)
class Scorable:
    """`places` are the rows' positions in `table`."""

    table: Table | None
    places: np.ndarray
    batch: ScoredBatch
    # Why the gate would not pass each, if it would not.
    verdicts: np.ndarray
    arrived: int
    notes: tuple[str, ...]


def scorable_rows(outcome: Outcome, columns: Sequence[str]) -> Scorable:
    """All but those that cannot be read in these columns, that a person dropped, or that a later version replaced."""
    ledger, n_source = outcome.ledger, outcome.reconciled.n_source
    is_wanted = ~np.isin(ledger.verdicts, (RowVerdict.REPLACED, RowVerdict.REJECTED))
    is_wanted[n_source:] &= ledger.published[n_source:]
    read = outcome.reader.batch(rows := np.flatnonzero(is_wanted))
    is_read = ~np.any(
        [
            np.zeros(len(rows), bool),
            *(read.unreadable.get(name, False) | np.zeros(len(rows), bool) for name in columns),
        ],
        axis=0,
    )
    is_read[[*read.table.malformed] if read.table else []] = False
    rows, frame = rows[is_read], read.frame[is_read].reset_index(drop=True)
    is_passed = ledger.published[rows] & (outcome.passed or ~np.isin(rows, outcome.unjudged))
    verdicts = np.where(is_passed, "", BLOCKED).astype(object)
    verdicts[ledger.barred[rows]] = ledger.reasons(rows[ledger.barred[rows]])
    # With no new rows, the last batch is judged again, so a model that did not fit it is not said to fit now.
    is_new, batches = outcome.new_rows[rows], ledger.rows["batch"][rows]
    is_first_seen = is_new & ~outcome.reconciled.revised[rows]
    latest = is_new if is_new.any() else batches == batches.max(initial=0)
    batch = ScoredBatch(frame, latest, is_first_seen, is_passed, times=time_column(frame))
    unread = int((~is_read).sum())
    notes = (f"{counted(unread, 'row')} could not be read, and got no score.",) * bool(unread)
    return Scorable(read.table, np.flatnonzero(is_read), batch, verdicts, int(is_new.sum()), notes)


def labelled(
    batch: ScoredBatch, version: Watched, learners: Sequence[StoredVersion], option: str | None, now: datetime
) -> ScoredBatch:
    """With its labels, if it has the column that the training `option` names."""
    frame, wanted = batch.frame, version.options.get(option or "") or ""
    if not (name := match_names([wanted], frame.columns).get(wanted)):
        return batch
    keys, codes = row_keys(frame, [name]), version.training.missing_codes
    is_unjudged = np.any([each.has_learned(frame, keys) for each in learners], axis=0)
    time = next(iter(match_names([version.options.get("time") or ""], frame.columns).values()), None)
    times = frame[time] if time else batch.times
    if (delay := (version.options.get("label_delay_days") or 0) * DAY) and times is not None:
        # A batch that is shorter than the delay does not show when it was made.
        seconds = to_measure(times, "date")[0]
        newest = np.nanmax(seconds) if np.nanmax(seconds) - np.nanmin(seconds) > delay else np.inf
        is_unjudged |= seconds > min(newest, now.timestamp()) - delay
    labels = frame[name].mask(frame[name].isin(codes.get(match_names([name], codes).get(name, ""), [])))
    return replace(batch, labels=labels, is_unjudged=is_unjudged)
