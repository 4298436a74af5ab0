"""Catch a collapse in users or items, as when ids are cut short or replaced by a default."""

import pandas as pd

from ..errors import quoted
from .contract import Contract
from .findings import Finding
from .outcome import Outcome

COLLAPSE, MIN_DISTINCT = 5, 50


def check_entities(outcome: Outcome, frame: pd.DataFrame, contract: Contract, names: tuple[str, ...]) -> Outcome:
    """The outcome, blocked if a column has under a fifth of the distinct ids that so many rows had. More is normal."""
    if not names or (profile := outcome.observation.profile) is None:
        return outcome
    rows, distinct = len(frame), {name: int(frame[name].nunique()) for name in names}
    last, findings = next((past for past in reversed(contract.history.recent) if past.distinct), None), []
    for name, before in last.distinct.items() if last else ():
        expected = before * min(1, rows / (last.source_rows if last else 1))
        if expected >= MIN_DISTINCT and (count := distinct.get(name, before)) < expected / COLLAPSE:
            message = f"Column {quoted(name)} has collapsed to {count:,} distinct ids; the last batch had {before:,}."
            findings.append(Finding("block", "collapse", message, (name,)))
    counted = profile.model_copy(update={"source_rows": rows, "distinct": distinct})
    # An item that sells out is no segment that went missing.
    segments = [name for name in outcome.observation.segment_columns if name not in names]
    return outcome.observing(profile=counted, segment_columns=segments).adding(*findings)
