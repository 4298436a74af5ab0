"""How a live model fares on a new batch, and whether that calls for retraining."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel
from scipy.special import bdtrc

from ..alerts import Alert
from ..anomaly.model import FrozenAnomalyModel
from ..errors import counted, figure, listed
from ..predict.lesson import LEAST_CHANCE
from ..predict.model import FrozenPredictor
from ..recommend.interactions import is_liked, seconds_of
from ..recommend.lists import Wishes, make_lists
from ..recommend.measuring import LIST_LENGTH, MAX_USERS
from ..recommend.model import FrozenRecommender
from ..recommend.ranking import list_quality
from ..sampling import sample_rows
from ..tables.keys import hash_rows
from ..tables.labels import to_flags
from ..tables.values import positions_in, to_numbers, to_text
from ..validation import Contract
from ..validation.contract import ColumnTerms
from ..validation.profile import Profile, profile_batch
from ..validation.watching import drift_from
from .measures import Measure, f1, mean_of, rmse, roc_auc
from .promotion import FEW_OF_A_CLASS, FEW_UNITS, STANDARD_ERRORS

REFERENCE_ROWS = 10_000
# Retrain past these shares: of quality lost, of the model's columns drifted, and of rows with an unknown id.
QUALITY_LOST, DRIFTED, UNKNOWN = 0.1, 0.3, 0.2
ALARM_SURGE = 3


class Reference(BaseModel):
    """The columns that a model reads, as they were when it learned. `roles` names a recommender's."""

    profile: Profile
    columns: dict[str, ColumnTerms]
    roles: dict[str, str] = {}
    alarm_rate: float | None = None
    # Of every column, the label's included.
    missing_codes: dict[str, list[float]] = {}


@dataclass(frozen=True)
class Checkup:
    scores: pd.DataFrame
    metrics: dict[str, float]
    drift: dict[str, float]
    # Why to retrain, if at all; and what needs a look though retraining is not the answer.
    triggers: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    # What was not judged, which needs no look.
    limits: list[str] = field(default_factory=list)

    def sentence(self, version: int) -> str:
        state = f"needs retraining: {'; '.join(self.triggers)}" if self.triggers else "still fits"
        return (
            "; ".join(
                [
                    f"Version {version} scored {counted(len(self.scores), 'row')}, and {state}",
                    *self.warnings,
                    *self.limits,
                ]
            )
            + "."
        )

    def alerts(self, version: int) -> list[Alert]:
        message = self.sentence(version)
        alerts = [Alert("retrain-needed", message, {"version": version})] if self.triggers else []
        if self.drift or self.warnings:
            drifted = f" Drifted since it learned: {listed(self.drift)}." if self.drift else ""
            alerts.append(Alert("drifted", message + drifted, {"columns": list(self.drift)[:100]}))
        return alerts


def reference_of(model: Any, frame: pd.DataFrame, contract: Contract, roles: dict[str, str]) -> Reference:
    is_anomaly = isinstance(model, FrozenAnomalyModel)
    names = list(roles.values()) or (model.features.space.encoder if is_anomaly else model.encoder).columns
    sample = frame[names].iloc[sample_rows(len(frame), REFERENCE_ROWS)]
    # A batch to score may well be about one shop, day or user.
    columns = {
        name: terms.model_copy(
            update={"may_be_constant": terms.may_be_constant or terms.kind != "number" or bool(roles)}
        )
        for name, terms in contract.terms.columns.items()
        if name in names
    }
    alarm_rate = float(np.mean(model.anomaly_score(sample) > model.threshold)) if is_anomaly else None
    profile = profile_batch(sample, hash_rows(sample), whole=True)
    return Reference(
        profile=profile, columns=columns, roles=roles, alarm_rate=alarm_rate, missing_codes=contract.missing_codes
    )


