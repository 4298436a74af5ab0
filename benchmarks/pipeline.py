"""Whole runs from the command line: time, and the peak memory of all their processes.

python benchmarks/pipeline.py [small large growth huge ratings]
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
from recommenders import synthetic
from timing import measured, ratio_line, run_parts, sluicegate

HERE = Path(__file__).resolve().parent
EXAMPLES = HERE.parent / "data/examples"


def write_table(path, rows, seed=0):
    """19 measurements and a class that depends on seven of them. One row in a thousand has a gross error."""
    rng = np.random.default_rng(seed)
    with path.open("wb") as file:
        for start in range(0, rows, 500_000):
            X = rng.normal(size=(min(500_000, rows - start), 19))
            y = (
                X[:, :5] @ [1, -0.8, 0.6, 0.5, 0.3]
                + X[:, 0] * X[:, 1]
                + np.sin(2 * X[:, 5])
                + 0.4 * X[:, 6]
                + rng.logistic(size=len(X))
                > 0
            )
            X[::1000, 3] += 40
            columns = {f"x{index}": (50 + 10 * X[:, index]).round(3) for index in range(19)} | {"y": y.astype(int)}
            pyarrow.csv.write_csv(pa.table(columns), file, pyarrow.csv.WriteOptions(include_header=not start))
    return path


def by_hand(folder, *arguments):
    quiet = {
        "PREFECT_HOME": str(folder / "theirs"),
        "DO_NOT_TRACK": "1",
        "GX_ANALYTICS_ENABLED": "false",
        "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    }
    return measured(HERE / "by_hand.py", *arguments, cwd=folder, env=quiet)


def small(folder):
    command = "clean", EXAMPLES / "orders-2026-03-01.csv", "--force"
    uncompiled = {"NUMBA_CACHE_DIR": str(folder / "numba"), "MPLCONFIGDIR": str(folder / "fonts")}
    first, theirs_first = sluicegate(*command, cwd=folder, env=uncompiled)[0], by_hand(folder)[0]
    ratio_line("Small run, first on a fresh install", first, {"a bare Prefect flow": theirs_first})
    ours, theirs = (
        min(run()[0] for _ in range(3)) for run in (lambda: sluicegate(*command, cwd=folder), lambda: by_hand(folder))
    )
    ratio_line("Small run, no server", ours, {"a bare Prefect flow": theirs}, "2x")
    shutil.rmtree(folder / "numba")
    print(
        f"demo: {sluicegate('demo', cwd=folder, env=uncompiled)[0]:.1f} s on a fresh install, "
        f"then {sluicegate('demo', cwd=folder)[0]:.1f} s"
    )
    for target, *command in (
        (0.3, "--help"),
        (1.5, "recommend", "demo-ratings", "--user", 7),
        (1.5, "score", "demo-customers", EXAMPLES / "customers.csv"),
        (1.5, "score", "demo-pumps", EXAMPLES / "pumps.csv"),
        (1.5, "inspect", EXAMPLES / "pumps.csv"),
        (1.5, "status"),
    ):
        seconds = min(sluicegate(*command, cwd=folder)[0] for _ in range(4))
        print(
            f"{' '.join(map(str, command[: 2 if command[0] == 'score' else 1]))} from a cold start: "
            f"{seconds:.2f} s (target {target} s)"
        )


def large(folder):
    """Ours is timed on a second batch, so that the learned suite is checked."""
    first, second = (
        write_table(folder / f"{name}.csv", 1_000_000, seed) for seed, name in enumerate(("first", "second"))
    )
    by_hand(folder)
    theirs, their_memory, their_loss = by_hand(folder, second)
    named = (
        "--outliers",
        "isolation_forest",
        "--selection",
        "univariate",
        "--n-features",
        8,
        "--method",
        "boosted_trees",
    )
    for name, options, target in (("named", named, "2x"), ("auto", (), "1x")):
        for source in (first, second):
            seconds, memory, out = sluicegate(
                "train", "predictor", source, "--target", "y", "--name", name, *options, "--json", cwd=folder
            )
        result = json.loads(out)
        facts = (
            f"{memory:.2f} GB against {their_memory:.2f}, "
            f"log loss {result['metrics']['log_loss']:.4f} against {float(their_loss):.4f}"
        )
        ratio_line(f"1M x 20, {name} methods, {facts}", seconds, {"by hand": theirs}, target)
    print(f"Its report: {Path(result['report']).stat().st_size / 1e6:.2f} MB (target under 3)")


def growth(folder):
    sluicegate("clean", EXAMPLES / "films.csv", cwd=folder)
    tables = [write_table(folder / f"table{rows}.csv", rows) for rows in (100_000, 1_000_000)]
    events = [folder / f"events{rows}.csv" for rows in (100_000, 1_000_000)]
    for path, rows in zip(events, (100_000, 1_000_000)):
        synthetic(rows).to_csv(path, index=False)
    for number, (command, sources) in enumerate(
        [
            ("clean", tables),
            ("train anomaly", tables),
            ("train predictor --target y", tables),
            ("train recommender", events),
        ]
    ):
        (few, _, _), (many, memory, _) = (
            sluicegate(*command.split(), source, "--name", f"{source.stem}-{number}", cwd=folder, codes=(0, 4))
            for source in sources
        )
        print(
            f"{command}, 100,000 to 1M rows: "
            f"{few:.1f} s to {many:.1f} s = {many / few:.1f}x (target at most 12x), {memory:.2f} GB",
            flush=True,
        )


def huge(folder):
    for rows in (2_000_000, 20_000_000):
        seconds, memory, out = sluicegate("clean", write_table(folder / f"table{rows}.csv", rows), "--json", cwd=folder)
        print(
            f"clean, {rows:,} x 20: {seconds:.0f} s, {memory:.2f} GB (target under 2), "
            f"{json.loads(out)['rows_quarantined']:,} quarantined",
            flush=True,
        )


def ratings(folder):
    synthetic(10_000_000).to_csv(path := folder / "ratings.csv", index=False)
    seconds, memory, _ = sluicegate("train", "recommender", path, cwd=folder)
    print(f"train recommender, 10M ratings: {seconds:.0f} s, {memory:.2f} GB (target under 4)")
    seconds, memory, _ = sluicegate("recommend", "ratings", "--all", "--out", "all.csv", cwd=folder)
    print(f"recommend --all, 100,000 users: {seconds:.1f} s, {memory:.2f} GB")


if __name__ == "__main__":
    run_parts(small, large, growth, huge, ratings)
