"""Whether the newest labels can be trusted: they are held against the live model, or a fit on the rows before them."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from ...errors import InputError
from ...metrics.comparison import FEW_UNITS, QUALITY_LOST, compare, quality_fell
from ...metrics.measures import Measure
from ...numeric.sampling import sample_rows
from ...predict.model import FittedPredictor
from ..label_checks import LEAST_ROWS, Labelled, LabelProfile, every_stretch, find_leak, label_doubt, newest_stretches
from ..predictor_measures import loss_of, measures_of
from ..stored_version import StoredVersion, fallen
from .base import Review

RELEARNED_ROWS = 5000


@dataclass(frozen=True)
class NewLabels:
    """All the rows, and a mask of those that `model` has not learned from, with its `estimates` for those."""

    rows: Labelled
    times: np.ndarray | None
    model: FittedPredictor
    is_new: np.ndarray
    estimates: np.ndarray
    # The positions of those that have surely come since. With no time, a test row may be an old one.
    fresh: np.ndarray

    def _stretches(self, cut: Callable[[np.ndarray, np.ndarray | None], list[np.ndarray]]) -> list[np.ndarray]:
        return cut(self.fresh, self.times) + (cut(np.flatnonzero(self.is_new), None) if self.times is None else [])

    def review(self, read: list[str], live: StoredVersion | None, relearn: Callable[[Labelled], Measure]) -> Review:
        """`read` are the candidate's columns. `relearn` gives the loss out of fold of a fit on some rows alone."""
        rows, fresh, everything = self.rows, self.fresh, np.arange(len(self.is_new))
        labels = rows.profile(fresh if len(fresh) >= LEAST_ROWS else everything).following(live and live.labels, read)
        if not (newest := self._stretches(newest_stretches)):
            return Review(labels=labels)
        old = np.flatnonzero(~self.is_new)
        if not live:
            doubt = label_doubt(rows, (), self.estimates, newest, LabelProfile(rows=len(old))) if rows.classes else ""
            return Review((doubt,) * bool(doubt), labels=labels)
        then = live.labels or (rows.take(old).profile(old[:0]) if len(old) else LabelProfile())
        # No version was checked on a column that it did not read, so a leak in one may lie further back.
        added = [name for name in read if name not in self.model.input_columns and then.rows]
        doubt = (
            label_doubt(rows, read, self.estimates, self._stretches(every_stretch), then)
            or find_leak(rows, added, every_stretch(everything, self.times) if added else (), then)
            or self._lost_quality(newest, live, relearn)
        )
        realised = ()
        if len(fresh) >= FEW_UNITS:
            realised = measures_of(self.model, self.estimates[fresh], rows.target[fresh], rows.classes)
        return Review((doubt,) * bool(doubt), realised=realised, has_judged_quality=True, labels=labels)

    def _lost_quality(
        self, stretches: list[np.ndarray], live: StoredVersion, relearn: Callable[[Labelled], Measure]
    ) -> str:
        """A doubt if the live model's quality fell, unless the world moved.

        Then those rows can be learned about as well as the earlier ones were, and the live model is still of some use.
        Wrong labels cannot.
        """
        losses = [(loss_of(self.estimates[at], self.rows.target[at]), at) for at in stretches]
        if not (live.claimed and (fell := [each for each in losses if quality_fell(live.claimed, each[0])])):
            return ""
        worst = max(loss.value - loss.standard_error for loss, _ in fell)
        as_bad = [(loss, at) for loss, at in fell if loss.value + loss.standard_error >= worst]
        loss, at = max(as_bad, key=lambda each: len(each[1]))
        rows = self.rows.take(at := at[sample_rows(len(at), RELEARNED_ROWS)])
        guess = loss_of(np.tile(rows.outcomes.mean(axis=0), (len(at), 1)), rows.target)
        if np.ptp(rows.target) and not compare(loss_of(self.estimates[at], rows.target), guess).worse:
            with suppress(InputError):
                relearned = relearn(rows)
                if relearned.value - relearned.standard_error < (1 + QUALITY_LOST) * live.claimed.value:
                    return ""
        return fallen(live, loss)
