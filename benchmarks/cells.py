"""Wrong cells found in public cleaning benchmarks, and in other tables with errors planted in their text.

python benchmarks/cells.py [--held-out] [--verbose]

Blank cells do not count. `--held-out` adds the tables that were set aside during development.
"""

import argparse
import string

import numpy as np
import pandas as pd
from gate_cases import DATA
from sluicegate.core.cells import find_errors

PUBLIC = ("hospital", "flights", "beers"), ("rayyan", "tax10k")
OTHERS = (
    ("tables/telco_churn.csv", "feeds/online_retail.csv.gz", "ratings/movielens-small/movies.csv"),
    ("feeds/italy_regions.csv.gz", "ratings/retail_purchases.csv.gz", "dirty/beers/clean.csv.gz"),
)


def as_text(path):
    return pd.read_csv(DATA / path, dtype=str, keep_default_na=False, nrows=30_000)


def slip(value, column, rng):
    at, letter = rng.integers(len(value)), rng.choice(list(string.ascii_lowercase))
    typos = (value[:at] + value[at + 1 :], value[:at] + letter + value[at + 1 :], value[:at] + letter + value[at:])
    others = (value.swapcase(), value + " ", rng.choice(["N/A", "?", "TBD"]), column.iloc[rng.integers(len(column))])
    return (*typos, *others)[rng.integers(7)]


def planted(clean, rng):
    """In 1% of the cells of each column that is not of numbers."""
    dirty = clean.copy()
    for name, column in clean.items():
        if pd.to_numeric(column, errors="coerce").notna().mean() < 0.5:
            rows = np.flatnonzero((rng.random(len(column)) < 0.01) & (column != ""))
            dirty.loc[rows, name] = [slip(column[row], column, rng) for row in rows]
    return dirty


def score(name, dirty, clean, verbose):
    found, truth = find_errors(dirty), clean.to_numpy()
    is_wrong = (dirty.to_numpy() != truth) & (dirty != "").to_numpy()
    at = found["row"].to_numpy(), dirty.columns.get_indexer(found["column"])
    hits, sure = is_wrong[at], found["sure"].to_numpy()
    right = sure & (found["suggestion"].to_numpy(object) == truth[at])
    result = {"table": name, "wrong": is_wrong.sum(), "precision": hits.mean(), "recall": hits.sum() / is_wrong.sum()}
    result |= {"F1": 2 * hits.sum() / (len(hits) + is_wrong.sum()), "sure": sure.sum(), "right": right.sum()}
    if verbose:
        false = found.assign(truth=truth[at])[~hits | (sure & ~right)].drop(columns="row")
        print(name, false["column"].value_counts().to_dict(), dict(zip(dirty, is_wrong.sum(axis=0).tolist())))
        print(false.drop_duplicates().groupby(["column", "sure"]).head(2).to_string(max_colwidth=60, header=False))
    return result | {"clean changed": (sure & ~hits).sum(), "clean": (~is_wrong).sum()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--held-out", action="store_true")
    parser.add_argument("--verbose", action="store_true")
    options, rng = parser.parse_args(), np.random.default_rng(0)
    public, others = (sum(each[: 1 + options.held_out], ()) for each in (PUBLIC, OTHERS))
    for pairs in (
        {name: [as_text(f"dirty/{name}/{side}.csv.gz") for side in ("dirty", "clean")] for name in public},
        {name: (planted(clean := as_text(name), rng), clean) for name in others},
    ):
        table = pd.DataFrame([score(name, *pair, options.verbose) for name, pair in pairs.items()])
        total = table.sum(numeric_only=True)
        print(table.round(3).to_string(index=False))
        print(
            f"mean F1 {table['F1'].mean():.3f}; sure repairs right {total['right'] / total['sure']:.1%}; "
            f"clean cells changed {total['clean changed'] / total['clean']:.4%}\n"
        )
