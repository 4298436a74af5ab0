"""Anomalies over time on NAB, SKAB and SMD: fit on each file's first part with no labels, and score the rest.

python benchmarks/series.py [development held_out]

Every other file, in the order of their names, was used in development. Flags within 10 rows are one alert.
"""

import time
from collections import Counter, defaultdict

import numpy as np
import pandas as pd
from sklearn.ensemble import IsolationForest
from sklearn.metrics import average_precision_score, roc_curve
from sluicegate.core.anomaly import AnomalyModel
from timing import DATA, run_parts


def over_time(train, test):
    model = AnomalyModel(time="time").fit(train)
    return model.anomaly_score(test) - model.threshold_


def rows_alone(train, test):
    model = AnomalyModel().fit(train)
    return model.anomaly_score(test) - model.threshold_


def forest_on_windows(train, test):
    rolling = pd.concat([train, test]).drop(columns="time").rolling(16, min_periods=1)
    points = np.hstack([rolling.mean(), rolling.std(ddof=0)])
    scores = -IsolationForest(random_state=0).fit(points[: len(train)]).score_samples(points)
    return scores[len(train) :] - np.quantile(scores[: len(train)], 0.99)


def runs(flags, gap):
    rows = np.flatnonzero(flags)
    return [slice(run[0], run[-1] + 1) for run in np.split(rows, np.flatnonzero(np.diff(rows) > gap) + 1) if len(run)]


def measure(half, methods):
    for method in methods:
        tally, found, start = defaultdict(Counter), defaultdict(list), time.perf_counter()
        for kind in ("nab", "skab", "smd"):
            for path in sorted((DATA / "metrics" / kind).iterdir())[half::2]:
                table = pd.read_csv(path, parse_dates=["time"])
                is_test, values = table["part"] != "train", table.drop(columns=["label", "part"])
                if (truth := table["label"][is_test].to_numpy() == 1).any():
                    flags = (excess := method(values[~is_test], values[is_test])) > 0
                    found[kind].append((truth, excess))
                    tally[kind].update(
                        events=len(events := runs(truth, 1)),
                        caught=sum(flags[event].any() for event in events),
                        false=sum(not truth[alert].any() for alert in runs(flags, 10)),
                        rows=len(truth),
                    )
        print(f"{method.__name__}, {time.perf_counter() - start:.0f} s")
        for kind, counts in (*tally.items(), ("all", sum(tally.values(), Counter()))):
            line = f"caught {counts['caught']} of {counts['events']}"
            line += f", {1000 * counts['false'] / counts['rows']:.2f} false alerts in 1,000"
            if kind in found:
                precision = np.mean([average_precision_score(*each) for each in found[kind]])
                truth, excess = map(np.concatenate, zip(*found[kind]))
                line += f", average precision {precision:.3f}, {np.mean(excess[~truth] > 0):.1%} of normal rows flagged"
            if kind == "skab":
                false, true, _ = roc_curve(truth, excess)
                hits, wrong = np.interp(0.14, false, true) * truth.sum(), 0.14 * (~truth).sum()
                own = 2 * np.sum(truth & (excess > 0)) / (truth.sum() + np.sum(excess > 0))
                line += f", F1 {own:.3f}; at 14% false alarms {2 * hits / (hits + wrong + truth.sum()):.3f}"
            print(f"  {kind}: {line}")


def development():
    measure(0, (over_time, rows_alone, forest_on_windows))


def held_out():
    measure(1, (over_time, rows_alone, forest_on_windows))


if __name__ == "__main__":
    run_parts(development, held_out)
