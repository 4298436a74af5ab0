"""Check a live model on a new batch: drift, what its kind watches, and its quality where there are labels."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
import pandas as pd
from pydantic import BaseModel

from ...errors import counted, figure, listed
from ...metrics.comparison import ClaimedScore, quality_fell
from ...metrics.measures import Measure
from ...numeric.sampling import sample_rows
from ...tables.keys import hash_rows, is_repeat
from ...tables.labels import AnomalyLabel
from ...validation import Contract
from ...validation.calendars import time_column
from ...validation.contract import ColumnTerms, anomaly_labels
from ...validation.monitoring import drift_from, hourly_spans, in_their_cycle
from ...validation.profile import Profile, profile_batch
from ..alerts import Alert
from ..fitted_model import FittedModel

PROFILED_ROWS = 10_000
# Retrain when this share of the model's columns has drifted.
DRIFTED_SHARE = 0.3


class TrainingProfile(BaseModel):
    """The columns that a model reads, as they were when it learned."""

    profile: Profile
    columns: dict[str, ColumnTerms]
    alarm_rate: float | None = None
    # Of every column, the label's included.
    missing_codes: dict[str, list[float]] = {}
    anomaly_labels: dict[str, AnomalyLabel] = {}
    hourly: dict[str, list[tuple[float, float] | None]] = {}


@dataclass(frozen=True)
class Signals:
    """What monitoring found: metrics, `triggers` for retraining, and `warnings`.

    A warning needs a person's look, and retraining is not the answer to it.
    """

    metrics: dict[str, float] = field(default_factory=dict)
    triggers: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Quality:
    """Measures on the labelled rows, and whether they may be held against the model's own test."""

    measures: tuple[Measure, ...] = ()
    is_conclusive: bool = False


@dataclass(frozen=True)
class MonitoringResult:
    scores: pd.DataFrame
    drift: dict[str, float]
    signals: Signals
    # What was not judged, and why.
    caveats: tuple[str, ...]
    # The score above which the model flags a row, if it has one.
    threshold: float | None

    def sentence(self, version: int) -> str:
        triggers = self.signals.triggers
        state = f"needs retraining: {'; '.join(triggers)}" if triggers else "still fits"
        lead = f"Version {version} scored {counted(len(self.scores), 'row')}, and {state}"
        return "; ".join([lead, *self.signals.warnings, *self.caveats]) + "."

    def alerts(self, version: int) -> list[Alert]:
        message = self.sentence(version)
        alerts = [Alert("retrain-needed", message, {"version": version})] if self.signals.triggers else []
        if self.drift or self.signals.warnings:
            drifted = f" Drifted since it learned: {listed(self.drift)}." if self.drift else ""
            alerts.append(Alert("drifted", message + drifted, {"columns": list(self.drift)[:100]}))
        return alerts


class Monitor[Model: FittedModel](ABC):
    """How one kind of model is watched."""

    # The training option that names the column of labels, if the kind has one.
    label_option: ClassVar[str | None] = None
    # False where the model's columns are ids, whose distribution is meant to change.
    watches_drift: ClassVar[bool] = True

    @abstractmethod
    def quality(self, model: Model, frame: pd.DataFrame, scores: pd.DataFrame, labels: pd.Series | None) -> Quality: ...

    def as_learned(self, training: TrainingProfile, labels: pd.Series) -> pd.Series:
        """The labels in the meaning that they had in training."""
        return labels

    def signals(self, training: TrainingProfile, new_scores: pd.DataFrame) -> Signals:
        """What the scores of the new rows show without labels."""
        return Signals()

    def alarm_rate(self, model: Model, frame: pd.DataFrame) -> float | None:
        return None

    def threshold(self, model: Model) -> float | None:
        return None

    def training_profile(self, model: Model, frame: pd.DataFrame, contract: Contract) -> TrainingProfile:
        names = model.input_columns
        rows = frame.iloc[sample_rows(len(frame), PROFILED_ROWS)]
        sample = rows[names]
        # A batch to score may well be about one shop, day or user.
        columns = {
            name: terms
            if terms.kind == "number" and self.watches_drift
            else terms.model_copy(update={"may_be_constant": True})
            for name, terms in contract.terms.columns.items()
            if name in names
        }
        return TrainingProfile(
            profile=profile_batch(sample, duplicates=float(is_repeat(hash_rows(sample)).mean())),
            columns=columns,
            alarm_rate=self.alarm_rate(model, sample),
            missing_codes=contract.missing_codes,
            hourly=hourly_spans(sample, time_column(rows)),
            anomaly_labels=anomaly_labels(contract.terms.columns),
        )

    def check(
        self,
        model: Model,
        training: TrainingProfile,
        claimed: ClaimedScore | None,
        frame: pd.DataFrame,
        new: np.ndarray,
        labels: pd.Series | None,
        times: pd.Series | None = None,
    ) -> MonitoringResult:
        """Score a batch, and check the model for drift and loss of quality.

        Drift and signals are of the `new` rows. Quality is of all rows with a label, which may arrive long after.
        """
        scores, fresh = model.score(frame).reset_index(drop=True), frame[new]
        watched = [name for name, terms in training.columns.items() if terms.kind != "date" and self.watches_drift]
        drift, own = {}, Signals()
        if len(fresh):
            drift = drift_from(training.profile, profile_batch(fresh[watched]))
            usual = in_their_cycle(fresh, None if times is None else times[new], training.hourly)
            drift = {name: shift for name, shift in drift.items() if name not in usual}
            own = self.signals(training, scores[new])
        triggers = list(own.triggers)
        if drift and len(drift) >= DRIFTED_SHARE * len(watched):
            triggers.append(f"{len(drift)} of its {len(watched)} columns have drifted ({listed(drift, 4)})")
        quality = self.quality(model, frame, scores, None if labels is None else self.as_learned(training, labels))
        for measure in quality.measures if quality.is_conclusive else ():
            if claimed and quality_fell(claimed, measure):
                then = figure(claimed.value)
                triggers.append(f"its {measure.name} is {figure(measure.value)}, and was {then} in its own test")
        metrics = {"new_rows": len(fresh), "drifted_columns": len(drift)} | own.metrics
        metrics |= {measure.key: measure.value for measure in quality.measures}
        is_unjudged = labels is not None and not quality.is_conclusive
        caveats = ("its quality is not judged, as too few labels are new to it",) if is_unjudged else ()
        signals = Signals(metrics, tuple(triggers), own.warnings)
        return MonitoringResult(scores, drift, signals, caveats, self.threshold(model))
