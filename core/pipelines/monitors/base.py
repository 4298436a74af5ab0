"""Check a live model on a new batch: drift, what its kind watches, and its quality where there are labels."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, cast

import numpy as np
import pandas as pd
from pydantic import BaseModel

from ...anomaly.series.model import Judgement
from ...anomaly.series.readings import SeriesRows
from ...config.events import Event
from ...errors import counted, figure, listed
from ...metrics.comparison import quality_fell
from ...metrics.measures import Measure
from ...numeric.sampling import sample_rows
from ...tables.keys import hash_rows, is_repeat
from ...tables.labels import AnomalyLabel
from ...validation import Contract
from ...validation.calendars import time_column
from ...validation.contract import ColumnTerms, anomaly_labels
from ...validation.monitoring import drift_from, hourly_spans, in_their_cycle
from ...validation.profile import Profile, profile_batch
from ...validation.statistics import rows_by_label
from ..alerts import Alert
from ..episode_log import EpisodeLog
from ..fitted_model import FittedModel
from ..result import SegmentScore
from ..stored_version import StoredVersion

PROFILED_ROWS = 10_000
# So many segments get a score of their own, if each has so many rows.
SCORED_SEGMENTS, SEGMENT_ROWS = 24, 20
# Retrain when this share of the model's columns has drifted.
DRIFTED_SHARE = 0.3
# Or when this share of the new rows has a user, an item or a series that it does not know.
UNKNOWN_SHARE = 0.2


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
class Watched:
    """A version, with all that it is judged by."""

    stored: StoredVersion
    training: TrainingProfile
    options: dict[str, Any]

    @property
    def model(self) -> Any:
        return self.stored.final


@dataclass(frozen=True)
class ScoredBatch:
    """The rows that could be scored, with a plain index, and masks of them."""

    frame: pd.DataFrame
    # Those of this run, or with none of the last batch; those that no run had seen; and those that the gate passed.
    is_new: np.ndarray
    is_first_seen: np.ndarray
    is_passed: np.ndarray
    labels: pd.Series | None = None
    # The rows whose labels say nothing of the model: it learned from them, or they may not be in yet.
    is_unjudged: np.ndarray | bool = False
    times: pd.Series | None = None
    # What earlier runs left for a model of series.
    recent: SeriesRows | None = None
    episodes: EpisodeLog = field(default_factory=EpisodeLog)


@dataclass(frozen=True)
class Signals:
    """What a model made of a batch.

    `triggers` call for retraining. A warning, such as a surge of alarms, needs a person's look, and so does a doubt
    about the labels. Retraining is the answer to neither, and nothing sets it off while there is one.
    """

    scores: pd.DataFrame
    metrics: dict[str, float] = field(default_factory=dict)
    triggers: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    doubts: tuple[str, ...] = ()
    # Its measures on the rows that are new to it, and whether the first may be held against its own test.
    realised: tuple[Measure, ...] = ()
    is_conclusive: bool = False
    # The first of those measures, on those of its rows that are in a mask of the batch. None if they are too few.
    lead_among: Callable[[np.ndarray], Measure | None] = lambda _: None
    # Of a model of series.
    judged: Judgement | None = None
    episodes: EpisodeLog | None = None

    def by_segment(self, version: int, labels: pd.Series) -> list[SegmentScore]:
        """In the largest segments of one of the batch's columns."""
        scores, largest = [], sorted(rows_by_label(labels).items(), key=lambda each: -len(each[1]))[:SCORED_SEGMENTS]
        for label, rows in largest:
            if (own := self.lead_among(np.isin(np.arange(len(labels)), rows))) and np.isfinite(own.value):
                scores.append(
                    SegmentScore(
                        segment=(str(labels.name), label), version=version, measure=own.key, realised=own.value
                    )
                )
        return scores

    def against(self, live: Signals) -> str:
        """How these compare with the live model's on the same rows, in words."""
        theirs = {each.name: each.value for each in live.realised}
        clauses = [
            f"its {each.name} is {figure(each.value)}, and the live model's {figure(theirs[each.name])}"
            for each in self.realised[:1]
            if each.name in theirs
        ]
        for name in {"is_anomaly", "prediction"} & {*self.scores.columns} & {*live.scores.columns}:
            ours, others = self.scores[name], live.scores[name]
            if ours.dtype.kind == "f":
                clauses.append(f"their predictions differ by {figure((ours - others).abs().mean())} on average")
            else:
                clauses.append(f"they disagree on {np.mean(ours.astype(str) != others.astype(str)):.1%} of the rows")
        return "; ".join(clauses)


