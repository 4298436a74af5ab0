"""How the retraining chain splits, cleans, selects, fits and measures a recommender."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..config.pipelines import RecommenderConfig
from ..errors import InputError, counted, figure, quoted
from ..evaluate.measures import mean_of, rmse
from ..evaluate.recipe import Assessment, Circumstances, Fitted, Recipe, Scores, Selection
from ..evaluate.splits import TEST, TRAIN, Parts, fifth_of
from ..tables.keys import hash_rows, is_among, is_repeat, number_repeats
from . import bias, popular
from .holdout import latest_fifth
from .interactions import REPEAT_SHARE, oldest_first, seconds_of
from .measuring import Quiz, list_traits, make_quiz
from .method import Setup
from .model import FrozenRecommender
from .plausibility import implausible_times, impossible_ratings, likely_scale, returns
from .roles import find_roles
from .selecting import choose_side_columns
from .side import side_table
from .suspects import find_suspects
from .training import Plan, find_scale, train

MIN_ROWS = 20


class RecommenderRecipe(Recipe):
    baseline_label = "popularity"
    must_beat_baseline = False
    least_usable = 0.5

    def __init__(self, config: RecommenderConfig, frame: pd.DataFrame) -> None:
        self.config = config
        self.roles = find_roles(frame, user=config.user, item=config.item, rating=config.rating, time=config.time)
        self.may_be_constant = (self.roles.user,)
        self.entities = (self.roles.user, self.roles.item)
        options = config.half_life_days, config.seed, config.settings
        self.plan = Plan(config.method, self._scale(frame), None, *options, columns=self.roles.columns)
        # Rows, by index label, that only the test rows gave away. The tested fit must not know of them.
        self.seen_in_hindsight: list[int] = []

    @property
    def named_roles(self) -> dict[str, str]:
        return self.roles.columns

    def _scale(self, frame: pd.DataFrame) -> tuple[float, float] | None:
        low, high = self.config.min_rating, self.config.max_rating
        ratings = frame[self.roles.rating] if self.roles.rating else None
        stated = low is not None or high is not None
        if ratings is None or not find_scale(ratings, "explicit" if stated else self.config.feedback):
            return None
        found = likely_scale(ratings)
        low, high = found[0] if low is None else low, found[1] if high is None else high
        if low >= high:
            raise InputError(f"The scale of ratings cannot run from {figure(low)} to {figure(high)}.")
        return low, high

    def prepare(self, frame: pd.DataFrame, circumstances: Circumstances) -> None:
        self.now = circumstances.now.timestamp()
        names = self.roles.columns
        side = {
            role: side_table(table, role, names[role], frame[names[role]]) for role, table in circumstances.side.items()
        }
        self.plan = replace(self.plan, catalogue=side.get("item"), features=side)

    def unusable(self, frame: pd.DataFrame) -> dict[int, str]:
        roles = self.roles
        reasons = implausible_times(frame[roles.time], self.now) if roles.time else {}
        reasons |= impossible_ratings(frame[roles.rating], self.plan.scale) if roles.rating else {}
        reasons |= {} if self.plan.scale else returns(frame, roles)
        for role in ("rating", "item", "user") if self.plan.scale else ("item", "user"):
            name = roles.columns[role]
            reasons |= dict.fromkeys(frame.index[frame[name].isna()].tolist(), f"the {role} {quoted(name)} is missing")
        return reasons

    def split(self, frame: pd.DataFrame, fold: int = 0) -> Parts:
        """A fifth within each user: the latest if there is a time, else by hash."""
        if len(frame) < MIN_ROWS:
            raise InputError(f"There are {counted(len(frame), 'usable row')}; a recommender needs at least {MIN_ROWS}.")
        ratings = self.roles.of(frame)
        keys, users = hash_rows(ratings[["user", "item"]]), pd.factorize(ratings["user"])[0].astype(np.int32)
        self.repeated = float(is_repeat(keys).mean())
        repeats = not self.plan.scale and self.repeated > REPEAT_SHARE
        self.plan = replace(self.plan, repeats=repeats)
        if repeats:
            keys = hash_rows(ratings) if "time" in ratings else number_repeats(keys)
        if "time" not in ratings:
            held = fifth_of(keys, self.config.seed) == 0
        else:
            held = latest_fifth(users, seconds_of(ratings["time"]), keys)
            held = is_among(keys, keys[held]) if self.repeated else held
        held = held & (np.bincount(users, ~held) > 0)[users]
        return Parts(frame, keys, np.where(held, TEST, TRAIN).astype(np.int8), users)

    def clean(self, parts: Parts) -> Parts:
        ratings = self.roles.of(parts.frame)
        removed, notes = self._superseded(ratings, parts.keys), []
        if self.repeated:
            rule = "the latest rating stands" if self.plan.scale else "their events add up"
            again = ", and a seen item may be recommended again" * bool(self.plan.repeats)
            notes.append(f"{self.repeated:.1%} of the rows repeat a user and an item: {rule}{again}.")
        if self.config.outliers != "none" and (suspects := self._suspects(ratings)):
            self.seen_in_hindsight = list(suspects.keys() - self._suspects(ratings[parts.part == TRAIN]).keys())
            removed |= suspects
        return replace(parts, removed=removed, notes=tuple(notes))

    def _superseded(self, ratings: pd.DataFrame, keys: np.ndarray) -> dict[int, str]:
        if not (self.plan.scale and self.repeated):
            return {}
        rows = np.flatnonzero(is_among(keys, keys[is_repeat(keys)]))
        if "time" in ratings:
            rows = rows[oldest_first(seconds_of(ratings["time"])[rows])]
        earlier = rows[::-1][is_repeat(keys[rows[::-1]])]
        return dict.fromkeys(ratings.index[earlier].tolist(), "the user rated this item again, and the latest stands")

    def _suspects(self, ratings: pd.DataFrame) -> dict[int, str]:
        data = replace(self.plan, features={}).interactions(ratings)
        found = {
            user: f"user {data.users.values[user]} {why}" for user, why in find_suspects(data, self.config.seed).items()
        }
        users = data.users.find(ratings["user"]) if found else np.empty(0, int)
        return {
            int(ratings.index[row]): found[users[row]] for row in np.flatnonzero(np.isin(users, list(found))).tolist()
        }

    def _tested_rows(self, parts: Parts) -> np.ndarray:
        return parts.mask(TRAIN) | (parts.frame.index.isin(self.seen_in_hindsight) & (parts.part == TRAIN))

    def select(self, parts: Parts) -> Selection:
        columns, side = tuple(self.roles.columns.values()), self.plan.features
        reasons = {name: f"kept: the {role}" for role, name in self.roles.columns.items()}
        if side and self.config.method in ("auto", "content", "bayesian"):
            data = self.plan.interactions(self.roles.of(parts.frame)[self._tested_rows(parts)])
            kept, why = choose_side_columns(data, side, self.config.seed)
            # The method content has nothing else to go on.
            if self.config.method != "content" or kept.get("item"):
                side, reasons = {role: side[role].only(names) for role, names in kept.items()}, reasons | why
            columns += tuple(name for table in side.values() for name in table.columns.columns)
            return Selection(columns, reasons, side)
        return Selection(columns, reasons, {})

    def fit(self, parts: Parts, selection: Selection) -> Fitted:
        ratings, rows = self.roles.of(parts.frame), self._tested_rows(parts)
        plan = replace(self.plan, features=selection.state)
        tested, fitted, notes = train(ratings[rows], plan)
        everything = ratings[parts.kept] if parts.removed else ratings
        final, _, _ = train(everything, replace(plan, settings=plan.settings | fitted.choices))
        kind = "ratings from {} to {}".format(*map(figure, plan.scale)) if plan.scale else "events"
        roles = ", ".join(f"{role} {quoted(name)}" for role, name in self.roles.columns.items())
        return Fitted(tested, final, parts.keys[rows], (f"The model is {tested.method}, on {kind}: {roles}.", *notes))

    def _quiz(self, parts: Parts, rows: np.ndarray) -> Quiz:
        """Every model hides the same items: all that are not asked about."""
        return make_quiz(self.roles.of(parts.frame), rows, np.asarray(parts.units), self.plan.scale, self.config.seed)

    def score(self, model: FrozenRecommender, parts: Parts, rows: np.ndarray) -> Scores | None:
        for role, ids in (("user", model.data.users), ("item", model.data.items)):
            then, now = model.columns.get(role), self.roles.columns[role]
            # It would score nothing and lose, and whoever asks by its ids would be left with no answers.
            if then and then != now and np.mean(ids.find(parts.frame[now].iloc[:10_000]) >= 0) < 0.5:
                raise InputError(f"its {role}s are those of {quoted(then)}, and these are of {quoted(now)}")
        return self._score(model, self._quiz(parts, rows))[0]

    def _score(self, model: FrozenRecommender, quiz: Quiz) -> tuple[Scores | None, dict[str, float]]:
        if not len(quiz.users):
            return None, {}
        lists, ndcg, recall = quiz.rank(model)
        measures = [mean_of("NDCG@10", ndcg, higher=True)]
        metrics = {"ndcg_at_10": float(ndcg.mean()), "recall_at_10": float(recall.mean())}
        metrics["coverage"] = len(np.unique(lists[lists >= 0])) / len(model.data.items)
        if self.plan.scale and model.data.scale:
            errors = quiz.errors(model)
            measures.append(rmse(errors, quiz.raters))
            metrics |= {"rmse": measures[-1].value, "mae": float(np.abs(errors).mean())}
        return Scores(tuple(measures), len(quiz.users), "user"), metrics

    def assess(self, model: FrozenRecommender, parts: Parts) -> Assessment:
        quiz, setup = self._quiz(parts, parts.part == TEST), Setup(model.data)
        plain = replace(
            model, ranker=popular.fit(setup).ranker, rater=bias.fit(setup).rater, content=None, content_rater=None
        )
        (scores, metrics), (baseline, others) = self._score(model, quiz), self._score(plain, quiz)
        traits = {"model": list_traits(model, quiz.users), "baseline": list_traits(plain, quiz.users)} if scores else {}
        evidence = {name: found | traits.get(name, {}) for name, found in (("model", metrics), ("baseline", others))}
        metrics = metrics | {
            f"{'bias' if name in ('rmse', 'mae') else 'popular'}_{name}": value for name, value in others.items()
        }
        return Assessment(
            metrics | traits.get("model", {}), scores, baseline and baseline.measures[0], evidence=evidence
        )
