"""An earlier version of a model, as a candidate is compared with it."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ..errors import figure
from ..metrics.comparison import ClaimedScore
from ..metrics.measures import Measure
from ..tables.keys import is_among
from .fitted_model import FittedModel
from .label_checks import LabelProfile
from .learned_rows import LearnedRows
from .result import ClaimCheck


@dataclass(frozen=True)
class Claims:
    """A version's scores in its own test, and where it expected them next."""

    version: int
    metrics: dict[str, float | None] = field(default_factory=dict)
    intervals: dict[str, tuple[float, float]] = field(default_factory=dict)

    def checked(self, realised: tuple[Measure, ...]) -> list[ClaimCheck]:
        return [
            ClaimCheck(
                version=self.version,
                measure=each.key,
                claimed=claimed,
                interval=self.intervals.get(each.key),
                realised=each.value,
            )
            for each in realised
            if (claimed := self.metrics.get(each.key)) is not None and np.isfinite(each.value)
        ]


@dataclass(frozen=True)
class StoredVersion:
    """Its tested fit with the keys that that learned from, and the fit that went live."""

    model: FittedModel
    final: FittedModel
    learned: np.ndarray
    claims: Claims
    claimed: ClaimedScore | None = None
    labels: LabelProfile | None = None
    learned_rows: LearnedRows | None = None
    # The keys of the further rows that `final` learned from.
    refitted: np.ndarray = field(default_factory=lambda: np.empty(0, np.uint64))
    # The options that it was trained with.
    options: dict[str, Any] = field(default_factory=dict)

    @property
    def version(self) -> int:
        return self.claims.version

    @property
    def had_labels(self) -> bool:
        """Whether its test had labelled positives."""
        return "f1" in self.claims.metrics

    def has_learned(self, frame: pd.DataFrame, keys: np.ndarray) -> np.ndarray:
        """A mask of the rows that `final` learned from: by their values if it can, as keys may start again."""
        if self.learned_rows and self.learned_rows.can_read(frame):
            return self.learned_rows.contains(frame, with_refit=True)
        return is_among(keys, np.append(self.learned, self.refitted))


@dataclass(frozen=True)
class UnreadableVersion:
    """An earlier version that this release cannot load, although it is whole."""

    version: int
    reason: str


def fallen(live: StoredVersion, now: Measure) -> str:
    """That its quality fell, in words."""
    then = figure(live.claimed.value) if live.claimed else "more"
    return (
        f"live version {live.version} has {now.name} {figure(now.value)} on new rows and had {then} in its own test: "
        "either the world or the labels changed"
    )
