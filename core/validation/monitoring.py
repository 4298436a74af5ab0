"""What the gate lends to those who watch a live model."""

from dataclasses import replace

import numpy as np

from .contract import ColumnTerms, Contract, History
from .distributions import DRIFT_CHANCE, DRIFT_SIZE, distance
from .findings import Observation, Outcome
from .learn import accept
from .profile import Profile


def dead_columns(outcome: Outcome) -> list[str]:
    """Those that the gate remarked on, and that are stuck or have no value at all in the new rows."""
    stuck = [name for finding in outcome.findings if finding.check == "stuck" for name in finding.columns]
    incomplete = [name for finding in outcome.findings if finding.check == "gaps" for name in finding.columns]
    return stuck + [name for name in incomplete if outcome.frame[name][outcome.new_rows].isna().all()]


def contract_from(reference: Profile, columns: dict[str, ColumnTerms], earlier: Contract) -> Contract:
    """For batches to score: like the rows that a model learned from, in any number. People's rules carry over."""
    nothing = np.empty(0, np.uint64)
    observation = Observation(
        reference.model_copy(update={"sets_volume": False}), columns, None, nothing, nothing, (), (), 0
    )
    return accept(replace(earlier, history=History()), observation)


def drift_from(reference: Profile, batch: Profile) -> dict[str, float]:
    """The columns that moved by both significance and size, with how far, the farthest first."""
    moves = {
        name: distance(batch.columns[name], then)
        for name, then in reference.columns.items()
        if name in batch.columns and not then.rising
    }
    far = {
        name: shift
        for name, (shift, chance) in moves.items()
        if shift > DRIFT_SIZE and chance < DRIFT_CHANCE / len(moves)
    }
    return dict(sorted(far.items(), key=lambda move: -move[1]))
