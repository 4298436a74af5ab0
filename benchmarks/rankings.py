"""How well anomalies are ranked on public sets other than ADBench's, beside the peers.

python benchmarks/rankings.py [unlabelled labelled few_labels] [--held-out] [--seeds N] [--no-peers]

Choose between designs on the development half only. `--held-out` runs the other half, which stays a fair test only as
long as nothing is chosen by it.
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from outliers import detectors, fitting_rows
from rankings_sets import anomaly_sets
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.metrics import average_precision_score, roc_auc_score
from sluicegate.core.anomaly import AnomalyModel

FEW_LABELS = 3


def compare(title, rankers, options):
    """Each ranker takes a set and a seed, and gives the truth and the scores of the rows that it is tested on."""
    results = []
    for data in anomaly_sets(options.held_out):
        for seed in range(options.seeds):
            for name, rank in rankers.items():
                tested = rank(data, seed)
                results.append((name, data.source, roc_auc_score(*tested), average_precision_score(*tested)))
    table = pd.DataFrame(results, columns=["ranker", "source", "roc_auc", "average_precision"])
    by_ranker = {name: rows.drop(columns="ranker").set_index("source") for name, rows in table.groupby("ranker")}
    ours = by_ranker["sluicegate"]
    print(
        f"{title}: ROC-AUC / average precision on {len(ours) // options.seeds} sets of {ours.index.nunique()} sources"
    )
    for name in rankers:
        line = f"  {name:<18} " + " / ".join(f"{mean:.3f}" for mean in by_ranker[name].mean())
        print(line if name == "sluicegate" else f"{line}   our lead {lead(ours - by_ranker[name])}", flush=True)


def lead(differences):
    """The mean differences with their standard errors. The sets of one source do not count as independent."""
    means = differences.mean()
    errors = np.sqrt(((differences - means).groupby("source").sum() ** 2).sum()) / len(differences)
    return " / ".join(f"{mean:+.3f} ± {error:.3f}" for mean, error in zip(means, errors))


def unlabelled(options):
    rankers = {
        name: lambda data, seed, detect=detect: (data.y, detect(data.X, seed))
        for name, detect in detectors(options.peers).items()
    }
    compare("No labels (target: a lead of .02 in both)", rankers, options)


def classifiers(peers, most_labels=np.inf):
    """Rankers that are all fitted to the same rows, with at most this many anomalies, and tested on the same others."""

    def ours(X, y, new, seed):
        return AnomalyModel(random_state=seed).fit(X, y).anomaly_score(new)

    def trees(X, y, new, seed):
        return ExtraTreesClassifier(300, random_state=seed).fit(X, y).predict_proba(new)[:, 1]

    def tested(score):
        def rank(data, seed):
            fit = fitting_rows(data.y)
            known = fit & ((data.y == 0) | (np.cumsum(data.y) <= most_labels))
            return data.y[~fit], score(data.X[known], data.y[known], data.X[~fit], seed)

        return rank

    return {"sluicegate": tested(ours)} | ({"extra trees": tested(trees)} if peers else {})


def labelled(options):
    compare("With labels (target: no worse)", classifiers(options.peers), options)


def few_labels(options):
    compare(f"With {FEW_LABELS} labelled anomalies", classifiers(options.peers, FEW_LABELS), options)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parts = {part.__name__: part for part in (unlabelled, labelled, few_labels)}
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--held-out", action="store_true")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--no-peers", dest="peers", action="store_false")
    options = parser.parse_args()
    for name in options.parts:
        parts[name](options)
