"""Accuracy and speed of outlier detection and anomaly models, beside their peers.

python benchmarks/outliers.py [ranking labelled unseen clean planted speed] [--seeds N] [--no-peers]
"""

import argparse
import warnings

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier, IsolationForest
from sklearn.metrics import average_precision_score, f1_score, roc_auc_score
from sluicegate.core.anomaly import AnomalyModel
from sluicegate.core.metrics.thresholds import sweep
from sluicegate.core.outliers import OutlierDetector
from timing import DATA, best_of, ratio_line


def adbench(seeds):
    """Each set capped at 10,000 rows, stratified. Alternate sets, in order of name, make the two halves."""
    for number, path in enumerate(sorted((DATA / "anomaly/adbench").glob("*.npz"))):
        data = np.load(path)
        for seed in range(seeds):
            rng, X, y = np.random.default_rng(seed), data["X"].astype(float), data["y"].astype(int)
            anomalies = max(10, round(y.mean() * min(len(y), 10_000)))
            picks = (
                rng.permutation(np.flatnonzero(y == label))[:count]
                for label, count in ((1, anomalies), (0, 10_000 - anomalies))
            )
            rows = rng.permutation(np.concatenate(list(picks)))
            yield number % 2, seed, X[rows], y[rows]


def show(title, results):
    print(title)
    for name, rows in results.items():
        rows = np.array(rows)
        parts = [
            " / ".join(f"{value:.3f}" for value in rows[mask, 1:].mean(axis=0))
            for mask in (rows[:, 0] >= 0, rows[:, 0] == 0, rows[:, 0] == 1)
        ]
        print(f"  {name:<28} all {parts[0]}   first half {parts[1]}   second half {parts[2]}", flush=True)


def pyod_scores(X, seed):
    from pyod.utils.ad_engine import ADEngine

    return ADEngine(random_state=seed).investigate(X).consensus["scores"]


def detectors(peers):
    """What scores a table with no labels, by name."""
    ours = {"sluicegate": lambda X, seed: OutlierDetector(random_state=seed).fit(X).scores_}
    others = {
        "PyOD ADEngine": pyod_scores,
        "isolation forest": lambda X, seed: -IsolationForest(random_state=seed).fit(X).score_samples(X),
    }
    return ours | others if peers else ours


def ranking(options):
    compared = detectors(options.peers)
    results = {name: [] for name in compared}
    for half, seed, X, y in adbench(options.seeds):
        for name, detect in compared.items():
            scores = detect(X, seed)
            results[name].append((half, roc_auc_score(y, scores), average_precision_score(y, scores)))
    show("No labels: ROC-AUC / average precision (target .850 / .460)", results)


def fitting_rows(y):
    """80% of the normal rows and half of the anomalies. The rows are already shuffled."""
    return np.where(y == 1, np.cumsum(y) <= y.sum() / 2, np.cumsum(1 - y) <= 0.8 * (1 - y).sum())


def labelled(options):
    results = {"sluicegate": [], "extra trees": []}
    for half, seed, X, y in adbench(options.seeds):
        fit = fitting_rows(y)
        flagged = AnomalyModel(random_state=seed).fit(X[fit], y[fit]).predict(X[~fit]) == -1
        results["sluicegate"].append((half, f1_score(y[~fit], flagged)))
        if options.peers:
            trees = ExtraTreesClassifier(300, bootstrap=True, oob_score=True, random_state=seed, n_jobs=-1).fit(
                X[fit], y[fit]
            )
            threshold = sweep(y[fit] == 1, trees.oob_decision_function_[:, 1], np.where(y[fit], 1, 0.25)).choose()
            results["extra trees"].append((half, f1_score(y[~fit], trees.predict_proba(X[~fit])[:, 1] > threshold)))
    show("With labels: test F1 (target .875)", {name: rows for name, rows in results.items() if rows})


def unseen(options):
    """The unknown kind is held-out normal rows with two columns moved by six standard deviations."""
    results = {"with labels": [], "label-free": []}
    for half, seed, X, y in adbench(options.seeds):
        fit, rng = fitting_rows(y), np.random.default_rng(seed)
        novel = X[~fit & (y == 0)][:300].copy()
        columns = rng.choice(np.flatnonzero(X[y == 0].std(axis=0) > 0), 2, replace=False)
        novel[:, columns] += 6 * X[y == 0][:, columns].std(axis=0) * rng.choice([-1, 1], 2)
        models = (
            AnomalyModel(random_state=seed).fit(X[fit], y[fit]),
            AnomalyModel(random_state=seed).fit(X[fit & (y == 0)]),
        )
        for name, model in zip(results, models):
            results[name].append((half, np.mean(model.predict(novel) == -1)))
    show("Recall on a kind of anomaly that the labels lack (target 90% of the label-free model's)", results)


