"""How the retraining chain cleans, selects, fits and reviews an anomaly model that scores each row alone."""

from dataclasses import dataclass, replace
from typing import cast

import numpy as np
import pandas as pd

from ...anomaly.features import Features
from ...anomaly.model import FittedAnomalyModel
from ...anomaly.series.model import AnyAnomalyModel
from ...anomaly.training import AnomalyData, learn_features, train
from ...config.pipelines import AnomalyConfig
from ...errors import listed
from ...numeric.sampling import sample_rows
from ...outliers.detection import sorted_date_column
from ...outliers.training_rows import outliers_among
from ...splitting import TEST, TRAIN, VALIDATION, Split, parts_by_time
from ...tables.periods import to_order
from ...tables.roles import ColumnRoles
from ..anomaly_measures import has_surged
from ..stored_version import StoredVersion
from ..training_periods import chooses_periods, sole_date
from .anomaly_testing import ENOUGH_ROWS, MIN_NORMAL_ROWS, AnomalyTesting
from .base import IGNORED, AnyRecipe, Fitted, Review, RunContext, Selection
from .series import SeriesRecipe, series_roles

# A row is far out if it is past the threshold by this share of the way there from the median score.
FAR_OUT = 0.5
# A model that flags this share of some rows sees something else than it learned, however near they are.
EXCESSIVE_ALARM_RATE = 0.25
# Of the rows of such a surge, a candidate must still flag this share.
STILL_CAUGHT = 0.7
NO_SERIES = "it found no series among them. If two columns make the time, or name a series, join them into one"


@dataclass(frozen=True, kw_only=True)
class AnomalySelection(Selection):
    features: Features


