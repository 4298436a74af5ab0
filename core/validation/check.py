"""The gate for a frame in memory, with no workspace."""

from dataclasses import replace
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError
from ..ledger.rows import FrameRows
from ..tables.keys import is_among
from ..tables.values import as_frame, index_of
from .contract import Contract
from .learn import accept, blank_contract
from .outcome import Outcome


def check_contract(batch: pd.DataFrame, contract: Contract, *, now: datetime | None = None) -> Outcome:
    """Check a batch against a contract: quarantine bad rows, block a broken batch and report drift.

    Parameters
    ----------
    batch : DataFrame
        The batch.
    contract : Contract
        It is not changed.
    now : datetime, optional
        The present, for the limit `max_age_days`.

    Returns
    -------
    Outcome
        `passed` is false only if the batch is blocked. `quarantined` has the reason for each bad row by index label,
        `findings` everything that was found, and `frame` the batch as models see it.

    Examples
    --------
    >>> import pandas as pd
    >>> from sluicegate.core.validation import check_contract, learn_contract
    >>> monday = pd.DataFrame({"price": [10 + n % 17 / 4 for n in range(200)]})
    >>> outcome = check_contract(monday * 100, learn_contract(monday))
    >>> outcome.passed, outcome.findings[0].check
    (False, 'size')
    """
    outcome = _judged(batch, contract, now=now)
    return replace(outcome, labels=index if (index := index_of(batch)) is not None and index.is_unique else None)


def _judged(batch: pd.DataFrame, contract: Contract, **occasion: Any) -> Outcome:
    from .judging import Occasion, judge  # loads Great Expectations, which reading a contract does not need

    return judge(FrameRows(as_frame(batch), contract.terms.reading), contract, Occasion(**occasion))


def learn_contract(reference: pd.DataFrame) -> Contract:
    """Make a contract from a batch that you trust.

    Parameters
    ----------
    reference : DataFrame
        The batch.

    Returns
    -------
    Contract

    Examples
    --------
    >>> import pandas as pd
    >>> from sluicegate.core.validation import learn_contract
    >>> monday = pd.DataFrame({"price": [10 + n % 17 / 4 for n in range(200)]})
    >>> list(learn_contract(monday).terms.columns)
    ['price']
    """
    if not len(reference):
        raise InputError("A contract cannot be learned from a table with no rows.")
    return accept_batch(blank_contract(), reference)


def update_contract(contract: Contract, batch: pd.DataFrame) -> Contract:
    """Let the learned bounds follow a batch that passes.

    A blocked one moves no bound. Its rows are noted, so that later checks quarantine those that stay in the source.

    Parameters
    ----------
    contract : Contract
        It is not changed.
    batch : DataFrame
        The new batch.

    Returns
    -------
    Contract

    Examples
    --------
    >>> import pandas as pd
    >>> from sluicegate.core.validation import learn_contract, update_contract
    >>> monday = pd.DataFrame({"price": [10 + n % 17 / 4 for n in range(200)]})
    >>> update_contract(learn_contract(monday), monday + 0.1).history.batches
    2
    """
    from .settling import settle

    return settle(contract, check_contract(batch, contract))


def accept_batch(contract: Contract, batch: pd.DataFrame) -> Contract:
    """Take a batch as the new normal, as `sluicegate contract accept` does.

    Parameters
    ----------
    contract : Contract
        It is not changed.
    batch : DataFrame
        The batch, which may be one that the contract blocks.

    Returns
    -------
    Contract

    Examples
    --------
    >>> import pandas as pd
    >>> from sluicegate.core.validation import accept_batch, check_contract, learn_contract
    >>> monday = pd.DataFrame({"price": [10 + n % 17 / 4 for n in range(200)]})
    >>> in_cents = accept_batch(learn_contract(monday), monday * 100)
    >>> check_contract(monday * 100 + 1, in_cents).passed
    True
    """
    from .settling import settle

    if not len(batch):
        raise InputError("An empty batch cannot be accepted. Fix the export, and run again.")
    outcome = _judged(batch, _with_no_rows_held(contract), trusts_parts=True)
    taught = accept(contract, outcome.lesson)
    findings = tuple(finding for finding in outcome.findings if finding.effect != "block")
    settled = settle(taught, replace(outcome, findings=findings).observing(profile=None))
    # Rows that break a written rule in numbers are quarantined by the next check.
    ledger = settled.ledger.with_book(lessons=settled.ledger.book.lessons + 1)
    for finding in (finding for finding in outcome.blocks if finding.reasons):
        ledger = ledger.marked(finding.rows, unchecked=True)
    return replace(settled, ledger=ledger).with_pending(new_columns={})


def _with_no_rows_held(contract: Contract) -> Contract:
    """The caller hands over the very rows to accept, so they are judged as if they were new."""
    ledger = contract.ledger
    held = ledger.in_blocks("open", "mended")
    rows = ledger.rows.take(np.flatnonzero(~is_among(ledger.rows["id"], ledger.marks["id"][held])))
    ledger = replace(ledger, marks=ledger.marks[~held]).on(rows)
    return replace(contract, ledger=ledger.with_book(blocks=tuple(b for b in ledger.book.blocks if not b.holds)))
