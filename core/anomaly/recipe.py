"""How the retraining chain splits, cleans, selects, fits and measures an anomaly model."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..config.pipelines import AnomalyConfig
from ..errors import InputError, counted, listed
from ..evaluate.measures import chance, f1, mean_of, roc_auc
from ..evaluate.recipe import IGNORED, Assessment, Fitted, Recipe, Scores, Selection
from ..evaluate.splits import TEST, TRAIN, VALIDATION, Parts, acquaintance_with, fifth_of, row_keys, stretch_of
from ..evaluate.thresholds import flag_metrics, sweep
from ..outliers.survey import sorted_date_column
from ..outliers.training_rows import outliers_among
from ..sampling import sample_rows
from ..tables.keys import unit_interval
from ..tables.labels import to_flags
from ..tables.names import find_column
from ..tables.periods import to_order
from .model import FrozenAnomalyModel
from .training import Examples, Goal, learn_features, train

STRETCHES = 20
MIN_NORMAL_ROWS = 20
PART_OF_FIFTH = np.array([TEST, VALIDATION, TRAIN, TRAIN, TRAIN])
PLANTED_SHIFT = 8
ENOUGH_ROWS, ENOUGH_ANOMALIES = 50_000, 2000


class AnomalyRecipe(Recipe):
    folds = 2

    def __init__(self, config: AnomalyConfig, frame: pd.DataFrame) -> None:
        self.config = config
        self.label = config.label and find_column(config.label, frame.columns, "--label")
        self.time = find_column(config.time, frame.columns, "--time") if config.time else sorted_date_column(frame)
        self.ignored = [find_column(name, frame.columns, "--ignore") for name in config.ignore]
        self.may_be_constant = (self.label,) if self.label else ()
        self._flags(frame)

    def _flags(self, frame: pd.DataFrame) -> np.ndarray:
        return to_flags(frame[self.label]) if self.label else np.full(len(frame), np.nan)

    def _features(self, frame: pd.DataFrame) -> pd.DataFrame:
        return frame.drop(columns=list({name for name in (self.label, self.time, *self.ignored) if name}))

    def split(self, frame: pd.DataFrame, fold: int = 0) -> Parts:
        """60/20/20 of the normal rows, and the anomalies halved. The second fold swaps validation and test."""
        keys, anomalous = row_keys(frame, [self.label] if self.label else []), self._flags(frame) == 1
        if (~anomalous).sum() < MIN_NORMAL_ROWS:
            raise InputError(
                f"There are {counted(int((~anomalous).sum()), 'normal row')}; a model needs at least {MIN_NORMAL_ROWS}."
            )
        fifth = fifth_of(keys, self.config.seed)
        half = (unit_interval(keys, self.config.seed) * 2).astype(int)
        stretches = None
        if self.time:
            times, stretches = to_order(frame[self.time]), np.zeros(len(frame), int)
            for rows, first in ((~anomalous, 0), (anomalous, STRETCHES)):
                stretches[rows] = first + stretch_of(times[rows], STRETCHES)
            fifth, half = (2 * stretches + 1) % 5, stretches % 2
        elif anomalous.sum() > 1 and len(set(half[anomalous])) == 1:
            half[anomalous] = stretch_of(keys[anomalous], 2)
        place = np.where(anomalous, half, fifth)
        part = PART_OF_FIFTH[np.where(place < 2, place ^ fold, place)]
        return Parts(frame, keys, part, stretches)

    def clean(self, parts: Parts) -> Parts:
        """A row that a person labelled as normal is taken at their word."""
        rows = np.flatnonzero((parts.part == TRAIN) & np.isnan(self._flags(parts.frame)))
        if len(rows) < MIN_NORMAL_ROWS or self.config.outliers == "none":
            return parts
        removed, notes = outliers_among(self._features(parts.frame), rows, self.config.outliers, self.config.seed)
        return replace(parts, removed=removed, notes=notes)

    def _enough(self, parts: Parts, rows: np.ndarray) -> np.ndarray:
        """The mask, thinned by key if it is large. That would leave too few rare anomalies, so they set a floor."""
        anomalies = np.count_nonzero(self._flags(parts.frame)[rows] == 1)
        share = max(ENOUGH_ROWS / max(1, rows.sum()), ENOUGH_ANOMALIES / anomalies if anomalies else 0)
        return rows & (unit_interval(parts.keys, self.config.seed + 1) < share) if share < 1 else rows

    def _examples(self, parts: Parts) -> Examples:
        train_rows, held = parts.mask(TRAIN), self._enough(parts, parts.mask(VALIDATION))
        train_rows = self._enough(parts, train_rows) if self.config.method == "auto" else train_rows
        features = self._features(parts.frame)
        stretches = None if parts.units is None else np.append(parts.units[train_rows], parts.units[held])
        return Examples(features[train_rows], features[held], self._flags(parts.frame)[held] == 1, stretches)

    def select(self, parts: Parts) -> Selection:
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
        reasons |= dict.fromkeys(self.ignored, IGNORED)
        notes = (f"Constant so far, and so not watched: {listed(constant)}.",) if constant else ()
        return Selection(tuple(kept), dict.fromkeys(kept, "kept") | features.describe() | reasons, features, notes)

    def fit(self, parts: Parts, selection: Selection) -> Fitted:
        config = self.config
        goal = Goal(config.false_alarm_rate, config.precision, config.recall)
        model, _, notes = train(self._examples(parts), selection.state, config.method, goal, config.seed)
        if len(parts.frame) > 3 * ENOUGH_ROWS:
            notes.append(f"A part of over {ENOUGH_ROWS:,} rows is sampled, unless it has few labelled anomalies.")
        if self.label and len(kinds := parts.frame[self.label][self._flags(parts.frame) == 1].unique()) > 1:
            notes.append(f"These labels are taken as anomalies: {listed(kinds)}.")
        rows = parts.mask(TRAIN, VALIDATION)
        known = acquaintance_with(parts, rows, model.features.space.encoder.columns)
        return Fitted(model, model, parts.keys[rows], tuple(notes), acquaintance=known)

    def score(self, model: FrozenAnomalyModel, parts: Parts, rows: np.ndarray) -> Scores | None:
        if not rows.any():
            return None
        frame = parts.frame[rows := self._enough(parts, rows)]
        scores, flags = model.anomaly_score(frame), self._flags(parts.frame)
        truth = flags[rows] == 1
        if not ((flags == 1) & (parts.part == TEST)).any():
            return Scores(
                (), len(frame), alarm_rate=float(np.mean(scores > model.threshold)), is_quiet=bool(self.label)
            )
        if truth.all() or not truth.any():
            return None
        measures = roc_auc(truth, scores), f1(truth, scores > model.threshold)
        return Scores(measures, len(frame), smallest_class=int(min(truth.sum(), (~truth).sum())))

    def assess(self, model: FrozenAnomalyModel, parts: Parts) -> Assessment:
        rows = self._enough(parts, parts.part == TEST)
        scored = self.score(model, parts, rows)
        if scored is None:
            return Assessment({}, None, None)
        if scored.alarm_rate is not None:
            return self._assess_unlabelled(model, parts, rows)
        anomalous = self._flags(parts.frame) == 1
        truth, scores = anomalous[rows], model.anomaly_score(parts.frame[rows])
        metrics = {"roc_auc": scored.measures[0].value, "average_precision": sweep(truth, scores).average_precision}
        metrics |= flag_metrics(truth, scores > model.threshold) | {"threshold": model.threshold}
        cautions = []
        if (
            self.time
            and np.count_nonzero(
                np.diff(anomalous[np.argsort(to_order(parts.frame[self.time]), kind="stable")], prepend=False)
            )
            <= 2
        ):
            cautions.append("the evidence is thin, as all anomalies are one event")
        elif truth.sum() < 10:
            cautions.append(f"the evidence is thin, with {truth.sum()} test anomalies")
        return Assessment(metrics, scored, chance(scored.measures[0]), cautions=tuple(cautions))

    def _assess_unlabelled(self, model: FrozenAnomalyModel, parts: Parts, rows: np.ndarray) -> Assessment:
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
        if alarms.value > 2 * allowed + max(2.5 * float(alarms.resampled().std()), 3 / len(scores)):
            fault = f"it raises an alarm on {alarms.value:.1%} of the held-out rows, and should on {allowed:.1%}"
        metrics = {
            "alarm_rate": alarms.value,
            "planted_roc_auc": auc.value,
            "planted_recall": float(np.mean(found > model.threshold)),
        }
        cautions = ("there are no labels, so it was tested on planted anomalies",)
        return Assessment(
            metrics | {"threshold": model.threshold}, Scores((auc,), len(scores)), chance(auc), fault, cautions
        )
