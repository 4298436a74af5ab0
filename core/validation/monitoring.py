"""What the gate lends to those who watch a live model."""

from dataclasses import replace

from .contract import ColumnTerms, Contract, Observation
from .distributions import DRIFT_CHANCE, DRIFT_SIZE, distance
from .learn import accept, afresh, overtaken
from .outcome import Outcome
from .profile import Profile


def dead_columns(outcome: Outcome) -> list[str]:
    """Those that the gate remarked on, and that are stuck or have no value at all in the new rows."""
    stuck = [name for finding in outcome.findings if finding.check == "stuck" for name in finding.columns]
    incomplete = [name for finding in outcome.findings if finding.check == "gaps" for name in finding.columns]
    return stuck + [name for name in incomplete if outcome.case and not outcome.case.profile.columns[name].count]


def contract_from(reference: Profile, columns: dict[str, ColumnTerms], earlier: Contract) -> Contract:
    """For batches to score: like the rows that a model learned from, in any number. People's rules and blocks stay."""
    observation = Observation(profile=reference.model_copy(update={"sets_volume": False}), columns=columns)
    kept = {name: terms for name, terms in earlier.terms.columns.items() if name in earlier.terms.key}
    contract = accept(replace(afresh(earlier), ledger=overtaken(earlier.ledger)), observation).with_pending(
        last_accept=None
    )
    return contract.with_terms(
        columns=contract.terms.columns | kept, key=earlier.terms.key, source_is=earlier.terms.source_is or "batches"
    )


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
