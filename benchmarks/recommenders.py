"""Accuracy and speed of the recommenders, beside their peers.

python benchmarks/recommenders.py [accuracy shilling speed] [--no-peers] [--methods M ...]
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from scipy import sparse
from sluicegate.core.recommend import METHODS, Recommender
from sluicegate.core.recommend.bots_and_shills import find_bots_and_shills
from sluicegate.core.recommend.interactions import to_interactions
from sluicegate.core.recommend.method import RecommenderInput
from threadpoolctl import threadpool_limits
from timing import DATA, best_of, ratio_line

FILES = {
    "movielens-small": "movielens-small/ratings.csv",
    "insteval": "insteval.csv",
    "lastfm": "lastfm/user_artists.dat",
}


def load(name):
    table = pd.read_csv(DATA / "ratings" / FILES[name], sep="\t" if name == "lastfm" else ",").iloc[:, :3]
    return table.set_axis(["user", "item", "rating"], axis=1).drop_duplicates(["user", "item"])


def fold_zero(table):
    fold = np.empty(len(table), int)
    fold[np.random.default_rng(0).permutation(len(table))] = np.arange(len(table)) % 5
    return table[fold != 0], table[fold == 0]


def synthetic(count, seed=0):
    """Ratings with low-rank structure, and Zipf popularity within each of 20 tastes."""
    rng, n_users, n_items = np.random.default_rng(seed), count // 100, int(8 * count**0.5)
    user = rng.choice(n_users, int(1.35 * count), p=(weights := rng.lognormal(0, 0.7, n_users)) / weights.sum())
    item = rng.choice(n_items, len(user), p=(weights := 1 / np.arange(10, n_items + 10)) / weights.sum())
    item = np.minimum(np.where(rng.random(len(user)) < 0.3, item // 20 * 20 + user % 20, item), n_items - 1)
    user, item = np.divmod(rng.permutation(pd.unique(user * n_items + item))[:count], n_items)
    tastes, traits = (rng.normal(0, 0.48, (size, 8)).astype(np.float32) for size in (n_users, n_items))
    stars = (
        3.5
        + rng.normal(0, 0.3, n_users)[user]
        + rng.normal(0, 0.4, n_items)[item]
        + (tastes[user] * traits[item]).sum(axis=1)
    )
    return pd.DataFrame(
        {"user": user, "item": item, "rating": np.clip(np.rint(stars + rng.normal(0, 0.6, len(user))), 1, 5)}
    )


def ndcg(lists, relevant):
    """`lists` has the columns user, item and rank."""
    counts = relevant.groupby("user").size()
    hits = lists.merge(relevant[["user", "item"]])
    gains = (1 / np.log2(hits["rank"] + 1)).groupby(hits["user"]).sum().reindex(counts.index, fill_value=0)
    return float((gains / np.cumsum(1 / np.log2(np.arange(2, 12)))[np.minimum(counts, 10) - 1]).mean())


def rmse(predicted, test):
    return float(np.sqrt(np.mean((np.clip(predicted, 0.5, 5) - test["rating"].to_numpy()) ** 2)))


def as_matrix(train, values):
    return sparse.csr_matrix((np.asarray(values, np.float32), (train["user"], train["item"])))


def as_lists(items, users):
    return pd.DataFrame(
        {"user": np.repeat(users, 10), "item": items.ravel(), "rank": np.tile(np.arange(1, 11), len(users))}
    )


def implicit_als(matrix, **settings):
    from implicit.cpu.als import AlternatingLeastSquares

    with threadpool_limits(1, "blas"):
        model = AlternatingLeastSquares(random_state=0, **settings)
        model.fit(matrix, show_progress=False)
    return model


def ranking_peers(train, relevant, explicit):
    """Tuned on the test fold itself, which flatters them."""
    train = train.assign(item=(codes := pd.factorize(train["item"]))[0])
    matrix = as_matrix(
        train, train["rating"] / 4 if explicit else np.log1p(train["rating"]) / np.log1p(train["rating"]).mean()
    )
    users = np.intersect1d(relevant["user"], train["user"])

    def quality(items):
        return ndcg(as_lists(codes[1].to_numpy()[items], users), relevant)

    def als(**settings):
        return quality(implicit_als(matrix, **settings).recommend(users, matrix[users])[0])

    def ease(penalty):
        inverse = np.linalg.inv((matrix.T @ matrix).toarray() + penalty * np.eye(matrix.shape[1], dtype=np.float32))
        scores = matrix[users] @ (inverse / -inverse.diagonal())
        scores[matrix[users].nonzero()] = -np.inf
        return quality(np.argsort(-scores, axis=1)[:, :10])

    tuned = max(als(factors=f, regularization=r, alpha=a) for f in (32, 64) for r in (10, 30, 100) for a in (2, 5, 15))
    return {"implicit ALS": als(), "tuned": tuned} | (
        {"EASE tuned": max(map(ease, (100, 200, 400)))} if explicit else {}
    )


def surprise_rmse(train, test):
    import surprise

    data = surprise.Dataset.load_from_df(train, surprise.Reader(rating_scale=(0.5, 5))).build_full_trainset()
    models = {"Surprise SVD": surprise.SVD(random_state=0), "Surprise baseline": surprise.BaselineOnly(verbose=False)}
    return {
        name: rmse([model.predict(u, i).est for u, i in zip(test["user"], test["item"])], test)
        for name, model in models.items()
        if model.fit(data)
    }


def accuracy(options):
    for name in FILES:
        (train, test), explicit = fold_zero(load(name)), name != "lastfm"
        relevant = test[test["rating"] >= 4] if explicit else test
        for method in options.methods:
            seconds, model = best_of(lambda method=method, train=train: Recommender(method).fit(train), 1)
            error = f"RMSE {rmse(model.predict(test), test):.4f}, " if explicit else ""
            quality = ndcg(model.recommend(relevant["user"].unique()), relevant)
            print(f"{name}, {model.model_.method}: {error}NDCG@10 {quality:.4f}, fitted in {seconds:.1f} s", flush=True)
        if options.peers:
            peers = (surprise_rmse(train, test) if explicit else {}) | (
                ranking_peers(train, relevant, explicit) if name != "insteval" else {}
            )
            print("  peers: " + ", ".join(f"{peer} {value:.4f}" for peer, value in peers.items()), flush=True)


def with_shills(table, attack, rng):
    """2% more users, who each rate a typical number of filler items and give one obscure item the top rating."""
    stats = table.groupby("item")["rating"].agg(["mean", "size"])
    target, size = rng.choice(stats.index[stats["size"].between(2, 10)]), int(table.groupby("user").size().median())
    stats, fakes = stats.drop(index=target), []
    for user in table["user"].max() + 1 + np.arange(round(0.02 * table["user"].nunique())):
        probabilities = stats["size"] / stats["size"].sum() if attack == "popular fillers" else None
        items = rng.choice(stats.index, size, replace=False, p=probabilities)
        items[:5] = stats["size"].nlargest(5).index if attack == "bandwagon" else items[:5]
        stars = (
            rng.normal(table["rating"].mean(), 1, size)
            if attack == "random"
            else stats.loc[items, "mean"] + rng.normal(0, 0.5, size)
        )
        fakes.append(
            pd.DataFrame({"user": user, "item": [*items, target], "rating": [*np.clip(np.rint(stars), 1, 5), 5]})
        )
    return pd.concat([table, *fakes], ignore_index=True)


def shilling(options):
    for name, table in {
        "movielens-small": load("movielens-small"),
        "insteval": load("insteval"),
        "synthetic": synthetic(200_000),
    }.items():
        for attack in ("random", "average", "bandwagon", "popular fillers"):
            caught, wronged = [], []
            for seed in range(5):
                attacked = with_shills(table, attack, np.random.default_rng(seed))
                data = to_interactions(attacked, (attacked["rating"].min(), 5))
                flagged = np.isin(np.arange(data.shape[0]), list(find_bots_and_shills(data, 0)))
                fake = data.users.values > table["user"].max()
                caught.append(flagged[fake].mean())
                wronged.append(flagged[~fake].mean())
            print(
                f"{name}, {attack}: {np.mean(caught):.0%} of shills caught, "
                f"{np.mean(wronged):.2%} of real users removed",
                flush=True,
            )


def speed(options):
    """Each side is timed from its own prepared data structure to a fitted model."""
    import cornac
    import myfm

    train, test = fold_zero(synthetic(1_250_000))
    test = test[test["item"].isin(train["item"]) & test["user"].isin(train["user"])]

    def ours(method, table, scale, **settings):
        data = to_interactions(table, scale)
        seconds = best_of(lambda: METHODS.load(method)(RecommenderInput(data), **settings))[0]
        return seconds, Recommender(method, settings=settings).fit(table)

    def one_hot(table):
        columns = np.column_stack([table["user"], table["item"] + train["user"].max() + 1]).ravel()
        width = train["user"].max() + train["item"].max() + 2
        return sparse.csr_matrix(
            (np.ones(len(columns)), columns, np.arange(0, len(columns) + 1, 2)), shape=(len(table), width)
        )

    seconds, model = ours("bayesian", train, (1, 5))
    theirs, peer = best_of(
        lambda: myfm.MyFMRegressor(rank=15).fit(
            one_hot(train), train["rating"].to_numpy(), n_iter=60, n_kept_samples=48
        ),
        1,
    )
    ratio_line(
        f"bayesian, RMSE {rmse(model.predict(test), test):.4f} against {rmse(peer.predict(one_hot(test)), test):.4f}",
        seconds,
        {"myfm": theirs},
        "15x",
    )

    dataset = cornac.data.Dataset.from_uir(list(train.itertuples(index=False)), seed=0)
    theirs, peer = best_of(lambda: cornac.models.MF(k=14, max_iter=20, seed=0).fit(dataset))
    u, i = test["user"].map(dataset.uid_map).to_numpy(), test["item"].map(dataset.iid_map).to_numpy()
    their_error = rmse(
        peer.global_mean + peer.u_biases[u] + peer.i_biases[i] + (peer.u_factors[u] * peer.i_factors[i]).sum(axis=1),
        test,
    )
    seconds, model = ours("sgd", train, (1, 5))
    ratio_line(
        f"sgd, RMSE {rmse(model.predict(test), test):.4f} against {their_error:.4f}", seconds, {"Cornac": theirs}, "2x"
    )
    events, users = train[["user", "item"]], np.unique(test["user"])
    matrix = as_matrix(train, np.ones(len(train)))
    seconds, model = ours("als", events, None, penalty=125)
    theirs, peer = best_of(lambda: implicit_als(matrix, factors=48, regularization=100, alpha=5, iterations=10))
    their_seconds, (items, _) = best_of(lambda: peer.recommend(users, matrix[users]))
    our_seconds, lists = best_of(lambda: model.recommend(users))
    ratio_line(
        f"implicit als (penalty 125), NDCG {ndcg(lists, test):.4f} against {ndcg(as_lists(items, users), test):.4f}",
        seconds,
        {"implicit": theirs},
        "2x",
    )
    ratio_line(f"Top 10 for {len(users):,} users", our_seconds, {"implicit": their_seconds}, "3x")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parts = {part.__name__: part for part in (accuracy, shilling, speed)}
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--methods", nargs="+", default=["auto"])
    parser.add_argument("--no-peers", dest="peers", action="store_false")
    options = parser.parse_args()
    for name in options.parts:
        parts[name](options)
