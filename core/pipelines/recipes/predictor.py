"""How the retraining chain splits, cleans, selects, fits and measures a predictor."""

from dataclasses import dataclass, replace
from typing import Self, cast

import numpy as np
import pandas as pd

from ...config.pipelines import PredictorConfig
from ...errors import InputError, counted, private, quoted
from ...metrics.measures import Measure
from ...metrics.thresholds import operating_points
from ...outliers.training_rows import outliers_among
from ...predict.diagnosis import STUDIED_ROWS, diagnose
from ...predict.method import TrainingSet
from ...predict.model import FittedPredictor
from ...predict.training import ThresholdGoal, make_training_set, train
from ...selection.problem import SearchOptions
from ...selection.select import choose_columns
from ...splitting import (
    FOLDS,
    TEST,
    TIME_BLOCKS,
    TRAIN,
    Split,
    equal_blocks,
    group_folds,
    hash_folds,
    newest_holdout,
    row_keys,
)
from ...tables.encoding import learn_encoder
from ...tables.keys import hash_rows
from ...tables.labels import MAX_TARGET, TOO_LARGE, to_target
from ...tables.names import match_names
from ...tables.periods import to_order
from ...tables.roles import ColumnRoles
from ...tables.values import to_numbers
from ..label_checks import Labelled
from ..learned_rows import fingerprint_rows
from ..predictor_measures import in_classes, loss_of, measures_of
from ..stored_version import StoredVersion
from ..training_periods import chooses_periods, sole_date
from .base import IGNORED, Assessment, Fitted, Recipe, Review, RunContext, Scores, Selection
from .predictor_review import NewLabels

MIN_ROWS, FEW_GROUPS = 20, 25
MAX_WIDER_COLUMNS = 200


@dataclass(frozen=True, kw_only=True)
class TargetSplit(Split):
    """A split with each row's target as a number, or as a position among `classes`."""

    target: np.ndarray
    classes: tuple[str, ...]


