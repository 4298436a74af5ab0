"""How much of a batch's money is in the rows that were quarantined. Those that a block holds have their own alert."""

from collections.abc import Iterator

import numpy as np

from ..errors import quoted
from ..ledger.entries import RowVerdict
from ..ledger.rows import slices
from ..numeric.positions import rows_in
from ..tables.names import amounts_among
from ..validation import Outcome

# More than this share of an amount is worth a person's attention.
MATERIAL = 0.01


def held_back(outcome: Outcome) -> Iterator[str]:
    """Of this run's rows. Amounts count by their size, so that a sale and its return do not cancel."""
    verdicts, amounts = outcome.ledger.verdicts, amounts_among(outcome.ledger.book.numbers)
    is_aside = verdicts == RowVerdict.QUARANTINED
    if not (amounts and (is_aside & outcome.new_rows).any()):
        return
    names, sums = [name for factors in amounts for name in factors], np.zeros((len(amounts), 2))
    for rows in slices(rows_in(outcome.new_rows), len(names)):
        frame = outcome.reader.batch(rows, names).frame.reindex(columns=names).astype("float64")
        for own, factors in zip(sums, amounts):
            sizes = frame[list(factors)].prod(axis=1, skipna=False).abs().to_numpy()
            own += np.nansum(sizes[is_aside[rows]]), np.nansum(sizes)
    for (aside, total), factors in zip(sums, amounts):
        if aside > MATERIAL * total:
            amount = " x ".join(map(quoted, factors))
            yield f"The new rows that were quarantined have {aside / total:.1%} of their batch's {amount}."
