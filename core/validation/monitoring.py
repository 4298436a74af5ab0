"""What the gate lends to those who watch a live model."""

from dataclasses import replace

import numpy as np
import pandas as pd

from .contract import ColumnTerms, Contract, Observation
from .distributions import DRIFT_CHANCE, DRIFT_SIZE, distance
from .learn import accept, afresh, overtaken
from .outcome import Outcome
from .profile import Profile

# A batch of under a day is compared with its own hours, if the model learned from so many days.
LEAST_DAYS, HOURLY_LEVELS = 2, (0.01, 0.99)
# It is like them unless this share of its values is outside what those hours had.
OUTSIDE = 0.3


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


def hourly_spans(frame: pd.DataFrame, times: pd.Series | None) -> dict[str, list[tuple[float, float] | None]]:
    """For each column of numbers, the span of its values in each hour of the day."""
    if times is None or times.dt.normalize().nunique() < LEAST_DAYS or times.dt.hour.nunique() < 2:
        return {}
    hours = frame.select_dtypes("number").astype("float64").groupby(times.dt.hour.to_numpy())
    lows, highs = (hours.quantile(level).reindex(range(24)) for level in HOURLY_LEVELS)
    return {
        str(name): [(low, high) if low == low else None for low, high in zip(lows[name], highs[name])] for name in lows
    }


def in_their_cycle(
    frame: pd.DataFrame, times: pd.Series | None, spans: dict[str, list[tuple[float, float] | None]]
) -> set[str]:
    """The columns of a batch of under a day whose values are those that its hours had, whatever the whole day's are."""
    if times is None or times.hasnans or times.max() - times.min() > pd.Timedelta(hours=18):
        return set()

    def fits(name: str) -> bool:
        low, high = np.array([span or (np.nan, np.nan) for span in spans[name]])[times.dt.hour.to_numpy()].T
        values = frame[name].to_numpy("float64", na_value=np.nan)
        is_known = ~np.isnan(values + low)
        return bool(is_known.any() and ((values < low) | (values > high))[is_known].mean() <= OUTSIDE)

    return {name for name in spans if name in frame and frame[name].dtype.kind in "iuf" and fits(name)}
