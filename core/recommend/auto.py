"""Choose a ranking model and a rating model on held-out interactions, then fit those to all.

A model fitted for ratings ranks poorly, so each job has its own. For events in time, the ranker is a learned
blend of signals. Otherwise it is a mixture of up to three methods.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from ..numeric.distributed import distributed_map
from ..numeric.threads import one_blas_thread
from . import als, bayesian, bias, ease, item_knn, popular
from .interactions import Interactions
from .method import RecommenderFit, RecommenderInput, RecommenderModel, UserBatch
from .mixture import BuyAgain, Mixture
from .reranker import Reranker
from .signals import fit_signals
from .tuning import tune
from .validation_set import ValidationSet, hold_out

MIN_USERS = 10
# The share that a second or third member may take, and the gain in NDCG that it must bring.
SHARES, LEAST_GAIN = (0.25, 0.5), 1.02
ALS_SETTINGS = ((1.0, 3.0), (2.0, 10.0), (0.5, 1.5))
MAX_LINKED_ITEMS = 30_000

Candidate = tuple[str, tuple[float, ...]]


def _ranker(setup: RecommenderInput, name: str, settings: tuple[float, ...]) -> RecommenderModel:
    """Fit one candidate ranker.

    Settings are relative to the size of the data, so that they carry over from a sample.
    """
    data = setup.data
    if name == "ease":
        return ease.fit_ease(data, settings[0] * ease.default_penalty(data))
    if name == "als":
        with one_blas_thread():
            return als.fit_events(
                data, setup.seed, penalty=settings[0] * als.default_penalty(data), confidence=settings[1]
            )
    if name == "item_knn":
        return item_knn.rank_by_items(setup)
    return BuyAgain(popular.popularity(data)) if name == "buy again" else popular.fit(setup).ranker


def _candidates(data: Interactions) -> Iterator[list[Candidate]]:
    """The candidate rankers that suit the data, as a list of settings for each method."""
    yield [("popular", ())]
    yield [("als", settings) for settings in ALS_SETTINGS]
    yield [("ease", (strength,)) for strength in (0.4, 1.0)]
    if data.shape[1] <= MAX_LINKED_ITEMS and np.sum(np.diff(data.starts) ** 2.0) < 2e8:
        yield [("item_knn", ())]
    if data.repeats:
        yield [("buy again", ())]


def _score_scale(scores: np.ndarray) -> float:
    """The weight that puts the top scores of a model's lists on one scale with other models'."""
    head = np.sort(scores[:100], axis=1)[:, -20:]
    return 1 / max(float(np.mean(head[:, -5:] - head[:, :1])), 1e-9)


def _best_candidate(holdout: ValidationSet, candidates: list[Candidate]) -> tuple[Candidate, tuple[float, np.ndarray]]:
    """The candidate of one method that validates best, with its NDCG and its scaled scores."""
    tried = ((candidate, _ranker(holdout.setup, *candidate).scores(holdout.user_batch)) for candidate in candidates)
    ndcg, candidate, scores = max(((holdout.ndcg(s.copy()), c, s) for c, s in tried), key=lambda trial: trial[0])
    return candidate, (ndcg, np.multiply(scores, np.float32(_score_scale(scores)), out=scores))


def _choose_rankers(holdout: ValidationSet, notes: list[str]) -> dict[Candidate, float]:
    """The share of each member in a greedy mixture of up to three rankers."""
    best = dict(distributed_map("try a ranker", partial(_best_candidate, holdout), _candidates(holdout.setup.data)))
    notes.append(
        "Validation NDCG@20: " + ", ".join(f"{name} {ndcg:.3f}" for (name, _), (ndcg, _) in best.items()) + "."
    )
    first = max(best, key=lambda candidate: best[candidate][0])
    shares, (ndcg, total) = {first: 1.0}, best[first]
    for _ in range(2):
        trials = {
            (other, share): holdout.ndcg((1 - share) * total + share * best[other][1])
            for other in best
            if other not in shares
            for share in SHARES
        }
        if not trials or max(trials.values()) < LEAST_GAIN * ndcg:
            break
        (other, share), ndcg = max(trials.items(), key=lambda trial: trial[1])
        shares = {name: (1 - share) * part for name, part in shares.items()} | {other: share}
        total = (1 - share) * total + share * best[other][1]
    return shares


def _choose_rater(holdout: ValidationSet, notes: list[str]) -> str:
    errors = {
        "bias": holdout.rmse(bias.fit(holdout.setup).rater),
        "bayesian": holdout.rmse(bayesian.fit(holdout.setup, sweeps=20).rater),
    }
    notes.append("Validation RMSE: " + ", ".join(f"{name} {error:.4g}" for name, error in errors.items()) + ".")
    # The longer chain of the real fit gains a little more.
    return "bayesian" if errors["bayesian"] < 1.005 * errors["bias"] else "bias"


def _choose(setup: RecommenderInput) -> dict[str, Any]:
    """The `rater`, and either the `weights` of the signals or the `rankers` with their shares."""
    holdout = hold_out(setup)
    if len(holdout.users) < MIN_USERS and (setup.sequences is None or len(setup.sequences) < 10 * MIN_USERS):
        setup.notes.append("There are too few interactions to choose on, so it uses item_knn and bias.")
        return {"rankers": [(("item_knn", ()), 1.0)], "rater": "bias"}
    weights = None if setup.sequences is None else tune(setup, setup.sequences)
    chosen = {"weights": weights} if weights else {"rankers": [*_choose_rankers(holdout, setup.notes).items()]}
    can_choose = setup.data.scale and len(holdout.users)
    return chosen | {"rater": _choose_rater(holdout, setup.notes) if can_choose else "bias"}


def _mixture(setup: RecommenderInput, shares: Sequence[tuple[Candidate, float]]) -> RecommenderModel:
    members, data = [_ranker(setup, *candidate) for candidate, _ in shares], setup.data
    if len(members) == 1:
        return members[0]
    users = np.linspace(0, data.shape[0] - 1, 100).astype(int)
    scales = [_score_scale(member.scores(UserBatch(users, data.rows(users)))) for member in members]
    return Mixture(tuple(members), tuple(scale * share for scale, (_, share) in zip(scales, shares)))


def fit(setup: RecommenderInput, chosen: dict[str, Any] | None = None) -> RecommenderFit:
    data, chosen = setup.data, chosen or _choose(setup)
    if weights := chosen.get("weights"):
        signals = fit_signals(setup.in_order("auto"), data, setup.item_features, weights.period, setup.seed)
        ranker, name = Reranker(signals, weights), "a blend of order, trend and taste"
    else:
        ranker, name = _mixture(setup, chosen["rankers"]), " + ".join(name for (name, _), _ in chosen["rankers"])
    if not data.scale:
        return RecommenderFit(name, ranker, ranker, {"chosen": chosen})
    sweeps = int(np.clip(20_000_000 // len(data.item), 40, 200))
    rater = bayesian.fit(setup, sweeps).rater if chosen["rater"] == "bayesian" else bias.fit(setup).rater
    return RecommenderFit(f"{name} for lists, {chosen['rater']} for ratings", ranker, rater, {"chosen": chosen})