def clean_tables(seeds):
    for seed in range(seeds):
        for rows, width in ((200, 4), (2000, 8), (20_000, 20)):
            rng, size = np.random.default_rng([seed, rows]), (rows, width)
            correlated = rng.normal(size=size) @ (np.eye(width) + 0.3 * rng.normal(size=(width, width)))
            yield "normal", 50 + 5 * correlated, rng
            yield "lognormal", np.exp(correlated / correlated.std(axis=0) * rng.uniform(0.3, 1.2, width)), rng
            yield "count", rng.poisson(rng.choice([0.5, 2, 10, 100], width), size).astype(float), rng
            yield (
                "mixture",
                50 + rng.normal(size=size) + 5 * rng.normal(size=(3, width))[rng.choice(3, rows, p=[0.6, 0.3, 0.1])],
                rng,
            )


def clean(options):
    shares = {}
    for kind, X, _ in clean_tables(options.seeds):
        shares.setdefault(kind, []).append(OutlierDetector().fit(X).flags_.mean())
        if options.peers:
            from pyod.models.iforest import IForest

            shares.setdefault("PyOD's default, all", []).append(IForest().fit(X).labels_.mean())
    print(
        "Rows removed from clean tables (target under 0.2%): "
        + ", ".join(f"{kind} {np.mean(s):.3%}" for kind, s in shares.items())
    )


def planted(options):
    """In 1% of the rows, one value is multiplied by 100 or moved up by 10 to 50 standard deviations."""
    found = {}
    for kind, X, rng in clean_tables(options.seeds):
        rows = rng.choice(len(X), len(X) // 100, replace=False)
        columns = rng.integers(X.shape[1], size=len(rows))
        moved = X[rows, columns] + rng.uniform(10, 50, len(rows)) * X.std(axis=0)[columns]
        X[rows, columns] = np.where(
            (rng.random(len(rows)) < 0.5) & (X[rows, columns] != 0), 100 * X[rows, columns], moved
        )
        found.setdefault(kind, []).extend(OutlierDetector().fit(X).flags_[rows])
    means = {kind: np.mean(flags) for kind, flags in found.items()}
    print(
        "Planted gross errors found (target 95%): "
        + ", ".join(f"{kind} {mean:.1%}" for kind, mean in means.items())
        + f"; all {np.mean(list(means.values())):.1%}"
    )


def neighbour_peers(X):
    import faiss
    from pykdtree.kdtree import KDTree
    from scipy.spatial import cKDTree
    from sklearn.neighbors import NearestNeighbors

    single = X.astype(np.float32)
    peers = {"faiss": lambda: faiss.knn(single, single, 21), "pykdtree": lambda: KDTree(single).query(single, k=21)}
    if X.shape[1] <= 10:
        peers["SciPy"] = lambda: cKDTree(X).query(X, 21, workers=-1)
    else:
        del peers["pykdtree"]  # trees take minutes in 50 dimensions
    peers["scikit-learn"] = lambda: NearestNeighbors(n_neighbors=20, algorithm="brute", n_jobs=-1).fit(X).kneighbors()
    return {name: best_of(work, 1)[0] for name, work in peers.items()}


def speed(options):
    import coniferest.isoforest

    rng = np.random.default_rng(0)
    X = rng.normal(size=(1_000_000, 10))
    peers = {
        "coniferest": best_of(lambda: coniferest.isoforest.IsolationForest(random_seed=0).fit(X).score_samples(X))[0],
        "scikit-learn": best_of(lambda: IsolationForest(n_jobs=-1).fit(X).score_samples(X), 1)[0],
    }
    ratio_line(
        "Isolation forest, 1M x 10", best_of(lambda: OutlierDetector("isolation_forest").fit(X), 4)[0], peers, "3x"
    )
    for rows, width in ((100_000, 10), (50_000, 50)):
        for shape, spread in (("20 clusters", 4), ("one cloud", 0)):
            X = rng.normal(size=(rows, width)) + spread * rng.normal(size=(20, width))[rng.integers(20, size=rows)]
            X /= X.std(axis=0)
            ours = best_of(lambda X=X: OutlierDetector("knn").fit(X), 2)[0]
            ratio_line(f"Exact 20-NN, {rows:,} x {width}, {shape}", ours, neighbour_peers(X), "4x")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parts = {part.__name__: part for part in (ranking, labelled, unseen, clean, planted, speed)}
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--no-peers", dest="peers", action="store_false")
    options = parser.parse_args()
    for name in options.parts:
        parts[name](options)
