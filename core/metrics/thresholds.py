"""Choose the score above which a row is called positive, by an exact sweep."""

from dataclasses import dataclass

import numpy as np

from .operating_point import OperatingPoint

# The false-alarm rates and the recalls whose thresholds are tried.
TRIED_RATES, TRIED_RECALLS = (0.001, 0.003, 0.01, 0.03, 0.1), (0.5, 0.7, 0.9)


@dataclass(frozen=True)
class PrecisionRecallCurve:
    """Precision and recall at a threshold just below each distinct score, highest first."""

    # Halfway to the next lower score, so that `score > threshold` flags the same rows.
    thresholds: np.ndarray
    precision: np.ndarray
    recall: np.ndarray

    @property
    def f1(self) -> np.ndarray:
        return 2 * self.precision * self.recall / np.maximum(self.precision + self.recall, 1e-12)

    @property
    def average_precision(self) -> float:
        return float(np.diff(self.recall, prepend=0) @ self.precision)

    def choose(self, precision: float | None = None, recall: float | None = None) -> float:
        """The threshold with the best F1, the most recall at `precision`, or the most precision at `recall`."""
        if precision is not None:
            objective = np.where(self.precision >= precision, 1 + self.recall + 1e-9 * self.precision, self.precision)
        elif recall is not None:
            objective = np.where(self.recall >= recall, self.precision, -1)
        else:
            objective = self.f1
        return float(self.thresholds[objective.argmax()])


def sweep(truth: np.ndarray, scores: np.ndarray, weights: np.ndarray | None = None) -> PrecisionRecallCurve:
    """The exact precision-recall curve of the scores, with optional row weights."""
    order = np.argsort(-scores, kind="stable")
    ranked, weights = scores[order], np.ones(len(scores)) if weights is None else weights[order]
    ends = np.flatnonzero(np.append(ranked[1:] != ranked[:-1], True))
    hits, flagged, levels = np.cumsum(weights * truth[order])[ends], np.cumsum(weights)[ends], ranked[ends]
    lower = np.append(levels[1:], levels[-1] - 1e-9 * (1 + abs(levels[-1])))
    return PrecisionRecallCurve(
        np.minimum((levels + lower) / 2, np.nextafter(levels, -np.inf)), hits / flagged, hits / max(hits[-1], 1e-12)
    )


def class_weights(truth: np.ndarray, share: float) -> np.ndarray:
    """Row weights under which the positive rows have this `share`. A positive row weighs 1."""
    positives = np.count_nonzero(truth)
    return np.where(truth, 1.0, positives * (1 - share) / max(share * (len(truth) - positives), 1e-12) or 1.0)


def operating_points(
    truth: np.ndarray, scores: np.ndarray, own: float, weights: np.ndarray | float = 1.0
) -> tuple[OperatingPoint, ...]:
    """At the model's `own` threshold and at others that flag other rows, from the strictest."""
    if truth.all():
        return ()
    curve, weights = sweep(truth, scores), np.broadcast_to(weights, len(scores))
    limits = np.quantile(scores[~truth], 1 - np.array(TRIED_RATES), method="higher").tolist()
    limits += [curve.choose(recall=recall) for recall in TRIED_RECALLS] if truth.any() else []
    points = {}
    for limit in (*limits, own):
        flagged = scores > limit
        caught, false, negatives = int((flagged & truth).sum()), weights[flagged & ~truth].sum(), weights[~truth].sum()
        if limit == own or (flagged & truth if truth.any() else flagged).any():
            point = OperatingPoint(
                float(limit), bool(limit == own), caught, int(truth.sum()) - caught, float(false), float(negatives)
            )
            points[int(flagged.sum())] = point
    return tuple(points[count] for count in sorted(points))
