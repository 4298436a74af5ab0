"""Each piece of low-level code in sluicegate, beside what would replace it.

python benchmarks/low_level.py [simd csv_writer scanner trees]
"""

import io
import pickle
from unittest.mock import patch

import numba
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from reading import generated
from sluicegate.core.numeric.simd import LANES, aligned
from sluicegate.core.numeric.threads import REORDER
from sluicegate.core.predict import Predictor
from sluicegate.core.recommend import sgd
from sluicegate.core.recommend.solvers import solve_rows
from sluicegate.core.tables.csv_text import csv_blocks
from sluicegate.storage import read_table
from timing import best_of, measured, ratio_line, run_parts

plain = numba.njit(fastmath=REORDER, error_model="numpy")


@plain
def plain_descent(user, item, target, users, items, rate, penalty):
    for entry in range(len(user)):
        mine, its, error = users[user[entry]], items[item[entry]], target[entry]
        for lane in range(LANES):
            error -= mine[lane] * its[lane]
        for lane in range(LANES):
            a, b = mine[lane], its[lane]
            mine[lane] += rate * (error * b - penalty * a)
            its[lane] += rate * (error * a - penalty * b)


@plain
def plain_solve(starts, others, targets, fixed, precision, vectors):
    for row in range(len(vectors)):
        chosen = fixed[others[starts[row] : starts[row + 1]]]
        vectors[row] = np.linalg.solve(precision + chosen.T @ chosen, targets[starts[row] : starts[row + 1]] @ chosen)


def simd():
    """1M ratings of 10,000 users and 4,000 items, on one thread."""
    rng, count = np.random.default_rng(0), 1_000_000
    user, item = (rng.integers(size, size=count).astype(np.uint32) for size in (10_000, 4000))
    target, rate = rng.normal(size=count).astype(np.float32), np.float32(0.01)
    users, items = (aligned(0.1 * rng.standard_normal((size, LANES), np.float32)) for size in (10_000, 4000))
    ours = best_of(lambda: sgd._descend(0, 1, 0, np.array([0, count]), user, item, target, users, items, rate, rate), 9)
    theirs = best_of(lambda: plain_descent(user, item, target, users, items, rate, rate), 9)
    ratio_line("An epoch of sgd", ours[0], {"plain numba loops": theirs[0]})
    starts, precision, zeros = np.arange(0, count + 1, 100), np.eye(LANES, dtype=np.float32), np.zeros_like(users)
    shared = starts, item, target, items
    ours = best_of(lambda: solve_rows(0, 10_000, *shared, zeros[:, 0].copy(), precision, 0.0, zeros.copy(), zeros), 9)
    theirs = best_of(lambda: plain_solve(*shared, precision, zeros.copy()), 9)
    ratio_line("A half sweep of als or bayesian", ours[0], {"numba with BLAS and LAPACK": theirs[0]})


def csv_writer():
    """Cells as the source spelt them, which is what `clean` writes."""
    text = pd.read_csv(io.StringIO(generated(300_000).to_csv(index=False)), dtype="str")
    ours, written = best_of(lambda: b"".join(csv_blocks([text])))
    theirs, expected = best_of(lambda: text.to_csv(index=False).encode())
    assert written == expected
    ratio_line("Writing 300,000 x 20 as CSV", ours, {"pandas.to_csv": theirs})
    arrow, _ = best_of(lambda: pyarrow.csv.write_csv(pa.table(text), sink := io.BytesIO()) or sink)
    print(f"Arrow's writer takes {arrow:.3g} s, and puts every such cell in quotes, numbers too.")


def scanner(folder):
    generated(1_000_000).to_csv(path := folder / "table.csv", index=False)
    ours, _ = best_of(lambda: read_table(path))
    with patch("sluicegate.core.tables.layout.text.SCANNED_BYTES", 1 << 40):
        theirs, _ = best_of(lambda: read_table(path))
    ratio_line("Reading 1M x 20", ours, {"Arrow's reader and casts": theirs})


def trees(folder):
    """Boosted trees as plain arrays, which takes private attributes of scikit-learn, beside its public interface."""
    import lightgbm
    from sklearn.ensemble import HistGradientBoostingRegressor

    X = np.random.default_rng(0).normal(size=(200_000, 20))
    y = np.sin(X[:, :10]).sum(axis=1) + X[:, 0] * X[:, 1]
    model = Predictor("boosted_trees").fit(X, y).model_.model.members[0]
    rounds = len(model.forest.roots)
    peers = {
        "scikit-learn": HistGradientBoostingRegressor(max_iter=rounds, early_stopping=False).fit(X, y),
        "LightGBM": lightgbm.LGBMRegressor(n_estimators=rounds, verbose=-1).fit(X, y),
    }
    for title, rows, repeats in (("200,000 rows", X, 3), ("one row", X[:1], 50)):
        times = {
            name: best_of(lambda peer=peer, rows=rows: peer.predict(rows), repeats)[0] for name, peer in peers.items()
        }
        ratio_line(f"Predicting {title}", best_of(lambda rows=rows: model.estimate(rows), repeats)[0], times)
    loads = {}
    for name, each in (peers | {"ours": model}).items():
        (folder / "model").write_bytes(pickle.dumps(each))
        code = "import pandas, pickle; m = pickle.load(open('model', 'rb')); import numpy; x = numpy.zeros((1, 20)); "
        code += "m.estimate(x)" if name == "ours" else "m.predict(x)"
        loads[name] = min(measured("-c", code, cwd=folder)[0] for _ in range(3))
    ratio_line("The first prediction of a new process", loads.pop("ours"), loads)


if __name__ == "__main__":
    run_parts(simd, csv_writer, scanner, trees)
