"""How the retraining chain splits, cleans, selects, fits and measures a predictor."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..config.pipelines import PredictorConfig
from ..errors import InputError, counted, quoted
from ..evaluate.measures import Measure, mean_of, rmse, roc_auc
from ..evaluate.recipe import IGNORED, Assessment, Circumstances, Fitted, Recipe, Scores, Selection
from ..evaluate.splits import FIFTHS, TEST, TRAIN, Parts, acquaintance_with, fifth_of, fold_of_groups, row_keys
from ..evaluate.thresholds import flag_metrics
from ..outliers.training_rows import outliers_among
from ..selection.choosing import choose_columns
from ..selection.problem import Options
from ..tables.encoding import learn_encoder
from ..tables.keys import hash_rows
from ..tables.labels import to_target
from ..tables.names import find_column, match_names
from ..tables.periods import to_order
from .diagnosis import STUDIED_ROWS, Diagnosis, diagnose
from .lesson import LEAST_CHANCE, Lesson, row_losses
from .model import FrozenPredictor
from .training import Cutoff, pose_lesson, train

MIN_ROWS, FEW_GROUPS = 20, 25
MAX_WIDER_COLUMNS = 200


class PredictorRecipe(Recipe):
    def __init__(self, config: PredictorConfig, frame: pd.DataFrame) -> None:
        self.config = config
        self.target = find_column(config.target, frame.columns, "--target")
        self.group = config.group and find_column(config.group, frame.columns, "--group")
        self.time = config.time and find_column(config.time, frame.columns, "--time")
        self.ignored = [find_column(name, frame.columns, "--ignore") for name in config.ignore]
        self.folds = 1 if self.time else FIFTHS
        self.frame, self.settled = frame, {}
        # The last model assessed, with its estimates of the test rows, which the comparisons need again.
        self.assessed: tuple[FrozenPredictor | None, Parts | None, np.ndarray] = None, None, np.empty(0)
        self.cutoff = Cutoff(config.best_f1, config.precision, config.recall, config.positive)

    def prepare(self, frame: pd.DataFrame, circumstances: Circumstances) -> None:
        self.settled = circumstances.settled

    def _target(self, frame: pd.DataFrame) -> tuple[np.ndarray, tuple[str, ...]]:
        """For the approved rows, which every step shares."""
        if frame is not self.frame or not hasattr(self, "encoded"):
            self.frame, self.encoded = frame, to_target(frame[self.target], self.config.task)
            self.baseline_label = "always guessing the class shares" if self.encoded[1] else "always guessing the mean"
        return self.encoded

    def _features(self, frame: pd.DataFrame) -> pd.DataFrame:
        return frame.drop(columns=list({name for name in (self.target, self.group, *self.ignored) if name}))

    def unusable(self, frame: pd.DataFrame) -> dict[int, str]:
        return dict.fromkeys(frame.index[frame[self.target].isna()].tolist(), f"the target {self.target} is missing")

    def split(self, frame: pd.DataFrame, fold: int = 0) -> Parts:
        """A fifth of each class by hash; or whole groups, or the newest fifth."""
        if len(frame) < MIN_ROWS:
            raise InputError(
                f"There are {counted(len(frame), 'row')} with a target; a predictor needs at least {MIN_ROWS}."
            )
        target, classes = self._target(frame)
        if np.ptp(target) == 0:
            raise InputError(f"The target {quoted(self.target)} has one value, so there is nothing to predict.")
        keys = row_keys(frame, [self.target])
        groups = hash_rows(frame[[self.group]]) if self.group else None
        if self.time:
            times = to_order(frame[self.time])
            held = times > np.quantile(times, 1 - 1 / FIFTHS, method="lower")
            held = held if held.any() else (times == times.max()) & (times > times.min())
            groups = None if groups is None or len(pd.unique(groups)) < FEW_GROUPS else groups
        elif groups is not None:
            held = fold_of_groups(groups, self.config.seed) == fold
            if held.all():
                raise InputError(f"The column {quoted(self.group)} has one value, so no group can be held out.")
        else:
            held = fifth_of(keys, self.config.seed, fold) == 0
        for label in range(len(classes) if groups is None and not self.time else 0):
            held[target == label] &= not held[target == label].all()
        return Parts(frame, keys, np.where(held, TEST, TRAIN), keys if groups is None else groups)

    def clean(self, parts: Parts) -> Parts:
        """Training rows only. Where outliers crowd into one class, they are that class's signal, and they stay."""
        if self.config.outliers == "none":
            return parts
        (target, classes), train = self._target(parts.frame), parts.part == TRAIN
        features = self._features(parts.frame)
        judged = features if classes else features.assign(**{self.target: parts.frame[self.target]})
        found, notes = outliers_among(judged, np.flatnonzero(train), self.config.outliers, self.config.seed)
        labels, flags = target[train].astype(int), parts.frame.index[train].isin(list(found))
        for label in range(len(classes)):
            members, share = labels == label, np.mean(labels == label)
            if share < 0.05 or (share < 0.5 and flags[members].mean() > 3 * flags[~members].mean() + 1 / members.sum()):
                for row in parts.frame.index[train][members & flags]:
                    del found[row]
        return replace(parts, removed=found, notes=notes)

    def select(self, parts: Parts) -> Selection:
        (target, classes), rows, config = self._target(parts.frame), parts.mask(TRAIN), self.config
        features, ignored = self._features(parts.frame), dict.fromkeys(self.ignored, IGNORED)
        if config.selection == "none":
            return Selection(
                tuple(features.columns), dict.fromkeys(features.columns, "kept: selection is off") | ignored
            )
        options = Options(
            config.n_features, config.criterion, config.selection_threshold, seed=config.seed, progress=self.progress
        )
        chosen = choose_columns(features, np.where(rows, target, np.nan), len(classes), config.selection, options)
        return Selection(tuple(chosen.kept), chosen.reasons | ignored, chosen, tuple(chosen.notes))

    def _lesson(self, parts: Parts, selection: Selection, rows: np.ndarray) -> Lesson:
        target, classes = self._target(parts.frame)
        units = None if parts.units is None else pd.factorize(parts.units[rows])[0]
        units = units if units is not None and units.max(initial=0) < 0.98 * rows.sum() else None
        return pose_lesson(
            parts.frame[list(selection.columns)][rows], target[rows], len(classes), self.config.seed, units
        )

    def fit(self, parts: Parts, selection: Selection) -> Fitted:
        config, classes = self.config, self._target(parts.frame)[1]
        # Which class is the rarer can change from batch to batch, and a wanted recall must stay about the same one.
        kept = self.settled.get("positive") if len(classes) == 2 else None
        cutoff = replace(self.cutoff, positive=config.positive or (kept if kept in classes else None))
        lesson = self._lesson(parts, selection, parts.mask(TRAIN))
        tested, trained = train(lesson, classes, config.method, cutoff, config.settings)
        final = (
            train(self._lesson(parts, selection, parts.kept), classes, config.method, cutoff, config.settings)[0]
            if self.time
            else tested
        )
        settings = ", ".join(f"{name} {value:g}" for name, value in trained.settings.items())
        settled = {"positive": classes[tested.positive]} if len(classes) == 2 else {}
        about = [f"Precision and recall are about the class {quoted(label)}." for label in settled.values()]
        return Fitted(
            tested,
            final,
            parts.keys[parts.mask(TRAIN)],
            (f"The model is {trained.name} ({settings}).", *trained.notes, *about),
            (lesson, trained),
            acquaintance_with(parts, parts.mask(TRAIN), tested.encoder.columns, refitted=bool(self.time)),
            settled,
        )

    def diagnose(self, parts: Parts, selection: Selection, fitted: Fitted) -> Diagnosis | None:
        (lesson, trained), columns = fitted.state, self._features(parts.frame).columns
        wider = None
        if len(selection.columns) < len(columns) <= MAX_WIDER_COLUMNS:
            wider = lesson.sample(STUDIED_ROWS)
            frame = parts.frame[columns].iloc[np.flatnonzero(parts.mask(TRAIN))[lesson.sampled(STUDIED_ROWS)]]
            encoder = learn_encoder(frame, dates=True)[0]
            more = len(encoder.features) > len(lesson.encoder.features)
            wider = replace(wider, encoder=encoder, matrix=encoder.transform(frame)) if more else None
        return diagnose(lesson, trained, wider)

    def _estimates(self, model: FrozenPredictor, parts: Parts, rows: np.ndarray) -> np.ndarray:
        """With a column for each of today's classes, which an earlier model may not all know."""
        read = parts.frame[list(match_names(model.encoder.columns, parts.frame.columns).values()) or [self.target]]
        classes, estimates = self._target(parts.frame)[1], model.estimate(read[rows])
        if bool(classes) != bool(model.classes) or (classes and not set(classes) & set(model.classes)):
            raise InputError("it predicts another kind of target")
        if classes == model.classes:
            return estimates
        return np.stack(
            [
                estimates[:, model.classes.index(c)] if c in model.classes else np.full(len(estimates), LEAST_CHANCE)
                for c in classes
            ],
            axis=1,
        )

    def _measure(self, estimates: np.ndarray, parts: Parts, rows: np.ndarray) -> Measure:
        (target, classes), units = self._target(parts.frame), None if parts.units is None else parts.units[rows]
        if classes:
            return mean_of("log loss", row_losses(target[rows], estimates), units, higher=False)
        return rmse(estimates[:, 0] - target[rows], units)

    def score(self, model: FrozenPredictor, parts: Parts, rows: np.ndarray) -> Scores | None:
        if not rows.any():
            return None
        last_model, last_parts, estimates = self.assessed
        is_known = model is last_model and parts is last_parts
        estimates = estimates[rows[parts.part == TEST]] if is_known else self._estimates(model, parts, rows)
        return self._scores(estimates, parts, rows)

    def _scores(self, estimates: np.ndarray, parts: Parts, rows: np.ndarray) -> Scores:
        target, classes = self._target(parts.frame)
        # With many classes there is always a rare one, which hardly moves the loss.
        smallest = int(np.sort(np.bincount(target[rows].astype(int), minlength=len(classes)))[-2]) if classes else None
        measure = self._measure(estimates, parts, rows)
        # A few groups are as thin as a few of a class, however many rows they have.
        fewest = measure.n_units if smallest is None else min(measure.n_units, smallest)
        return Scores((measure,), int(rows.sum()), smallest_class=fewest)

    def assess(self, model: FrozenPredictor, parts: Parts) -> Assessment:
        (target, classes), rows = self._target(parts.frame), parts.part == TEST
        if rows.sum() < 2:
            return Assessment({}, None, None)
        estimates, truth, known = self._estimates(model, parts, rows), target[rows], target[parts.mask(TRAIN)]
        self.assessed = model, parts, estimates
        guess = (
            (np.bincount(known.astype(int), minlength=len(classes)) + 0.5) / (len(known) + len(classes) / 2)
            if classes
            else [known.mean()]
        )
        scores = self._scores(estimates, parts, rows)
        baseline = self._measure(np.tile(guess, (len(truth), 1)), parts, rows)
        value = scores.measures[0].value
        is_constant = not model.encoder.features
        cautions = ("no column says anything about the target beyond chance",) * is_constant
        found = Assessment({}, scores, baseline, "", cautions, {"truth": truth, "estimates": estimates}, is_constant)
        if not classes:
            metrics = {
                "rmse": value,
                "baseline_rmse": baseline.value,
                "mae": float(np.abs(estimates[:, 0] - truth).mean()),
            }
            return replace(found, metrics=metrics | {"r2": 1 - value**2 / (truth.var() or np.nan)})
        predicted = model.choose(estimates)
        metrics = {
            "log_loss": value,
            "baseline_log_loss": baseline.value,
            "accuracy": float(np.mean(predicted == truth)),
        }
        if len(classes) == 2:
            positive = truth == model.positive
            metrics |= {"roc_auc": roc_auc(positive, estimates[:, model.positive]).value} | flag_metrics(
                positive, predicted == model.positive
            )
        return replace(found, metrics=metrics)
