"""What the recipes of all anomaly models share: their labels, their test rows, and how a model is tested on those."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ...anomaly.series.model import AnyAnomalyModel, FittedSeriesModel
from ...anomaly.training import ThresholdTarget
from ...config.pipelines import AnomalyConfig
from ...errors import InputError, counted, listed, private
from ...metrics.comparison import FEW_OF_A_CLASS, STANDARD_ERRORS
from ...metrics.measures import Measure, Positives, chance_level, share_of
from ...metrics.thresholds import class_weights, operating_points
from ...numeric.sampling import sample_rows
from ...splitting import TEST, Split, newest_with_events, parts_by_hash, parts_by_time, row_keys
from ...tables.encoding import learn_encoder
from ...tables.keys import unit_interval
from ...tables.labels import to_flags
from ...tables.periods import to_order
from ..anomaly_measures import event_starts, in_time, labelled_measures
from ..label_checks import Labelled, find_leak, newest_stretches
from ..learned_rows import fingerprint_rows
from ..stored_version import StoredVersion
from .base import Assessment, Fitted, Recipe, Review, Scores, Selection

MIN_NORMAL_ROWS = 20
# A planted anomaly has one value moved by this many standard deviations.
PLANTED_SHIFT = 8
ENOUGH_ROWS, ENOUGH_ANOMALIES = 50_000, 2000


@dataclass(frozen=True)
class AnomalyTesting[Model: AnyAnomalyModel, Selected: Selection](Recipe[AnomalyConfig, Model, Split, Selected]):
    constant_roles = ("label",)
    row_options = ("label",)

    def labels(self, frame: pd.DataFrame) -> np.ndarray:
        """1 for an anomaly, 0 for a normal row and NaN for one with no label."""
        name = self.roles.label
        return to_flags(frame[name], self.context.anomaly_labels.get(name)) if name else np.full(len(frame), np.nan)

    @property
    def threshold_target(self) -> ThresholdTarget:
        config, is_strict = self.config, not self.context.follows_a_choice
        return ThresholdTarget(config.false_alarm_rate, config.precision, config.recall, needs_labels=is_strict)

    def entities(self, frame: pd.DataFrame) -> np.ndarray:
        return pd.factorize(frame[self.roles.group])[0] if self.roles.group else np.zeros(len(frame), int)

    def longest_test(self, frame: pd.DataFrame) -> float:
        return np.inf

    def split(self, frame: pd.DataFrame, fold: int = 0) -> Split:
        """Test on the newest rows. With no time, by hash, where the second fold swaps test and validation."""
        keys, anomalous = row_keys(frame, [self.roles.label] if self.roles.label else []), self.labels(frame) == 1
        if (~anomalous).sum() < MIN_NORMAL_ROWS:
            raise InputError(
                f"There are {counted(int((~anomalous).sum()), 'normal row')}; a model needs at least {MIN_NORMAL_ROWS}."
            )
        if not self.roles.time:
            return Split(frame, keys, parts_by_hash(keys, anomalous, self.config.seed, swap=bool(fold)))
        times = to_order(frame[self.roles.time])
        is_test = newest_with_events(
            times, event_starts(anomalous, self.entities(frame), times), self.longest_test(frame)
        )
        return Split(frame, keys, *parts_by_time(times, anomalous, is_test))

    def capped(self, parts: Split, rows: np.ndarray) -> np.ndarray:
        """The mask `rows`, sampled by key down to ENOUGH_ROWS, or as far as leaves ENOUGH_ANOMALIES."""
        anomalies = np.count_nonzero(self.labels(parts.frame)[rows] == 1)
        share = max(ENOUGH_ROWS / max(1, rows.sum()), ENOUGH_ANOMALIES / anomalies if anomalies else 0)
        return rows & (unit_interval(parts.keys, self.config.seed + 1) < share) if share < 1 else rows

    def constants(self, features: pd.DataFrame) -> list[str]:
        """One that is always 0 counts something that should not happen. Any other, such as the year, may move on."""
        return [
            str(name)
            for name, column in features.items()
            if column.nunique(dropna=False) == 1 and not column.isin([0]).all()
        ]

    def kinds_note(self, frame: pd.DataFrame) -> list[str]:
        kinds = frame[self.roles.label][self.labels(frame) == 1].unique() if self.roles.label else ()
        return [f"These labels are taken as anomalies: {listed(kinds, spell=private)}."] * (len(kinds) > 1)

    def scores_of(
        self, model: AnyAnomalyModel, parts: Split, rows: np.ndarray, test: pd.DataFrame | None = None
    ) -> np.ndarray:
        """Of the test rows in the mask `rows`. `test` stands in for all the test rows."""
        is_test = parts.part == TEST
        test = parts.frame[is_test] if test is None else test
        if isinstance(model, FittedSeriesModel):
            # Every model gets the same past, as an incident in it lowers the scores that follow.
            times = model.columns.entities_and_times(parts.frame)[1]
            past = ~is_test & (times >= np.nanmin(times[is_test], initial=np.inf) - model.cadence.memory)
            return model.anomaly_score(test, parts.frame[past])[rows[is_test]]
        return model.anomaly_score(test[rows[is_test]])

    def positives(self, parts: Split, rows: np.ndarray) -> Positives:
        """Of the rows in the mask `rows`. A test by hash has half of the anomalies, so they are weighed down."""
        anomalous, frame = self.labels(parts.frame) == 1, parts.frame[rows]
        if not self.roles.time:
            return Positives(anomalous[rows], weights=class_weights(anomalous[rows], anomalous.mean() or 0.5))
        return in_time(anomalous[rows], self.entities(frame), to_order(parts.frame[self.roles.time])[rows])

    def _has_test_anomalies(self, parts: Split) -> bool:
        return bool((self.labels(parts.frame)[parts.part == TEST] == 1).any())

    def score(self, model: Model, parts: Split, rows: np.ndarray) -> Scores | None:
        if not (rows := self.capped(parts, rows)).any():
            return None
        scores = self.scores_of(model, parts, rows)
        if not self._has_test_anomalies(parts):
            auc = self._planted(model, parts, rows, scores)[0]
            return Scores((auc,), len(scores), lacks_anomalies=bool(self.roles.label))
        positives = self.positives(parts, rows)
        if not (fewest := int(min(positives.truth.sum(), (~positives.truth).sum()))):
            return None
        return Scores(labelled_measures(positives, scores, model.threshold)[:2], len(scores), smallest_class=fewest)

    def assess(self, model: Model, parts: Split) -> Assessment:
        if not (rows := self.capped(parts, parts.part == TEST)).any():
            return Assessment({}, None, None)
        scores, positives = self.scores_of(model, parts, rows), self.positives(parts, rows)
        if positives.truth.all():
            return Assessment({}, None, None)
        points = operating_points(positives.truth, scores, model.threshold, positives.weights)
        found = Assessment({}, None, None, estimates=scores, thresholds=points)
        if not self._has_test_anomalies(parts):
            return self._assess_unlabelled(found, model, parts, rows)
        measures, count = labelled_measures(positives, scores, model.threshold), int(positives.truth.sum())
        cautions = ()
        if positives.events == 1 and count > 1:
            cautions = ("the evidence is thin, as all test anomalies are one event",)
        elif count < FEW_OF_A_CLASS:
            cautions = (f"the evidence is thin, with {count} test anomalies",)
        scored = Scores(measures[:2], len(scores), smallest_class=min(count, len(scores) - count))
        # By blocks of time, no model could beat chance on one incident.
        signal = Positives(positives.truth).roc_auc(scores) if self.roles.time else measures[0]
        found = replace(found, scores=scored, signal=signal, baseline=chance_level(signal), cautions=cautions)

        def measured(own: np.ndarray) -> tuple[Measure, ...]:
            part = self.positives(parts, np.isin(np.arange(len(rows)), np.flatnonzero(rows)[own]))
            return (
                measures if own.all() else labelled_measures(part, scores[own], model.threshold) * int(part.truth.any())
            )

        return self.claiming(found, parts, rows, measured, float(np.mean(positives.weights)))

    def _assess_unlabelled(self, found: Assessment, model: Model, parts: Split, rows: np.ndarray) -> Assessment:
        """With no labels, a model must find anomalies planted in the test rows, and hold its false-alarm rate."""
        scores, allowed = np.asarray(found.estimates), self.config.false_alarm_rate
        auc, recall = self._planted(model, parts, rows, scores)
        measured, complaint = self.false_alarms(model, parts, rows, scores), ""
        rate = measured(np.ones(len(scores), bool))
        if rate.value > 2 * allowed + max(STANDARD_ERRORS * rate.standard_error, 3 / len(scores)):
            complaint = f"it raises an alarm on {rate.value:.1%} of the held-out rows, and should on {allowed:.1%}"
        # The newest rows may differ from all before them, and the fit that goes live has learned them.
        caution, fault = (complaint, "") if self.roles.time else ("", complaint)
        metrics = {"alarm_rate": float(np.mean(scores > model.threshold)), auc.key: auc.value, "planted_recall": recall}
        cautions = tuple(filter(None, ("there are no labels, so it was tested on planted anomalies", caution)))
        found = replace(found, metrics=metrics | found.metrics)
        found = replace(found, scores=Scores((auc,), len(scores)), baseline=chance_level(auc), cautions=cautions)
        return self.claiming(replace(found, fault=fault), parts, rows, lambda own: [measured(own)])

    def false_alarms(
        self, model: Model, parts: Split, rows: np.ndarray, scores: np.ndarray
    ) -> Callable[[np.ndarray], Measure]:
        """Their rate, in any mask among the `rows`."""
        units = None if parts.units is None else parts.units[rows]
        return lambda own: share_of("alarm rate", scores > model.threshold, own, units, higher=False)

    @abstractmethod
    def planting(self, parts: Split, rows: np.ndarray, names: list[str]) -> tuple[np.ndarray, np.ndarray]:
        """The positions among the mask `rows` to plant in, and for each the standard deviation of these columns."""

    def _planted(self, model: Model, parts: Split, rows: np.ndarray, scores: np.ndarray) -> tuple[Measure, float]:
        """ROC-AUC and recall. The anomalies are the same whatever the model, so that two can be compared."""
        is_test, rng = parts.part == TEST, np.random.default_rng(self.config.seed)
        sample = self.roles.features(parts.frame.iloc[sample_rows(len(rows), 2000)])
        read = learn_encoder(sample)[0].features
        numbers = [each.column for each in read if each.kind == "number" and sample[each.column].dtype.kind in "iuf"]
        names = numbers or [each.column for each in read] or list(sample.columns)
        (at, deviations), test = self.planting(parts, rows, numbers), parts.frame[is_test].copy()
        chosen, signs = rng.integers(len(names), size=len(at)), rng.choice([-1, 1], len(at))
        for place, name in enumerate(names):
            own = np.cumsum(is_test)[at[chosen == place]] - 1
            if numbers:
                values = test[name].to_numpy(float, na_value=np.nan, copy=True)
                values[own] = np.where(np.isnan(values[own]), np.nan_to_num(sample[name].median()), values[own])
                values[own] += PLANTED_SHIFT * (signs * deviations[:, place])[chosen == place]
            else:
                values = test[name].to_numpy(object, copy=True)
                values[own] = 1e6 if test[name].dtype.kind in "iuf" else "(planted)"
            test[name] = values
        found = self.scores_of(model, parts, np.isin(np.arange(len(rows)), at), test)
        auc = Positives(np.arange(len(scores) + len(found)) >= len(scores)).roc_auc(np.append(scores, found))
        return replace(auc, name="planted ROC-AUC"), float(np.mean(found > model.threshold))

    def label_review(self, parts: Split, is_new: np.ndarray, names: list[str], live: StoredVersion | None) -> Review:
        """Anomalies come and go, so their rate says nothing. One of these columns that gives them away does."""
        if not (truth := self.labels(parts.frame) == 1).any():
            return Review(has_judged_quality=True)  # planted anomalies say nothing of labels
        rows, new = (
            Labelled(self.roles.features(parts.frame), truth * 1.0, ("0", "1")),
            np.flatnonzero(is_new & ((parts.part != TEST) | bool(self.roles.time))),
        )
        then = live and live.labels
        stretches = [at for at in newest_stretches(new, None) if truth[at].sum() >= FEW_OF_A_CLASS]
        doubt = find_leak(rows, names, stretches, then) if then else ""
        labels = rows.profile(stretches[0] if stretches else new[:0]).following(then, names)
        return Review((doubt,) if doubt else (), labels=labels)

    def learned(self, parts: Split, tested: Model, final: Model, notes: list[str]) -> Fitted[Model]:
        rows, is_refitted = (parts.part != TEST) & parts.kept, final is not tested
        known = fingerprint_rows(parts, rows, tested.input_columns, is_refitted)
        refitted = parts.keys[(parts.part == TEST) & is_refitted]
        return Fitted(
            tested,
            final,
            parts.keys[rows],
            (*notes, *self.kinds_note(parts.frame)),
            known,
            refitted=refitted,
            metrics={"threshold": final.threshold},
        )
