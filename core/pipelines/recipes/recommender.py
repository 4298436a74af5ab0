"""How the retraining chain splits, cleans, selects, fits and measures a recommender."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from ...config.pipelines import RecommenderConfig
from ...errors import InputError, counted, figure, quoted
from ...recommend.bots_and_shills import find_bots_and_shills
from ...recommend.columns import find_roles
from ...recommend.evaluation import Feedback
from ...recommend.interactions import REPEAT_SHARE, oldest_first, seconds_of
from ...recommend.invalid_rows import implausible_times, impossible_ratings, likely_scale, returns
from ...recommend.model import FittedRecommender
from ...recommend.side_selection import choose_side_columns
from ...recommend.side_tables import SideTable, categories_in, side_table
from ...recommend.training import TrainingOptions, find_scale, fit_again, train
from ...splitting import TEST, TRAIN, hash_folds, last_period
from ...tables.encoding import DAY
from ...tables.keys import hash_rows, is_among, is_repeat, number_repeats
from ..stored_version import StoredVersion
from .base import Assessment, Fitted, Recipe, Review, RunContext, Scores, Selection
from .recommender_notes import describe_model, describe_period
from .recommender_testing import InteractionSplit, assess_recommender

MIN_ROWS = 20
# A live model's claim is checked on a period that starts within this share of its length from where it learned to.
CLAIM_SLACK = 0.25
# The options that make a recipe, which an earlier version keeps when it is fitted to new rows.
RECIPE = ("method", "settings", "half_life_days", "event_weights")


@dataclass(frozen=True, kw_only=True)
class SideSelection(Selection):
    """A selection with the chosen columns of the tables of items and users, by role."""

    side_tables: dict[str, SideTable]


def _rating_scale(config: RecommenderConfig, ratings: pd.Series) -> tuple[float, float] | None:
    low, high = config.min_rating, config.max_rating
    if not find_scale(ratings, config.feedback if low is None and high is None else "explicit"):
        return None
    found = likely_scale(ratings)
    low, high = found[0] if low is None else low, found[1] if high is None else high
    if low >= high:
        raise InputError(f"The scale of ratings cannot run from {figure(low)} to {figure(high)}.")
    return low, high


@dataclass(frozen=True)
class RecommenderRecipe(Recipe[RecommenderConfig, FittedRecommender, InteractionSplit, SideSelection]):
    must_beat_baseline = False
    # How well lists do moves with the seasons and the stock.
    quality_lost = 0.5
    min_usable_share = 0.5
    constant_roles = ("user", "event")
    entity_roles = ("user", "item")
    screens_rows = False
    row_options = ("user", "item", "rating", "time", "min_rating", "max_rating", "feedback")

    # The lowest and highest rating, or None for events.
    scale: tuple[float, float] | None
    side_tables: dict[str, SideTable]

    @classmethod
    def for_batch(cls, config: RecommenderConfig, frame: pd.DataFrame, context: RunContext) -> Self:
        are_ratings = config.feedback == "explicit" or config.min_rating is not None or config.max_rating is not None
        named = config.model_dump(include={"user", "item", "rating", "time", "session"})
        roles = find_roles(frame, **named, event=config.event or ("none" if are_ratings else None))
        names = roles.columns
        side = {
            role: side_table(table, role, names[role], frame[names[role]])
            for role, table in context.side_tables.items()
        }
        scale = _rating_scale(config, frame[roles.rating]) if roles.rating and not roles.event else None
        return cls(config, roles, context, scale, side)

    def _options(self, parts: InteractionSplit, features: dict[str, SideTable]) -> TrainingOptions:
        config, catalogue, types = self.config, self.side_tables.get("item"), parts.feedback.types
        return TrainingOptions(
            scale=self.scale,
            seed=config.seed,
            catalogue=catalogue,
            features=features,
            columns=self.roles.columns,
            target_event=types and types.names[types.target],
            event_names=types.names if types else (),
            categories=categories_in(parts.frame, self.roles.columns["item"], catalogue),
            period=parts.period and parts.period.length,
            **config.model_dump(include={*RECIPE}),
        )

    def seconds(self, frame: pd.DataFrame) -> np.ndarray:
        is_number = (name := self.roles.time) and frame[name].dtype.kind in "iuf"
        return seconds_of(frame[name]) if is_number else super().seconds(frame)

    def unusable(self, frame: pd.DataFrame) -> dict[int, str]:
        roles = self.roles
        reasons = implausible_times(frame[roles.time], self.context.now.timestamp()) if roles.time else {}
        reasons |= impossible_ratings(frame[roles.rating], self.scale) if roles.rating and not roles.event else {}
        reasons |= {} if self.scale else returns(frame, roles)
        for role in ("rating", "item", "user") if self.scale else ("item", "user"):
            name = roles.columns[role]
            reasons |= dict.fromkeys(frame.index[frame[name].isna()].tolist(), f"the {role} {quoted(name)} is missing")
        return reasons

    def _feedback(self, events: pd.DataFrame) -> Feedback:
        """The target event stays the live model's, unless an option names another or it is gone."""
        plan = TrainingOptions(target_event=self.config.target_event, event_weights=self.config.event_weights)
        types, settled = plan.event_types(events), self.context.settled.get("target_event")
        if types and not plan.target_event and settled in types.names and settled != types.names[types.target]:
            types = replace(plan, target_event=settled).event_types(events)
        return Feedback(events, self.scale, types)

    def split(self, frame: pd.DataFrame, fold: int = 0) -> InteractionSplit:
        """Hold out the last period, for everyone. With no time, hold out a fifth within each user, by hash."""
        if len(frame) < MIN_ROWS:
            raise InputError(f"There are {counted(len(frame), 'usable row')}; a recommender needs at least {MIN_ROWS}.")
        feedback, days = self._feedback(events := self.roles.by_role(frame)), self.config.horizon_days
        keys, users = hash_rows(events[["user", "item"]]), pd.factorize(events["user"])[0].astype(np.int32)
        times = seconds_of(events["time"]) if "time" in events else np.full(len(events), np.nan)
        period = last_period(times, np.where(feedback.is_wanted, users, -1), days and days * DAY)
        if days and not period:
            raise InputError(f"horizon_days needs a column of dates that reach well back beyond those {days:g} days.")
        repeat_share = float(is_repeat(keys).mean())
        # With no cut, the events of a pair with types stay together, or a view would give its purchase away.
        if not self.scale and repeat_share > REPEAT_SHARE and (period or not feedback.types):
            keys = (
                hash_rows(events.drop(columns=["event", "session"], errors="ignore"))
                if period
                else number_repeats(keys)
            )
        if period:
            held = times > period.start
        else:
            held = hash_folds(keys, self.config.seed) == 0
            held &= (np.bincount(users, ~held) > 0)[users]
        part = np.where(held, TEST, TRAIN).astype(np.int8)
        return InteractionSplit(
            frame, keys, part, users, feedback=feedback, repeat_share=repeat_share, times=times, period=period
        )

    def clean(self, parts: InteractionSplit) -> InteractionSplit:
        removed = self._to_remove(parts, np.ones(len(parts.frame), bool))
        in_hindsight = removed.keys() - self._to_remove(parts, parts.part == TRAIN).keys() if removed else ()
        notes = describe_period(parts.period)
        if parts.repeat_share and not parts.feedback.types:
            rule = "the latest rating stands" if self.scale else "their events add up"
            notes += (f"{parts.repeat_share:.1%} of the rows repeat a user and an item: {rule}.",)
        return replace(parts, removed=removed, notes=notes, removed_in_hindsight=tuple(in_hindsight))

    def _to_remove(self, parts: InteractionSplit, rows: np.ndarray) -> dict[int, str]:
        events = parts.feedback.events[rows]
        removed = self._superseded(events, parts.keys[rows]) if self.scale and parts.repeat_share else {}
        return removed | ({} if self.config.outliers == "none" else self._suspects(events))

    def _superseded(self, ratings: pd.DataFrame, keys: np.ndarray) -> dict[int, str]:
        rows = np.flatnonzero(is_among(keys, keys[is_repeat(keys)]))
        if "time" in ratings:
            rows = rows[oldest_first(seconds_of(ratings["time"])[rows])]
        earlier = rows[::-1][is_repeat(keys[rows[::-1]])]
        return dict.fromkeys(ratings.index[earlier].tolist(), "the user rated this item again, and the latest stands")

    def _suspects(self, ratings: pd.DataFrame) -> dict[int, str]:
        data = TrainingOptions(scale=self.scale).interactions(ratings)
        found = {
            user: f"user {data.users.values[user]} {why}"
            for user, why in find_bots_and_shills(data, self.config.seed).items()
        }
        users = data.users.find(ratings["user"]) if found else np.empty(0, int)
        return {
            int(ratings.index[row]): found[users[row]] for row in np.flatnonzero(np.isin(users, list(found))).tolist()
        }

    def select(self, parts: InteractionSplit) -> SideSelection:
        columns, side = tuple(self.roles.columns.values()), self.side_tables
        reasons = {name: f"kept: the {role}" for role, name in self.roles.columns.items()}
        if side and self.config.method in ("auto", "content", "bayesian"):
            data = self._options(parts, side).interactions(parts.feedback.weighed[parts.tested_rows])
            kept, why = choose_side_columns(data, side, self.config.seed)
            # The method content has nothing else to go on.
            if self.config.method != "content" or kept.get("item"):
                side, reasons = {role: side[role].only(names) for role, names in kept.items()}, reasons | why
            columns += tuple(name for table in side.values() for name in table.columns.columns)
            return SideSelection(columns, reasons, side_tables=side)
        return SideSelection(columns, reasons, side_tables={})

    def fit(self, parts: InteractionSplit, selection: SideSelection) -> Fitted[FittedRecommender]:
        events, rows, options = parts.feedback.events, parts.tested_rows, self._options(parts, selection.side_tables)
        tested, _, notes = train(events[rows], options)
        final = fit_again(tested, events[parts.kept] if parts.removed else events, options)
        settled = {"target_event": options.target_event} if options.target_event else {}
        return Fitted(tested, final, parts.keys[rows], (*describe_model(final), *notes), settled=settled)

    def score(self, model: FittedRecommender, parts: InteractionSplit, rows: np.ndarray) -> Scores | None:
        for role, ids in (("user", model.data.users), ("item", model.data.items)):
            then, now = model.columns.get(role), self.roles.columns[role]
            # It would score nothing and lose, and whoever asks by its ids would be left with no answers.
            if then and then != now and np.mean(ids.find(parts.frame[now].iloc[:10_000]) >= 0) < 0.5:
                raise InputError(f"its {role}s are those of {quoted(then)}, and these are of {quoted(now)}")
        holdout = parts.holdout(rows, self.config.seed)
        measures = holdout.measure(model)[0]
        return Scores(measures, len(holdout.lists.users), "user") if measures else None

    def assess(self, model: FittedRecommender, parts: InteractionSplit) -> Assessment:
        options = self._options(parts, self._side_tables_of(model))
        return assess_recommender(model, parts, options, self.arrivals(parts))

    def _side_tables_of(self, model: FittedRecommender) -> dict[str, SideTable]:
        return {role: self.side_tables[role].only(list(names)) for role, names in model.side_columns.items()}

    def refitted(self, version: StoredVersion, parts: InteractionSplit) -> FittedRecommender | None:
        model, own = version.model, {name: value for name, value in version.options.items() if name in RECIPE}
        is_same = all(getattr(self.config, name) == value for name, value in own.items())
        if not isinstance(model, FittedRecommender) or (is_same and not model.choices):
            return None
        with suppress(InputError, KeyError):  # these rows lack a column that it needs
            options = replace(self._options(parts, self._side_tables_of(model)), **own)
            return fit_again(model, parts.feedback.events[parts.tested_rows], options)
        return None

    def review(self, parts: InteractionSplit, fitted: Fitted[FittedRecommender], live: StoredVersion | None) -> Review:
        """The live model's scores, if the test is the period that it made its claims for."""
        model, period = live and live.final, parts.period
        if not (isinstance(model, FittedRecommender) and period and model.present is not None):
            return Review()
        if abs(model.present - period.start) > CLAIM_SLACK * period.length:
            return Review()
        scores = self.score(model, parts, parts.times > model.present)
        return Review(realised=scores.measures if scores else ())
