"""Every method from Python, on tables of six shapes, beside its usual peer.

python benchmarks/methods.py [outliers anomalies selection predictors recommenders]

A cell is our seconds (added peak MB), and the peer's time over ours. Each side runs warm in a process of its own, and
takes its best of four if that is under half a second. The peer gets standardised, one-hot columns, and is stopped after
LIMIT seconds. It finds no threshold and gives no reasons. Set METHODS to run only some.
"""

import multiprocessing
import os
import resource

import numpy as np
import pandas as pd
from recommenders import as_matrix, implicit_als, synthetic
from sklearn import cluster, covariance, ensemble, linear_model, mixture, neighbors, svm
from sklearn import feature_selection as choosing
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, RobustScaler, StandardScaler, scale
from sluicegate.core import anomaly, predict, recommend
from sluicegate.core import outliers as outlier_methods
from sluicegate.core import selection as selection_methods
from sluicegate.core.anomaly import AnomalyModel
from sluicegate.core.outliers import OutlierDetector
from sluicegate.core.predict import Predictor
from sluicegate.core.recommend import Recommender
from sluicegate.core.selection import FeatureSelector
from timing import best_of, run_parts

LIMIT = 8


def tables():
    rng = np.random.default_rng(7)

    def numbers(rows, width):
        return pd.DataFrame(
            rng.normal(size=(rows, width)) + 2 * rng.normal(size=(5, width))[rng.integers(5, size=rows)]
        ).add_prefix("x")

    words = {
        f"t{n}": np.array([f"word {k}" for k in range(3 + 2 * n)])[rng.integers(3 + 2 * n, size=30_000)]
        for n in range(8)
    }
    shapes = {
        "small 1k x 10": numbers(1000, 10),
        "tall 200k x 10": numbers(200_000, 10),
        "wide 2k x 300": numbers(2000, 300),
        "text 30k x 11": numbers(30_000, 3).assign(**words),
        "duplicates 50k x 10": numbers(300, 10).sample(50_000, replace=True, random_state=0, ignore_index=True),
        "sparse 30k x 40": numbers(30_000, 40) * (rng.random((30_000, 40)) < 0.05),
    }
    return {
        name: (X, (X["x0"] - X["x1"] + X["x2"] + rng.logistic(size=len(X)) > 0).astype(int))
        for name, X in shapes.items()
    }