class AnomalyRecipe(AnomalyTesting[FittedAnomalyModel, AnomalySelection]):
    @classmethod
    def for_batch(cls, config: AnomalyConfig, frame: pd.DataFrame, context: RunContext) -> AnyRecipe:
        """A `SeriesRecipe`, if the rows are readings over time."""
        if roles := series_roles(config, frame, context.settled):
            recipe = SeriesRecipe(config, roles, context)
        else:
            time = None if config.time == "none" else config.time
            time = time or (sole_date(frame) if chooses_periods(config) else sorted_date_column(frame))
            recipe = cls(
                config, ColumnRoles.named(frame.columns, config.ignore, label=config.label, time=time), context
            )
        recipe.labels(frame)
        return recipe

    @property
    def n_folds(self) -> int:
        return 1 if self.roles.time else 2

    def clean(self, parts: Split) -> Split:
        """Remove the outliers among the training rows that have no label."""
        rows = np.flatnonzero(parts.mask(TRAIN) & np.isnan(self.labels(parts.frame)))
        if len(rows) < MIN_NORMAL_ROWS or self.config.outliers == "none":
            return parts
        removed, notes = outliers_among(self.roles.features(parts.frame), rows, self.config.outliers, self.config.seed)
        return replace(parts, removed=parts.removed | removed, notes=notes)

    def _examples(self, parts: Split) -> AnomalyData:
        train_rows, held = parts.mask(TRAIN), self.capped(parts, parts.mask(VALIDATION))
        train_rows = self.capped(parts, train_rows) if self.config.method == "auto" else train_rows
        features, anomalous = self.roles.features(parts.frame), self.labels(parts.frame) == 1
        time_blocks = None if parts.units is None else np.append(parts.units[train_rows], parts.units[held])
        # The validation rows have half of the anomalies, or with a time all that are not the test's.
        share = anomalous[parts.part != TEST].mean() if self.roles.time else None
        share = share if share is not None else 2 * anomalous[parts.part == VALIDATION].sum() / len(anomalous)
        return AnomalyData(features[train_rows], features[held], anomalous[held], time_blocks, min(share, 0.99))

    def select(self, parts: Split) -> AnomalySelection:
        examples = self._examples(parts)
        # A column that moves only in the anomalies is constant in the normal rows, and worth the most.
        constant = self.constants(pd.concat([examples.normal.head(1), examples.validation]))
        constant = self.constants(examples.normal[constant])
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
        config, examples = self.config, self._examples(parts)
        goal = self.threshold_target
        tested, _, notes = train(examples, selection.features, config.method, goal, config.seed)
        final = tested
        if self.roles.time:
            anomalous, nothing = self.labels(parts.frame) == 1, np.zeros(len(parts.frame), bool)
            part, blocks = parts_by_time(to_order(parts.frame[self.roles.time]), anomalous, nothing)
            whole = self.clean(replace(parts, part=part, units=blocks))
            # It uses the labels only if the fit that was tested did.
            unused = {} if examples.truth.any() else dict.fromkeys(parts.frame.index[anomalous].tolist(), "")
            whole = replace(whole, removed=whole.removed | unused)
            final = train(self._examples(whole), selection.features, config.method, goal, config.seed)[0]
            if config.time != "none":
                why = NO_SERIES if config.method == "auto" else "only the method auto looks back"
                notes.append(f"It scores each row alone, as {why}.")
        if len(parts.frame) > 3 * ENOUGH_ROWS:
            notes.append(f"A part of over {ENOUGH_ROWS:,} rows is sampled, unless it has few labelled anomalies.")
        return self.learned(parts, tested, final, notes)

    def planting(self, parts: Split, rows: np.ndarray, names: list[str]) -> tuple[np.ndarray, np.ndarray]:
        at, known = np.flatnonzero(rows), parts.frame[names][parts.mask(TRAIN)].astype(float)
        at, deviations = (
            at[sample_rows(len(at), 1000)],
            known.clip(*known.quantile([0.002, 0.998]).to_numpy(), axis=1).std() if names else pd.Series(),
        )
        return at, np.tile(deviations.where(deviations > 0, 1).to_numpy(float), (len(at), 1))

    def review(self, parts: Split, fitted: Fitted[FittedAnomalyModel], live: StoredVersion | None) -> Review:
        """A surge of alarms may be an incident, or anomalies whose labels are late. It is not learned unasked."""
        is_new = ~live.has_learned(parts.frame, parts.keys) if live else (parts.part == TEST) & bool(self.roles.time)
        review = self.label_review(parts, is_new, fitted.final.input_columns, live)
        is_new &= (self.labels(parts.frame) != 1) & parts.kept
        if not is_new.any():
            return review
        model, rows = cast("AnyAnomalyModel", live.final if live else fitted.tested), self.capped(parts, is_new)
        frame, claimed = parts.frame[rows], live.claims.intervals if live else {}
        usual = max(
            self.config.false_alarm_rate, *(claimed.get(key, (0, 0))[1] for key in ("false_alarm_rate", "alarm_rate"))
        )
        scores, batches = model.anomaly_score(frame), self.context.batches_of(frame)
        far = scores > model.threshold + FAR_OUT * max(0, model.threshold - np.median(scores))
        for batch, own in [*((each, batches == each) for each in np.unique(batches)[::-1]), (0, batches >= 0)]:
            flagged = own & (scores > model.threshold)
            is_surge = has_surged(far[own], usual, 1) or has_surged(flagged[own], max(usual, EXCESSIVE_ALARM_RATE), 1)
            if is_surge and (caught := np.mean(fitted.final.predict(frame[flagged]) < 0)) < STILL_CAUGHT:
                doubt = (
                    f"{f'live version {live.version}' if live else 'its tested fit'} flags "
                    f"{flagged.sum() / own.sum():.0%} of {own.sum():,} new rows{f' of batch {batch}' * bool(batch)}, "
                    f"and this one, having learned from them, only {caught:.0%} of those (approve it if they are the "
                    "new normal; if not, leave them out)"
                )
                return replace(review, doubts=(*review.doubts, doubt))
        return review
