"""How the retraining chain splits, cleans, selects, fits and measures a recommender."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..config.pipelines import RecommenderConfig
from ..errors import InputError, counted
from ..evaluate.measures import mean_of, rmse
from ..evaluate.recipe import Assessment, Fitted, Recipe, Scores, Selection
from ..evaluate.splits import FIFTHS, TEST, TRAIN, Parts, fifth_of
from ..tables.keys import hash_rows, is_repeat, number_repeats
from . import bias, popular
from .interactions import REPEAT_SHARE, seconds_of
from .measuring import Quiz, make_quiz
from .method import Setup
from .model import FrozenRecommender
from .roles import find_roles
from .training import Plan, find_scale, train

MIN_ROWS = 20


class RecommenderRecipe(Recipe):
    baseline_label = "popularity"
    must_beat_baseline = False

    def __init__(self, config: RecommenderConfig, frame: pd.DataFrame) -> None:
        self.config = config
        self.roles = find_roles(frame, user=config.user, item=config.item, rating=config.rating, time=config.time)
        self.may_be_constant = (self.roles.user,)
        self.plan = Plan(config.method, None, None, config.half_life_days, config.seed, config.settings)

    def unusable(self, frame: pd.DataFrame) -> dict[int, str]:
        reasons: dict[int, str] = {}
        for role in ("rating", "item", "user"):
            if name := self.roles.columns.get(role):
                reasons |= dict.fromkeys(frame.index[frame[name].isna()].tolist(), f"the {role} {name} is missing")
        return reasons

    def split(self, frame: pd.DataFrame, fold: int = 0) -> Parts:
        """A fifth within each user: the latest if there is a time, else by hash."""
        if len(frame) < MIN_ROWS:
            raise InputError(f"There are {counted(len(frame), 'usable row')}; a recommender needs at least {MIN_ROWS}.")
        ratings = self.roles.of(frame)
        scale = find_scale(frame[self.roles.rating] if self.roles.rating else None, self.config.feedback)
        keys = hash_rows(ratings[["user", "item"]])
        repeats = not scale and bool(is_repeat(keys).mean() > REPEAT_SHARE)
        self.plan = replace(self.plan, scale=scale, repeats=repeats)
        users = pd.factorize(ratings["user"])[0]
        if repeats:
            keys = hash_rows(ratings) if "time" in ratings else number_repeats(keys)
        if "time" in ratings:
            held = latest_fifth(users, seconds_of(ratings["time"]), keys)
            held = (
                held
                if repeats
                else pd.Series(held).groupby(keys, sort=False).transform("any").to_numpy()
                if is_repeat(keys).any()
                else held
            )
        else:
            held = fifth_of(keys, self.config.seed) == 0
        held = held & (np.bincount(users, ~held) > 0)[users]
        return Parts(frame, keys, np.where(held, TEST, TRAIN).astype(np.int8), users)

    def clean(self, parts: Parts) -> Parts:
        return parts

    def select(self, parts: Parts) -> Selection:
        return Selection(
            tuple(self.roles.columns.values()), {name: f"kept: the {role}" for role, name in self.roles.columns.items()}
        )

    def fit(self, parts: Parts, selection: Selection) -> Fitted:
        ratings, rows = self.roles.of(parts.frame), parts.mask(TRAIN)
        tested, fitted, notes = train(ratings[rows], self.plan)
        final, _, _ = train(ratings[parts.kept], replace(self.plan, settings=self.plan.settings | fitted.choices))
        return Fitted(tested, final, parts.keys[rows], (f"The model is {tested.method}.", *notes))

    def _quiz(self, parts: Parts, rows: np.ndarray) -> Quiz:
        """Every model hides the same items: all that are not asked about."""
        ratings = self.roles.of(parts.frame)
        return make_quiz(ratings, rows, parts.units, self.plan.scale, self.config.seed)  # pyright: ignore[reportArgumentType]

    def score(self, model: FrozenRecommender, parts: Parts, rows: np.ndarray) -> Scores | None:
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
        quiz = self._quiz(parts, parts.part == TEST)
        scores, metrics = self._score(model, quiz)
        plain = replace(
            model, ranker=popular.fit(Setup(model.data)).ranker, rater=bias.fit(Setup(model.data)).rater, content=None
        )
        baseline, others = self._score(plain, quiz)
        metrics |= {
            f"{'bias' if name in ('rmse', 'mae') else 'popular'}_{name}": value for name, value in others.items()
        }
        return Assessment(metrics, scores, baseline and baseline.measures[0])


def latest_fifth(users: np.ndarray, times: np.ndarray, ties: np.ndarray) -> np.ndarray:
    order = np.lexsort((ties, np.nan_to_num(times, nan=-np.inf), users))
    counts = np.bincount(users)
    held = np.empty(len(users), bool)
    held[order] = np.repeat(np.cumsum(counts) - (counts + 2) // FIFTHS, counts) <= np.arange(len(users))
    return held
