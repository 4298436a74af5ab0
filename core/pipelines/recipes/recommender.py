"""How the retraining chain splits, cleans, selects, fits and measures a recommender."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from ...config.pipelines import RecommenderConfig
from ...errors import InputError, counted, figure, quoted
from ...metrics.intervals import next_interval
from ...metrics.measures import mean_of, rmse
from ...recommend import bias, popular
from ...recommend.bots_and_shills import find_bots_and_shills
from ...recommend.columns import find_roles
from ...recommend.evaluation import RankingTest, list_metrics, make_ranking_test
from ...recommend.interactions import REPEAT_SHARE, oldest_first, seconds_of
from ...recommend.invalid_rows import implausible_times, impossible_ratings, likely_scale, returns
from ...recommend.method import RecommenderInput
from ...recommend.model import FittedRecommender
from ...recommend.side_selection import choose_side_columns
from ...recommend.side_tables import SideTable, side_table
from ...recommend.training import TrainingOptions, find_scale, train
from ...splitting import TEST, TRAIN, Split, hash_folds, newest_per_user_holdout
from ...tables.keys import hash_rows, is_among, is_repeat, number_repeats
from .base import Assessment, Fitted, Recipe, RunContext, Scores, Selection

MIN_ROWS = 20
# The fit that goes live knows a quarter more of each user than the one that was tested, and may be so much better.
REFIT_GAIN = 0.05


@dataclass(frozen=True, kw_only=True)
class InteractionSplit(Split):
    # The share of rows that repeat a user and an item, and whether a seen item may therefore be recommended again.
    repeat_share: float
    repeats: bool
    # Removed rows, by index label, that only the test rows exposed. The tested fit keeps them, or the test would leak.
    removed_in_hindsight: tuple[int, ...] = ()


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
    min_usable_share = 0.5
    constant_roles = ("user",)
    entity_roles = ("user", "item")
    screens_rows = False
    row_options = ("user", "item", "rating", "time", "min_rating", "max_rating", "feedback")

    # The lowest and highest rating, or None for events.
    scale: tuple[float, float] | None
    side_tables: dict[str, SideTable]

    @classmethod
    def for_batch(cls, config: RecommenderConfig, frame: pd.DataFrame, context: RunContext) -> Self:
        roles = find_roles(frame, user=config.user, item=config.item, rating=config.rating, time=config.time)
        names = roles.columns
        side = {
            role: side_table(table, role, names[role], frame[names[role]])
            for role, table in context.side_tables.items()
        }
        return cls(config, roles, context, _rating_scale(config, frame[roles.rating]) if roles.rating else None, side)

    def _options(self, parts: InteractionSplit, features: dict[str, SideTable]) -> TrainingOptions:
        config, catalogue = self.config, self.side_tables.get("item")
        settings = config.half_life_days, config.seed, config.settings
        return TrainingOptions(
            config.method, self.scale, parts.repeats, *settings, catalogue, features, self.roles.columns
        )

    def seconds(self, frame: pd.DataFrame) -> np.ndarray:
        is_number = (name := self.roles.time) and frame[name].dtype.kind in "iuf"
        return seconds_of(frame[name]) if is_number else super().seconds(frame)

    def unusable(self, frame: pd.DataFrame) -> dict[int, str]:
        roles = self.roles
        reasons = implausible_times(frame[roles.time], self.context.now.timestamp()) if roles.time else {}
        reasons |= impossible_ratings(frame[roles.rating], self.scale) if roles.rating else {}
        reasons |= {} if self.scale else returns(frame, roles)
        for role in ("rating", "item", "user") if self.scale else ("item", "user"):
            name = roles.columns[role]
            reasons |= dict.fromkeys(frame.index[frame[name].isna()].tolist(), f"the {role} {quoted(name)} is missing")
        return reasons

    def split(self, frame: pd.DataFrame, fold: int = 0) -> InteractionSplit:
        """Hold out a fifth within each user: the latest if there is a time, else by hash."""
        if len(frame) < MIN_ROWS:
            raise InputError(f"There are {counted(len(frame), 'usable row')}; a recommender needs at least {MIN_ROWS}.")
        ratings = self.roles.by_role(frame)
        keys, users = hash_rows(ratings[["user", "item"]]), pd.factorize(ratings["user"])[0].astype(np.int32)
        repeat_share = float(is_repeat(keys).mean())
        repeats = not self.scale and repeat_share > REPEAT_SHARE
        if repeats:
            keys = hash_rows(ratings) if "time" in ratings else number_repeats(keys)
        if "time" not in ratings:
            held = hash_folds(keys, self.config.seed) == 0
        else:
            held = newest_per_user_holdout(users, seconds_of(ratings["time"]), keys)
            held = is_among(keys, keys[held]) if repeat_share else held
        held = held & (np.bincount(users, ~held) > 0)[users]
        part = np.where(held, TEST, TRAIN).astype(np.int8)
        return InteractionSplit(frame, keys, part, users, repeat_share=repeat_share, repeats=repeats)

    def clean(self, parts: InteractionSplit) -> InteractionSplit:
        ratings = self.roles.by_role(parts.frame)
        removed = self._superseded(ratings, parts.keys) if self.scale and parts.repeat_share else {}
        notes, in_hindsight = [], ()
        if parts.repeat_share:
            rule = "the latest rating stands" if self.scale else "their events add up"
            again = ", and a seen item may be recommended again" * parts.repeats
            notes.append(f"{parts.repeat_share:.1%} of the rows repeat a user and an item: {rule}{again}.")
        if self.config.outliers != "none" and (suspects := self._suspects(parts, ratings)):
            in_hindsight = tuple(suspects.keys() - self._suspects(parts, ratings[parts.part == TRAIN]).keys())
            removed |= suspects
        return replace(parts, removed=removed, notes=tuple(notes), removed_in_hindsight=in_hindsight)

    def _superseded(self, ratings: pd.DataFrame, keys: np.ndarray) -> dict[int, str]:
        rows = np.flatnonzero(is_among(keys, keys[is_repeat(keys)]))
        if "time" in ratings:
            rows = rows[oldest_first(seconds_of(ratings["time"])[rows])]
        earlier = rows[::-1][is_repeat(keys[rows[::-1]])]
        return dict.fromkeys(ratings.index[earlier].tolist(), "the user rated this item again, and the latest stands")

    def _suspects(self, parts: InteractionSplit, ratings: pd.DataFrame) -> dict[int, str]:
        data = self._options(parts, {}).interactions(ratings)
        found = {
            user: f"user {data.users.values[user]} {why}"
            for user, why in find_bots_and_shills(data, self.config.seed).items()
        }
        users = data.users.find(ratings["user"]) if found else np.empty(0, int)
        return {
            int(ratings.index[row]): found[users[row]] for row in np.flatnonzero(np.isin(users, list(found))).tolist()
        }

    def _tested_rows(self, parts: InteractionSplit) -> np.ndarray:
        return parts.mask(TRAIN) | (parts.frame.index.isin(parts.removed_in_hindsight) & (parts.part == TRAIN))

    def select(self, parts: InteractionSplit) -> SideSelection:
        columns, side = tuple(self.roles.columns.values()), self.side_tables
        reasons = {name: f"kept: the {role}" for role, name in self.roles.columns.items()}
        if side and self.config.method in ("auto", "content", "bayesian"):
            data = self._options(parts, side).interactions(self.roles.by_role(parts.frame)[self._tested_rows(parts)])
            kept, why = choose_side_columns(data, side, self.config.seed)
            # The method content has nothing else to go on.
            if self.config.method != "content" or kept.get("item"):
                side, reasons = {role: side[role].only(names) for role, names in kept.items()}, reasons | why
            columns += tuple(name for table in side.values() for name in table.columns.columns)
            return SideSelection(columns, reasons, side_tables=side)
        return SideSelection(columns, reasons, side_tables={})

    def fit(self, parts: InteractionSplit, selection: SideSelection) -> Fitted[FittedRecommender]:
        ratings, rows = self.roles.by_role(parts.frame), self._tested_rows(parts)
        options = self._options(parts, selection.side_tables)
        tested, fitted, notes = train(ratings[rows], options)
        everything = ratings[parts.kept] if parts.removed else ratings
        final, _, _ = train(everything, replace(options, settings=options.settings | fitted.choices))
        kind = "ratings from {} to {}".format(*map(figure, options.scale)) if options.scale else "events"
        roles = ", ".join(f"{role} {quoted(name)}" for role, name in self.roles.columns.items())
        return Fitted(tested, final, parts.keys[rows], (f"The model is {tested.method}, on {kind}: {roles}.", *notes))

    def _ranking_test(self, parts: InteractionSplit, rows: np.ndarray) -> RankingTest:
        """Build one test for every model: each must hide all items but those of the rows in the mask `rows`."""
        return make_ranking_test(
            self.roles.by_role(parts.frame), rows, np.asarray(parts.units), self.scale, self.config.seed
        )

    def score(self, model: FittedRecommender, parts: InteractionSplit, rows: np.ndarray) -> Scores | None:
        for role, ids in (("user", model.data.users), ("item", model.data.items)):
            then, now = model.columns.get(role), self.roles.columns[role]
            # It would score nothing and lose, and whoever asks by its ids would be left with no answers.
            if then and then != now and np.mean(ids.find(parts.frame[now].iloc[:10_000]) >= 0) < 0.5:
                raise InputError(f"its {role}s are those of {quoted(then)}, and these are of {quoted(now)}")
        return self._score(model, self._ranking_test(parts, rows))[0]

    def _score(self, model: FittedRecommender, test: RankingTest) -> tuple[Scores | None, dict[str, float]]:
        if not len(test.users):
            return None, {}
        lists, ndcg, recall = test.rank(model)
        measures = [mean_of("NDCG@10", ndcg, higher=True)]
        metrics = {"ndcg_at_10": float(ndcg.mean()), "recall_at_10": float(recall.mean())}
        metrics["coverage"] = len(np.unique(lists[lists >= 0])) / len(model.data.items)
        if self.scale and model.data.scale:
            errors = test.errors(model)
            measures.append(rmse(errors, test.raters))
            metrics |= {"rmse": measures[-1].value, "mae": float(np.abs(errors).mean())}
        return Scores(tuple(measures), len(test.users), "user"), metrics

    def assess(self, model: FittedRecommender, parts: InteractionSplit) -> Assessment:
        test, setup = self._ranking_test(parts, parts.part == TEST), RecommenderInput(model.data)
        plain = replace(
            model, ranker=popular.fit(setup).ranker, rater=bias.fit(setup).rater, content=None, content_rater=None
        )
        (scores, metrics), (baseline, others) = self._score(model, test), self._score(plain, test)
        metrics |= {f"{'bias' if name in ('rmse', 'mae') else 'popular'}_{name}": v for name, v in others.items()}
        if scores:
            metrics, others = metrics | list_metrics(model, test.users), others | list_metrics(plain, test.users)
        found = Assessment(metrics, scores, baseline and baseline.measures[0], "popularity", baseline_metrics=others)
        arrivals, intervals = self.arrivals(parts), {}
        size = arrivals.next_rows / max(1, arrivals.test_rows)
        for each in scores.measures if scores else ():
            (low, high), gain = next_interval(each, size), REFIT_GAIN * each.value
            intervals[each.key] = (low, high + gain) if each.higher_is_better else (low - gain, high)
        return replace(found, intervals=intervals)