def check_up(
    model: Any,
    reference: Reference,
    own_score: tuple[str, float] | None,
    frame: pd.DataFrame,
    new: np.ndarray,
    labels: pd.Series | None,
) -> Checkup:
    """Drift and alarms are of the `new` rows. Quality is of all rows with a label, which may come long after them."""
    named = frame.rename(columns={name: role for role, name in reference.roles.items()})
    scores, fresh = model.score(named).reset_index(drop=True), frame[new]
    watched = [name for name, terms in reference.columns.items() if terms.kind != "date" and not reference.roles]
    drift = (
        drift_from(reference.profile, profile_batch(fresh[watched], hash_rows(fresh), whole=True)) if len(fresh) else {}
    )
    checkup = Checkup(scores, {"new_rows": len(fresh), "drifted_columns": len(drift)}, drift)
    if drift and len(drift) >= DRIFTED * len(watched):
        checkup.triggers.append(f"{len(drift)} of its {len(watched)} columns have drifted ({listed(drift, 4)})")
    if reference.alarm_rate is not None and len(fresh):
        alarms, usual = int(scores["is_anomaly"][new].sum()), max(reference.alarm_rate, 1 / reference.profile.rows)
        checkup.metrics["alarm_rate"] = rate = alarms / len(fresh)
        if rate > ALARM_SURGE * usual and bdtrc(alarms - 1, len(fresh), usual) < 1e-3:
            checkup.warnings.append(f"it flags {rate:.1%} of the new rows, and flagged {usual:.1%} when it learned")
    if reference.roles and len(fresh):
        checkup.metrics["unknown_ids"] = share = 1 - float((scores["known_user"] & scores["known_item"])[new].mean())
        if share > UNKNOWN and len(fresh) >= FEW_UNITS:
            checkup.triggers.append(f"{share:.0%} of the new rows have a user or an item that it does not know")
    measures, enough = _ranking(model, named, scores) if reference.roles else _quality(model, scores, labels)
    if labels is not None and not enough:
        checkup.limits.append("its quality is not judged, as too few labels are new to it")
    checkup.metrics.update(
        {m.name.lower().replace("@", " at ").replace("-", " ").replace(" ", "_"): m.value for m in measures}
    )
    for measure in measures if enough and own_score else ():
        name, then = own_score or ("", 0.0)
        lost = (then - measure.value) * (1 if measure.higher_is_better else -1)
        if measure.name == name and lost > max(
            QUALITY_LOST * abs(then), STANDARD_ERRORS * np.nanstd(measure.resampled())
        ):
            checkup.triggers.append(f"its {name} is {figure(measure.value)}, and was {figure(then)} in its own test")
    return checkup


def _quality(
    model: FrozenAnomalyModel | FrozenPredictor, scores: pd.DataFrame, labels: pd.Series | None
) -> tuple[list[Measure], bool]:
    """The measures on the rows that have a label, and whether there are enough of those to act on."""
    if labels is not None and isinstance(model, FrozenAnomalyModel):
        labels = pd.Series(to_flags(labels))
    if labels is None or not (known := labels.notna().to_numpy()).any():
        return [], False
    labels, scores, enough = labels[known], scores[known], bool(known.sum() >= FEW_UNITS)
    if isinstance(model, FrozenAnomalyModel):
        if (truth := labels.to_numpy() == 1).all() or not truth.any():
            return [], False
        measures = [roc_auc(truth, scores["anomaly_score"].to_numpy()), f1(truth, scores["is_anomaly"].to_numpy())]
        return measures, enough and truth.sum() >= FEW_OF_A_CLASS
    if not model.classes:
        errors = scores["prediction"].to_numpy() - to_numbers(labels)[0]
        return [rmse(errors[~np.isnan(errors)])], enough
    places = positions_in(np.array([name.casefold() for name in model.classes]), to_text(labels).str.casefold())
    chances = scores.iloc[:, 1:].to_numpy(float)[np.arange(len(places)), places] * (places >= 0)
    return [mean_of("log loss", -np.log(np.maximum(chances, LEAST_CHANCE)), higher=False)], enough


def _ranking(model: FrozenRecommender, events: pd.DataFrame, scores: pd.DataFrame) -> tuple[list[Measure], bool]:
    """New interactions of known users are their own labels."""
    data, (users, items) = model.data, (model.data.users.find(events["user"]), model.data.items.find(events["item"]))
    learned = data.matrix(np.ones(len(data.item), bool))[users.clip(0), items.clip(0)] & (items >= 0)
    if "time" in events and data.repeats and data.time is not None:
        learned &= ~(seconds_of(events["time"]) > np.nanmax(data.time))
    unseen, values = (users >= 0) & ~learned, to_numbers(events["rating"])[0] if data.scale else np.ones(len(events))
    liked = unseen & is_liked(values, data.scale)
    if not len(asked := np.unique(users[liked])[:MAX_USERS]):
        return [], False
    rows = np.where(liked & np.isin(users, asked), np.searchsorted(asked, users), -1)
    relevant = data.like(events[["item"]], rows, len(asked))
    lists, _ = make_lists(model, model.audience(pd.Series(data.users.values[asked])), Wishes(LIST_LENGTH))
    measures = [mean_of("NDCG@10", list_quality(lists, relevant, np.diff(relevant.starts))[0], higher=True)]
    errors = (scores["prediction"].to_numpy() - values)[unseen]
    # NDCG depends on how many items each user has in the batch, so it is recorded, and never held against its test.
    return measures + ([rmse(errors[~np.isnan(errors)])] if data.scale else []), False