class PredictorRecipe(Recipe[PredictorConfig, FittedPredictor, TargetSplit, Selection]):
    row_options = ("target",)

    @classmethod
    def for_batch(cls, config: PredictorConfig, frame: pd.DataFrame, context: RunContext) -> Self:
        time = config.time or (sole_date(frame) if chooses_periods(config) else None)
        names = {"target": config.target, "group": config.group, "time": time}
        recipe = cls(config, ColumnRoles.named(frame.columns, config.ignore, **names), context)
        recipe._threshold_goal(())
        return recipe

    @property
    def target(self) -> str:
        return self.roles.columns["target"]

    @property
    def n_folds(self) -> int:
        return 1 if self.roles.time else FOLDS

    def _threshold_goal(self, classes: tuple[str, ...]) -> ThresholdGoal:
        # Which class is the rarer can change from batch to batch, and a wanted recall must stay about the same one.
        config, kept = self.config, self.context.settled.get("positive")
        positive = config.positive or (kept if len(classes) == 2 and kept in classes else None)
        return ThresholdGoal(config.best_f1, config.precision, config.recall, positive)

    def _features(self, frame: pd.DataFrame) -> pd.DataFrame:
        return self.roles.features(frame, keeping=["time"])

    def unusable(self, frame: pd.DataFrame) -> dict[int, str]:
        target = frame[self.target]
        problems = {
            "missing": target.isna(),
            TOO_LARGE: np.abs(to_numbers(target)[0]) > MAX_TARGET if target.dtype.kind == "f" else [],
        }
        return {
            row: f"the target {self.target} is {why}"
            for why, rows in problems.items()
            for row in frame.index[rows].tolist()
        }

    def split(self, frame: pd.DataFrame, fold: int = 0) -> TargetSplit:
        """Hold out a fifth of each class by hash; or whole groups, or the newest fifth."""
        if len(frame) < MIN_ROWS:
            raise InputError(
                f"There are {counted(len(frame), 'row')} with a target; a predictor needs at least {MIN_ROWS}."
            )
        target, classes = to_target(frame[self.target], self.config.task)
        if np.ptp(target) == 0:
            raise InputError(f"The target {quoted(self.target)} has one value, so there is nothing to predict.")
        keys = row_keys(frame, [self.target])
        groups = hash_rows(frame[[self.roles.group]]) if self.roles.group else None
        if self.roles.time:
            held = newest_holdout(to_order(frame[self.roles.time]))
            groups = None if groups is None or len(pd.unique(groups)) < FEW_GROUPS else groups
        elif groups is not None:
            held = group_folds(groups, self.config.seed) == fold
            if held.all():
                raise InputError(f"The column {quoted(self.roles.group)} has one value, so no group can be held out.")
        else:
            held = hash_folds(keys, self.config.seed) == fold
        for label in range(len(classes) if groups is None and not self.roles.time else 0):
            held[target == label] &= not held[target == label].all()
        units = keys if groups is None else groups
        return TargetSplit(frame, keys, np.where(held, TEST, TRAIN), units, target=target, classes=classes)

    def clean(self, parts: TargetSplit) -> TargetSplit:
        """Remove outliers from the training rows. Those that crowd into one class are its signal, and stay."""
        if self.config.outliers == "none":
            return parts
        target, classes, train = parts.target, parts.classes, parts.mask(TRAIN)
        features = self._features(parts.frame)
        judged = features if classes else features.assign(**{self.target: parts.frame[self.target]})
        found, notes = outliers_among(judged, np.flatnonzero(train), self.config.outliers, self.config.seed)
        labels, flags = target[train].astype(int), parts.frame.index[train].isin(list(found))
        for label in range(len(classes)):
            members, share = labels == label, np.mean(labels == label)
            if share < 0.05 or (share < 0.5 and flags[members].mean() > 3 * flags[~members].mean() + 1 / members.sum()):
                for row in parts.frame.index[train][members & flags]:
                    del found[row]
        return replace(parts, removed=parts.removed | found, notes=notes)

    def select(self, parts: TargetSplit) -> Selection:
        target, classes, rows, config = parts.target, parts.classes, parts.mask(TRAIN), self.config
        features, ignored = self._features(parts.frame), dict.fromkeys(self.roles.ignored, IGNORED)
        if config.selection == "none":
            return Selection(
                tuple(features.columns), dict.fromkeys(features.columns, "kept: selection is off") | ignored
            )
        options = SearchOptions(
            config.n_features,
            config.criterion,
            config.selection_threshold,
            seed=config.seed,
            progress=self.context.progress,
        )
        chosen = choose_columns(features, np.where(rows, target, np.nan), len(classes), config.selection, options)
        return Selection(tuple(chosen.kept), chosen.reasons | ignored, tuple(chosen.notes), chosen)

    def _dataset(self, parts: TargetSplit, selection: Selection, rows: np.ndarray) -> TrainingSet:
        target, classes = parts.target, parts.classes
        units = None if parts.units is None else pd.factorize(parts.units[rows])[0]
        units = units if units is not None and units.max(initial=0) < 0.98 * rows.sum() else None
        return make_training_set(
            parts.frame[list(selection.columns)][rows], target[rows], len(classes), self.config.seed, units
        )

    def fit(self, parts: TargetSplit, selection: Selection) -> Fitted[FittedPredictor]:
        config, classes, rows = self.config, parts.classes, parts.mask(TRAIN)
        options = classes, config.method, self._threshold_goal(classes), config.settings
        dataset = self._dataset(parts, selection, rows)
        tested, trained = train(dataset, *options)
        final = train(self._dataset(parts, selection, parts.kept), *options)[0] if self.roles.time else tested
        settings = ", ".join(f"{name} {value:g}" for name, value in trained.settings.items())
        settled = {"positive": classes[tested.positive]} if len(classes) == 2 else {}
        about = [f"Precision and recall are about the class {private(label)}." for label in settled.values()]
        return Fitted(
            tested,
            final,
            parts.keys[rows],
            (f"The model is {trained.name} ({settings}).", *trained.notes, *about),
            fingerprint_rows(parts, rows, tested.input_columns, refitted=final is not tested),
            settled,
            lambda: diagnose(dataset, trained, self._with_every_column(parts, selection, dataset)),
            parts.keys[(parts.part == TEST) & (final is not tested)],
        )

    def _with_every_column(self, parts: TargetSplit, selection: Selection, dataset: TrainingSet) -> TrainingSet | None:
        """The diagnosis's sample with the columns that selection dropped; None if there are none, or too many."""
        columns = self._features(parts.frame).columns
        if not len(selection.columns) < len(columns) <= MAX_WIDER_COLUMNS:
            return None
        frame = parts.frame[columns].iloc[np.flatnonzero(parts.mask(TRAIN))[dataset.sampled(STUDIED_ROWS)]]
        encoder = learn_encoder(frame, dates=True)[0]
        if len(encoder.features) <= len(dataset.encoder.features):
            return None
        return replace(dataset.sample(STUDIED_ROWS), encoder=encoder, matrix=encoder.transform(frame))

    def estimates(self, model: FittedPredictor, parts: TargetSplit, rows: np.ndarray) -> np.ndarray:
        """With a column for each of today's classes."""
        read = parts.frame[list(match_names(model.encoder.columns, parts.frame.columns).values()) or [self.target]]
        return in_classes(model, model.estimate(read[rows]), parts.classes)

    def _measure(self, estimates: np.ndarray, parts: TargetSplit, rows: np.ndarray) -> Measure:
        return loss_of(estimates, parts.target[rows], None if parts.units is None else parts.units[rows])

    def score(self, model: FittedPredictor, parts: TargetSplit, rows: np.ndarray) -> Scores | None:
        return self._scores(self.estimates(model, parts, rows), parts, rows) if rows.any() else None

    def _scores(self, estimates: np.ndarray, parts: TargetSplit, rows: np.ndarray) -> Scores:
        target, classes = parts.target, parts.classes
        # With many classes there is always a rare one, which hardly moves the loss.
        smallest = int(np.sort(np.bincount(target[rows].astype(int), minlength=len(classes)))[-2]) if classes else None
        measure = self._measure(estimates, parts, rows)
        # A few groups are as thin as a few of a class, however many rows they have.
        fewest = measure.n_units if smallest is None else min(measure.n_units, smallest)
        return Scores((measure,), int(rows.sum()), smallest_class=fewest)

    def assess(self, model: FittedPredictor, parts: TargetSplit) -> Assessment:
        target, classes, rows = parts.target, parts.classes, parts.part == TEST
        if rows.sum() < 2:
            return Assessment({}, None, None)
        estimates, truth, known = self.estimates(model, parts, rows), target[rows], target[parts.mask(TRAIN)]
        guess = (
            (np.bincount(known.astype(int), minlength=len(classes)) + 0.5) / (len(known) + len(classes) / 2)
            if classes
            else [known.mean()]
        )
        scores = self._scores(estimates, parts, rows)
        baseline = self._measure(np.tile(guess, (len(truth), 1)), parts, rows)
        is_constant = not model.encoder.features
        cautions = ("no column says anything about the target beyond chance",) * is_constant
        name = "always guessing the class shares" if classes else "always guessing the mean"
        found = Assessment({}, scores, baseline, name, cautions=cautions, is_constant=is_constant, estimates=estimates)
        units = np.arange(len(truth)) if parts.units is None else parts.units[rows]
        times = to_order(parts.frame[self.roles.time])[rows] if self.roles.time else None

        def measured(own: np.ndarray) -> tuple[Measure, ...]:
            # One period differs from the next by more than its rows do.
            together = units[own] if times is None else equal_blocks(times[own], TIME_BLOCKS)
            return measures_of(model, estimates[own], truth[own], classes, together)

        found = self.claiming(found, parts, rows, measured)
        if len(classes) == 2 and (is_positive := truth == model.positive).any():
            found = replace(
                found, thresholds=operating_points(is_positive, estimates[:, model.positive], model.threshold)
            )
        more = {f"baseline_{baseline.key}": baseline.value}
        more |= {} if classes else {"r2": 1 - found.metrics["rmse"] ** 2 / (truth.var() or np.nan)}
        return replace(found, metrics=found.metrics | more)

    def review(self, parts: TargetSplit, fitted: Fitted[FittedPredictor], live: StoredVersion | None) -> Review:
        times = to_order(parts.frame[self.roles.time]) if self.roles.time else None
        if live:
            is_new, model = ~live.has_learned(parts.frame, parts.keys), cast("FittedPredictor", live.final)
        else:
            is_new, model = (parts.part == TEST) & (times is not None), fitted.tested
        estimates = np.zeros((len(is_new), len(parts.classes) or 1))
        if is_new.any():
            estimates[is_new] = self.estimates(model, parts, is_new)
        rows = Labelled(self.roles.features(parts.frame), parts.target, parts.classes)
        fresh = np.flatnonzero(is_new if times is not None else is_new & parts.mask(TRAIN))
        read = [name for name in fitted.final.input_columns if name != self.roles.time]
        return NewLabels(rows, times, model, is_new, estimates, fresh).review(read, live, self._relearn)

    def _relearn(self, rows: Labelled) -> Measure:
        dataset = make_training_set(rows.features, rows.target, len(rows.classes), self.config.seed)
        trained = train(dataset, rows.classes, self.config.method, ThresholdGoal(), self.config.settings)[1]
        return loss_of(trained.held_out, rows.target[dataset.validated])
