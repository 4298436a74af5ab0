"""How the retraining chain splits, cleans, selects, fits and measures an anomaly model."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from ...anomaly.features import Features
from ...anomaly.model import FittedAnomalyModel
from ...anomaly.training import AnomalyData, ThresholdTarget, learn_features, train
from ...config.pipelines import AnomalyConfig
from ...errors import InputError, counted, listed, private
from ...metrics.comparison import STANDARD_ERRORS
from ...metrics.measures import chance_level, f1, mean_of, roc_auc
from ...metrics.thresholds import flag_metrics, sweep
from ...numeric.sampling import sample_rows
from ...outliers.detection import sorted_date_column
from ...outliers.training_rows import outliers_among
from ...splitting import TEST, TRAIN, VALIDATION, Split, anomaly_parts, row_keys
from ...tables.keys import unit_interval
from ...tables.labels import to_flags
from ...tables.periods import to_order
from ...tables.roles import ColumnRoles
from ..learned_rows import fingerprint_rows
from .base import IGNORED, Assessment, Fitted, Recipe, RunContext, Scores, Selection

MIN_NORMAL_ROWS = 20
# A planted anomaly has one value moved by this many standard deviations.
PLANTED_SHIFT = 8
ENOUGH_ROWS, ENOUGH_ANOMALIES = 50_000, 2000


@dataclass(frozen=True, kw_only=True)
class AnomalySelection(Selection):
    features: Features


class AnomalyRecipe(Recipe[AnomalyConfig, FittedAnomalyModel, Split, AnomalySelection]):
    constant_roles = ("label",)

    row_options = ("label",)

    @classmethod
    def for_batch(cls, config: AnomalyConfig, frame: pd.DataFrame, context: RunContext) -> Self:
        time = config.time or sorted_date_column(frame)
        recipe = cls(config, ColumnRoles.named(frame.columns, config.ignore, label=config.label, time=time), context)
        recipe.labels(frame)
        return recipe

    @property
    def n_folds(self) -> int:
        return 2

    def labels(self, frame: pd.DataFrame) -> np.ndarray:
        """1 for an anomaly, 0 for a normal row and NaN for one with no label."""
        name = self.roles.label
        return to_flags(frame[name], self.context.anomaly_labels.get(name)) if name else np.full(len(frame), np.nan)

    def split(self, frame: pd.DataFrame, fold: int = 0) -> Split:
        """Split the normal rows 60/20/20, and halve the anomalies. The second fold swaps validation and test."""
        keys, anomalous = row_keys(frame, [self.roles.label] if self.roles.label else []), self.labels(frame) == 1
        if (~anomalous).sum() < MIN_NORMAL_ROWS:
            raise InputError(
                f"There are {counted(int((~anomalous).sum()), 'normal row')}; a model needs at least {MIN_NORMAL_ROWS}."
            )
        times = to_order(frame[self.roles.time]) if self.roles.time else None
        return Split(frame, keys, *anomaly_parts(keys, anomalous, times, self.config.seed, swap=bool(fold)))

    def clean(self, parts: Split) -> Split:
        """Remove the outliers among the training rows that have no label."""
        rows = np.flatnonzero(parts.mask(TRAIN) & np.isnan(self.labels(parts.frame)))
        if len(rows) < MIN_NORMAL_ROWS or self.config.outliers == "none":
            return parts
        removed, notes = outliers_among(self.roles.features(parts.frame), rows, self.config.outliers, self.config.seed)
        return replace(parts, removed=parts.removed | removed, notes=notes)

    def _capped(self, parts: Split, rows: np.ndarray) -> np.ndarray:
        """The mask `rows`, sampled by key down to ENOUGH_ROWS, or as far as leaves ENOUGH_ANOMALIES."""
        anomalies = np.count_nonzero(self.labels(parts.frame)[rows] == 1)
        share = max(ENOUGH_ROWS / max(1, rows.sum()), ENOUGH_ANOMALIES / anomalies if anomalies else 0)
        return rows & (unit_interval(parts.keys, self.config.seed + 1) < share) if share < 1 else rows

    def _examples(self, parts: Split) -> AnomalyData:
        train_rows, held = parts.mask(TRAIN), self._capped(parts, parts.mask(VALIDATION))
        train_rows = self._capped(parts, train_rows) if self.config.method == "auto" else train_rows
        features = self.roles.features(parts.frame)
        time_blocks = None if parts.units is None else np.append(parts.units[train_rows], parts.units[held])
        return AnomalyData(features[train_rows], features[held], self.labels(parts.frame)[held] == 1, time_blocks)

    def select(self, parts: Split) -> AnomalySelection:
        examples = self._examples(parts)
        # A column that moves only in the anomalies is constant in the normal rows, and worth the most.
        # One that is always 0 counts something that should not happen. Any other, such as the year, may move on.
        both = pd.concat([examples.normal.head(1), examples.validation])
        constant = [
            name
            for name in both.columns
            if both[name].nunique(dropna=False) == examples.normal[name].nunique(dropna=False) == 1
            and not both[name].isin([0]).all()
        ]
        examples = replace(examples, normal=examples.normal.drop(columns=constant))
        features, dropped = learn_features(examples, gaussianize=self.config.gaussianize, ratios=self.config.ratios)
        kept = features.space.encoder.columns
        reasons = {
            name: f"dropped: it {why}" for name, why in (dropped | dict.fromkeys(constant, "is constant")).items()
        }
        reasons |= dict.fromkeys(self.roles.ignored, IGNORED)
        notes = (f"Constant so far, and so not watched: {listed(constant)}.",) if constant else ()
        reasons = dict.fromkeys(kept, "kept") | features.describe() | reasons
        return AnomalySelection(tuple(kept), reasons, notes, features=features)

    def fit(self, parts: Split, selection: AnomalySelection) -> Fitted[FittedAnomalyModel]:
        config = self.config
        goal = ThresholdTarget(config.false_alarm_rate, config.precision, config.recall)
        model, _, notes = train(self._examples(parts), selection.features, config.method, goal, config.seed)
        if len(parts.frame) > 3 * ENOUGH_ROWS:
            notes.append(f"A part of over {ENOUGH_ROWS:,} rows is sampled, unless it has few labelled anomalies.")
        if self.roles.label and len(kinds := parts.frame[self.roles.label][self.labels(parts.frame) == 1].unique()) > 1:
            notes.append(f"These labels are taken as anomalies: {listed(kinds, spell=private)}.")
        rows = parts.mask(TRAIN, VALIDATION)
        known = fingerprint_rows(parts, rows, model.input_columns)
        return Fitted(model, model, parts.keys[rows], tuple(notes), learned_rows=known)

    def score(self, model: FittedAnomalyModel, parts: Split, rows: np.ndarray) -> Scores | None:
        if not rows.any():
            return None
        frame = parts.frame[rows := self._capped(parts, rows)]
        scores, flags = model.anomaly_score(frame), self.labels(parts.frame)
        truth = flags[rows] == 1
        if not ((flags == 1) & (parts.part == TEST)).any():
            return Scores(
                (),
                len(frame),
                alarm_rate=float(np.mean(scores > model.threshold)),
                lacks_anomalies=bool(self.roles.label),
            )
        if truth.all() or not truth.any():
            return None
        measures = roc_auc(truth, scores), f1(truth, scores > model.threshold)
        return Scores(measures, len(frame), smallest_class=int(min(truth.sum(), (~truth).sum())))

    def assess(self, model: FittedAnomalyModel, parts: Split) -> Assessment:
        rows = self._capped(parts, parts.part == TEST)
        scored = self.score(model, parts, rows)
        if scored is None:
            return Assessment({}, None, None)
        if scored.alarm_rate is not None:
            return self._assess_unlabelled(model, parts, rows)
        anomalous = self.labels(parts.frame) == 1
        truth, scores = anomalous[rows], model.anomaly_score(parts.frame[rows])
        metrics = {"roc_auc": scored.measures[0].value, "average_precision": sweep(truth, scores).average_precision}
        metrics |= flag_metrics(truth, scores > model.threshold) | {"threshold": model.threshold}
        cautions = []
        if (
            self.roles.time
            and np.count_nonzero(
                np.diff(anomalous[np.argsort(to_order(parts.frame[self.roles.time]), kind="stable")], prepend=False)
            )
            <= 2
        ):
            cautions.append("the evidence is thin, as all anomalies are one event")
        elif truth.sum() < 10:
            cautions.append(f"the evidence is thin, with {truth.sum()} test anomalies")
        return Assessment(metrics, scored, chance_level(scored.measures[0]), cautions=tuple(cautions))

    def _assess_unlabelled(self, model: FittedAnomalyModel, parts: Split, rows: np.ndarray) -> Assessment:
        """With no labels, a model must find anomalies planted in the test rows, and hold its false-alarm rate."""
        space, rng = model.features.space, np.random.default_rng(self.config.seed)
        points = space.points(parts.frame[rows])
        scores, planted = model.score_points(points), points[sample_rows(len(points), 1000)].copy()
        columns = rng.choice(np.flatnonzero(space.numeric) if space.numeric.any() else points.shape[1], len(planted))
        planted[np.arange(len(planted)), columns] += PLANTED_SHIFT * rng.choice([-1, 1], len(planted))
        found = model.score_points(planted)
        auc = roc_auc(np.arange(len(scores) + len(found)) >= len(scores), np.append(scores, found))
        alarms = mean_of(
            "alarm rate",
            (scores > model.threshold) * 1.0,
            None if parts.units is None else parts.units[rows],
            higher=False,
        )
        allowed, fault = self.config.false_alarm_rate, ""
        if alarms.value > 2 * allowed + max(STANDARD_ERRORS * alarms.standard_error, 3 / len(scores)):
            fault = f"it raises an alarm on {alarms.value:.1%} of the held-out rows, and should on {allowed:.1%}"
        metrics = {
            "alarm_rate": alarms.value,
            "planted_roc_auc": auc.value,
            "planted_recall": float(np.mean(found > model.threshold)),
        }
        cautions = ("there are no labels, so it was tested on planted anomalies",)
        return Assessment(
            metrics | {"threshold": model.threshold},
            Scores((auc,), len(scores)),
            chance_level(auc),
            fault=fault,
            cautions=cautions,
        )
