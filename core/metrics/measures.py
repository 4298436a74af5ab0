"""Scores that can be computed again under any resampling of their units: rows, users or groups."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
import pandas as pd

RESAMPLES = 200
MAX_UNITS = 2000


@dataclass(frozen=True)
class Measure:
    """A metric that can be bootstrapped.

    `under(weights)` gives the score for each row of `weights`, which says how often each unit was drawn.
    """

    name: str
    higher_is_better: bool
    n_units: int
    under: Callable[[np.ndarray], np.ndarray]
    # For a score from 0 to 1: the independent cases behind it, such as anomalies or whole incidents.
    cases: int = 0

    @property
    def key(self) -> str:
        """Its name among a run's metrics, such as `ndcg_at_10`."""
        return self.name.lower().replace("@", " at ").replace("-", " ").replace(" ", "_")

    @property
    def value(self) -> float:
        return float(self.under(np.ones((1, self.n_units)))[0])

    @property
    def standard_error(self) -> float:
        draws = self.resampled()
        return float(np.nanstd(draws)) if np.isfinite(draws).any() else 0.0

    def resampled(self) -> np.ndarray:
        """The score under each bootstrap resample.

        Measures over the same units share their resamples, so that their differences are paired.
        """
        return self._resampled

    @cached_property
    def _resampled(self) -> np.ndarray:
        return self.under(_draws(self.n_units))


@lru_cache(2)
def _draws(n_units: int) -> np.ndarray:
    return np.random.default_rng(0).multinomial(n_units, np.full(n_units, 1 / n_units), RESAMPLES).astype(float)


def _units(units: np.ndarray | None, n_rows: int) -> tuple[np.ndarray, int]:
    """Each row's unit code, and the number of units.

    Past MAX_UNITS they are resampled in bundles, which gives the same standard error for less work.
    """
    codes = (np.arange(n_rows) if units is None else pd.factorize(units)[0]) % MAX_UNITS
    return codes, int(codes.max(initial=0)) + 1


def ratio_of(
    name: str, top: np.ndarray, bottom: np.ndarray, units: np.ndarray | None, higher: bool, root: bool = False
) -> Measure:
    """The measure `sum(top) / sum(bottom)`, or with `root` its square root. `higher` means that higher is better."""
    codes, count = _units(units, len(top))
    tops, bottoms = np.bincount(codes, top, count), np.bincount(codes, bottom, count)
    return Measure(
        name,
        higher,
        count,
        lambda weights: (weights @ tops / np.maximum(weights @ bottoms, 1e-12)) ** (0.5 if root else 1),
    )


def mean_of(name: str, values: np.ndarray, units: np.ndarray | None = None, *, higher: bool) -> Measure:
    """The mean of per-row values, as a measure. `higher` means that higher is better."""
    return ratio_of(name, values, np.ones(len(values)), units, higher)


def rmse(errors: np.ndarray, units: np.ndarray | None = None) -> Measure:
    return ratio_of("RMSE", errors**2, np.ones(len(errors)), units, higher=False, root=True)


def share_of(name: str, values: np.ndarray, among: np.ndarray, units: np.ndarray | None, higher: bool) -> Measure:
    """The share of the rows in the mask `among` for which `values` holds."""
    return replace(ratio_of(name, (values & among) * 1.0, among * 1.0, units, higher), cases=max(1, int(among.sum())))


@dataclass(frozen=True)
class Positives:
    """Which rows are positive, with the weights that give them their real share. It makes the measures of a ranking."""

    truth: np.ndarray
    units: np.ndarray | None = None
    weights: np.ndarray | float = 1.0
    # How many of them are independent, if not all.
    events: int | None = None

    def _counted(self, measure: Measure) -> Measure:
        return replace(measure, cases=max(1, self.events or int(self.truth.sum())))

    def roc_auc(self, scores: np.ndarray) -> Measure:
        return self._counted(roc_auc(self.truth, scores, self.units))

    def of_flags(self, flagged: np.ndarray) -> tuple[Measure, Measure, Measure]:
        """Precision, recall and F1."""
        hits, flags, positives = (rows * self.weights for rows in (self.truth & flagged, flagged, self.truth))
        precision, recall, f1 = (
            self._counted(ratio_of(name, hits, among, self.units, higher=True))
            for name, among in (("precision", flags), ("recall", positives), ("F1", (flags + positives) / 2))
        )
        return precision, recall, f1

    def average_precision(self, scores: np.ndarray) -> Measure:
        (codes, count), order = _units(self.units, len(scores)), np.argsort(-scores, kind="stable")
        codes, truth, own = codes[order], self.truth[order], np.broadcast_to(self.weights, len(scores))[order]
        # For each positive row, the last row that ties with it.
        ends = np.searchsorted(-scores[order], -scores[order][truth], "right") - 1

        def once(drawn: np.ndarray) -> float:
            weights = drawn[codes] * own
            precision = np.cumsum(weights * truth)[ends] / np.maximum(np.cumsum(weights)[ends], 1e-12)
            return float(weights[truth] @ precision / total) if (total := weights[truth].sum()) else np.nan

        return self._counted(Measure("average precision", True, count, lambda draws: np.array([*map(once, draws)])))


def roc_auc(truth: np.ndarray, scores: np.ndarray, units: np.ndarray | None = None) -> Measure:
    """ROC-AUC: the probability that a positive row scores above a negative one. A tie counts half."""
    codes, count = _units(units, len(truth))
    order = np.argsort(scores[~truth])
    negatives, negative_units, positive_units = scores[~truth][order], codes[~truth][order], codes[truth]
    below, upto = (np.searchsorted(negatives, scores[truth], side) for side in ("left", "right"))

    def once(weights: np.ndarray) -> float:
        beaten, drawn = np.append(0, np.cumsum(weights[negative_units])), weights[positive_units]
        pairs = beaten[-1] * drawn.sum()
        return float(drawn @ (beaten[below] + beaten[upto]) / 2 / pairs) if pairs else np.nan

    return Measure("ROC-AUC", True, count, lambda weights: np.array([once(row) for row in weights]))


def chance_level(like: Measure) -> Measure:
    """The ROC-AUC of random guessing, 0.5, over the same units as `like`."""
    return Measure(like.name, True, like.n_units, lambda weights: np.full(len(weights), 0.5))
