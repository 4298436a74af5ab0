"""Watch a predictor: its measures where the target has arrived, and whether the labels can be trusted."""

from dataclasses import replace

import numpy as np

from ...metrics.comparison import FEW_UNITS
from ...metrics.measures import Measure
from ...predict.model import FittedPredictor
from ...tables.names import match_names
from ...tables.periods import to_order
from ...tables.values import positions_in, to_numbers, to_text
from ..label_checks import Labelled, LabelProfile, every_stretch, label_doubt
from ..predictor_measures import in_classes, loss_of, measures_of
from .base import SEGMENT_ROWS, Monitor, ScoredBatch, Signals, Watched


class PredictorMonitor(Monitor[FittedPredictor]):
    label_option = "target"

    def signals(self, model: FittedPredictor, version: Watched, batch: ScoredBatch) -> Signals:
        scores, labels, classes = model.score(batch.frame), batch.labels, model.classes
        if labels is None:
            return Signals(scores)
        estimates = scores.iloc[:, 1 if classes else 0 :].to_numpy(float)
        if classes:
            target = positions_in(np.array([name.casefold() for name in classes]), to_text(labels).str.casefold())
            target = np.where(labels.isna(), np.nan, np.where(target < 0, len(classes), target))
        else:
            target = to_numbers(labels)[0]
        if not (rows := ~np.isnan(target) & batch.is_passed & np.logical_not(batch.is_unjudged)).any():
            return Signals(scores)
        classes += ("(another label)",) * bool(classes and (target[rows] == len(classes)).any())
        labelled, estimates = (
            Labelled(batch.frame[rows], target[rows], classes),
            in_classes(model, estimates[rows], classes),
        )
        time = next(iter(match_names([version.options.get("time") or ""], batch.frame.columns).values()), None)
        stretches = every_stretch(np.arange(rows.sum()), to_order(labelled.features[time]) if time else None)
        then = version.stored.labels or LabelProfile()
        doubt = label_doubt(
            labelled, [name for name in then.strengths if name in batch.frame], estimates, stretches, then
        )
        realised = measures_of(model, estimates, labelled.target, classes)

        def lead_among(mask: np.ndarray) -> Measure | None:
            own = mask[rows]
            return loss_of(estimates[own], labelled.target[own]) if own.sum() >= SEGMENT_ROWS else None

        found = Signals(scores, doubts=(doubt,) * bool(doubt), realised=realised, lead_among=lead_among)
        return replace(found, is_conclusive=len(estimates) >= FEW_UNITS)