@dataclass(frozen=True)
class MonitoringResult:
    signals: Signals
    drift: dict[str, float]
    # What was not judged, and why.
    caveats: tuple[str, ...]
    # The score above which the model flags a row, if it has one.
    threshold: float | None

    def sentence(self, version: int, is_blocked: bool = False) -> str:
        found, lead = self.signals, f"Version {version} scored {counted(len(self.signals.scores), 'row')}"
        if found.triggers and not is_blocked:
            lead += f", and needs retraining: {'; '.join(found.triggers)}"
        elif not (found.warnings or found.doubts or is_blocked):
            lead += ", and still fits"
        return "; ".join([lead + " all the same" * is_blocked, *found.warnings, *found.doubts, *self.caveats]) + "."

    def alerts(self, version: int, is_blocked: bool = False) -> list[Alert]:
        found, message = self.signals, self.sentence(version, is_blocked)
        has_surged = bool(found.warnings) and found.episodes is None
        events = {
            "retrain-needed": found.triggers and not is_blocked,
            "anomaly": has_surged,
            "needs-a-look": found.doubts and not is_blocked,
        }
        alerts = [Alert(cast("Event", event), message, {"version": version}) for event, due in events.items() if due]
        if self.drift or has_surged:
            drifted = f" Drifted since it learned: {listed(self.drift)}." if self.drift else ""
            alerts.append(Alert("drifted", message + drifted, {"columns": list(self.drift)[:100]}))
        return alerts


class Monitor[Model: FittedModel](ABC):
    """How one kind of model is watched."""

    # The training option that names the column of labels, if the kind has one.
    label_option: ClassVar[str | None] = None
    # Whether unusual values are the model's own business, and so none of the gate's.
    judges_values: ClassVar[bool] = False

    @abstractmethod
    def signals(self, model: Model, version: Watched, batch: ScoredBatch) -> Signals:
        """Score the batch. Signals are of its new rows, and quality of all with a label, which may come late."""

    def watches_drift(self, model: Model) -> bool:
        """False where the model's columns are meant to change."""
        return True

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
            if terms.kind == "number" and self.watches_drift(model)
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

    def check(self, version: Watched, batch: ScoredBatch) -> MonitoringResult:
        """Score a batch, and check the model for drift and loss of quality."""
        model, training, claimed = version.model, version.training, version.stored.claimed
        found, rows = self.signals(model, version, batch), batch.is_new & batch.is_passed
        watched = [name for name, terms in training.columns.items() if terms.kind != "date"]
        drift, triggers = {}, [*found.triggers]
        if rows.any() and self.watches_drift(model):
            drift = drift_from(training.profile, profile_batch(batch.frame[rows][watched]))
            usual = in_their_cycle(
                batch.frame[rows], None if batch.times is None else batch.times[rows], training.hourly
            )
            drift = {name: shift for name, shift in drift.items() if name not in usual}
        if drift and len(drift) >= DRIFTED_SHARE * len(watched):
            triggers.append(f"{len(drift)} of its {len(watched)} columns have drifted ({listed(drift, 4)})")
        if found.is_conclusive and claimed and quality_fell(claimed, lead := found.realised[0]):
            triggers.append(f"its {lead.name} is {figure(lead.value)}, and was {figure(claimed.value)} in its own test")
        metrics = {"drifted_columns": len(drift)} | found.metrics | {each.key: each.value for each in found.realised}
        is_unjudged = batch.labels is not None and not found.is_conclusive and batch.is_passed.any()
        caveats = ("its quality is not judged, as too few labels are new to it",) if is_unjudged else ()
        found = replace(found, metrics=metrics, triggers=() if found.warnings or found.doubts else tuple(triggers))
        return MonitoringResult(found, drift, caveats, self.threshold(model))