def isolated(work, warm_up, limit):
    """Seconds and added megabytes, or None if it ran past the limit or out of memory."""

    def child(pipe):
        resource.setrlimit(resource.RLIMIT_DATA, (12 << 30,) * 2)
        warm_up()
        pipe.send(None)
        before, seconds = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, best_of(work, 1)[0]
        seconds = min(seconds, best_of(work)[0]) if seconds < 0.5 else seconds
        pipe.send((seconds, (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024))

    ours, theirs = multiprocessing.Pipe()
    (process := multiprocessing.get_context("fork").Process(target=child, args=(theirs,))).start()
    theirs.close()
    try:
        ours.recv()
        return ours.recv() if ours.poll(limit) else None
    except EOFError:
        return None
    finally:
        process.kill()
        process.join()


def grid(title, names, ours, peers, cases):
    print(f"\n| {title} | peer | {' | '.join(cases)} |\n|{'---|' * (len(cases) + 2)}", flush=True)
    warm = next(iter(cases.values()))
    for name in [name for name in names if name in os.environ.get("METHODS", name).split()]:
        label, peer, cells = *peers.get(name, ("", None)), []
        for case in cases.values():
            own = isolated(
                lambda n=name, c=case: ours(n, *c), lambda n=name: ours(n, *(part[:300] for part in warm)), 90
            )
            theirs = (
                peer
                and own
                and isolated(lambda p=peer, c=case: p(*c), lambda p=peer: p(*(part[:300] for part in warm)), LIMIT)
            )
            ratio = (
                f", {float(f'{theirs[0] / own[0]:.2g}'):g}x"
                if theirs
                else f", >{float(f'{LIMIT / own[0]:.2g}'):g}x"
                if peer and own
                else ""
            )
            cells.append(f"{own[0]:.2g} ({own[1]:.0f}){ratio}" if own else "failed")
        print(f"| {name} | {label} | {' | '.join(cells)} |", flush=True)


def peer_of(make, labelled=False, then=None):
    def run(X, y):
        matrix = scale(pd.get_dummies(X).to_numpy(float))
        model = make().fit(matrix, y) if labelled else make().fit(matrix)
        return getattr(model, then)(matrix) if then else model

    model = make()
    return type(model[-1] if hasattr(model, "steps") else model).__name__, run


def outliers():
    from pyod.utils.ad_engine import ADEngine

    near = peer_of(lambda: neighbors.NearestNeighbors(n_neighbors=21, n_jobs=-1), then="kneighbors")
    local = peer_of(lambda: neighbors.LocalOutlierFactor(n_jobs=-1))
    peers = {
        "auto": ("ADEngine", lambda X, y: ADEngine(random_state=0).investigate(pd.get_dummies(X).to_numpy(float))),
        "zscore": peer_of(StandardScaler, then="transform"),
        **dict.fromkeys(("robust_zscore", "iqr"), peer_of(RobustScaler, then="transform")),
        "mahalanobis": peer_of(covariance.MinCovDet),
        **{"knn": near, "local_ratio": local, "lof": local},
        "kmeans": peer_of(lambda: cluster.KMeans(n_init=3), then="transform"),
        "dbscan": peer_of(lambda: cluster.DBSCAN(2, min_samples=10, n_jobs=-1)),
        "hierarchical": peer_of(lambda: cluster.AgglomerativeClustering(linkage="single")),
        "isolation_forest": peer_of(lambda: ensemble.IsolationForest(n_jobs=-1), then="score_samples"),
        "supervised": peer_of(lambda: ensemble.ExtraTreesClassifier(300, n_jobs=-1), True, "predict_proba"),
    }
    grid("Outliers", outlier_methods.METHODS.names, lambda name, X, y: OutlierDetector(name).fit(X, y), peers, tables())


def anomalies():
    kinds = {"gaussian": "diag", "multivariate_gaussian": "full"}
    peers = {
        name: peer_of(lambda kind=kind: mixture.GaussianMixture(covariance_type=kind), then="score_samples")
        for name, kind in kinds.items()
    }
    grid("Anomaly models", anomaly.METHODS.summaries, lambda name, X, y: AnomalyModel(name).fit(X), peers, tables())


def selection():
    logistic = linear_model.LogisticRegression
    peers = {
        **dict.fromkeys(("association", "univariate"), peer_of(lambda: choosing.SelectKBest(k=3), True)),
        "weights": peer_of(lambda: choosing.SelectFromModel(logistic(), max_features=3), True),
        **{
            way: peer_of(
                lambda way=way: choosing.SequentialFeatureSelector(logistic(), n_features_to_select=3, direction=way),
                True,
            )
            for way in ("forward", "backward")
        },
        "rfe": peer_of(lambda: choosing.RFE(logistic(), n_features_to_select=3), True),
    }

    def ours(name, X, y):
        return FeatureSelector(name, n_features=None if name == "auto" else 3).fit(X, y)

    grid("Selection", selection_methods.METHODS.names, ours, peers, tables())


def predictors():
    """Ours tune and calibrate by cross-validation, so the peers are asked to as well."""
    from sklearn.calibration import CalibratedClassifierCV
    from sklearn.model_selection import GridSearchCV

    def tuned(model):
        return lambda: CalibratedClassifierCV(GridSearchCV(model(), {"C": [0.1, 1, 10]}, cv=2), cv=2)

    peers = {
        **dict.fromkeys(("linear", "logistic"), peer_of(linear_model.LogisticRegressionCV, True)),
        "polynomial": peer_of(
            lambda: make_pipeline(PolynomialFeatures(), linear_model.LogisticRegressionCV(Cs=5)), True
        ),
        "linear_svm": ("LinearSVC", peer_of(tuned(svm.LinearSVC), True)[1]),
        "gaussian_svm": ("SVC", peer_of(tuned(svm.SVC), True)[1]),
        "boosted_trees": (
            "HistGradientBoosting",
            peer_of(lambda: CalibratedClassifierCV(ensemble.HistGradientBoostingClassifier()), True)[1],
        ),
    }
    grid("Predictors", predict.METHODS.names, lambda name, X, y: Predictor(name).fit(X, y), peers, tables())


def recommenders():
    import surprise
    from implicit.nearest_neighbours import CosineRecommender
    from sklearn.decomposition import TruncatedSVD

    def of_surprise(kind, **settings):
        def run(table):
            getattr(surprise, kind)(**settings).fit(
                surprise.Dataset.load_from_df(table, surprise.Reader()).build_full_trainset()
            )

        return f"Surprise {kind}", run

    def ours(name, table):
        items = pd.DataFrame({"item": (ids := table["item"].unique()), "kind": (ids % 20).astype(str)})
        # These two peers only rank. Given ratings, ours would also fit a model that predicts them.
        feedback = "implicit" if name in ("item_knn", "svd") else "auto"
        return Recommender(name, feedback=feedback).fit(table, items=items if name == "content" else None)

    peers = {
        "bias": of_surprise("BaselineOnly", verbose=False),
        "user_knn": of_surprise("KNNBaseline", verbose=False),
        "item_knn": (
            "implicit",
            lambda table: CosineRecommender(K=100).fit(
                as_matrix(table, table["rating"]).astype(float), show_progress=False
            ),
        ),
        "sgd": of_surprise("SVD", n_factors=14),
        "als": ("implicit", lambda table: implicit_als(as_matrix(table, table["rating"]), factors=16, iterations=10)),
        "svd": ("TruncatedSVD", lambda table: TruncatedSVD(16).fit(as_matrix(table, table["rating"]))),
        "nmf": of_surprise("NMF"),
    }
    thin = synthetic(300_000).assign(user=np.random.default_rng(0).integers(60_000, size=300_000))
    cases = {"small 10k": (synthetic(10_000),), "large 1M": (synthetic(1_000_000),), "sparse 300k, 60k users": (thin,)}
    untimed = [name for name in recommend.METHODS.names if name not in ("trending", "sequential")]
    grid("Recommenders", untimed, ours, peers, cases)


if __name__ == "__main__":
    run_parts(outliers, anomalies, selection, predictors, recommenders)
