"""Healthy and broken batches, made from real tables."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
from sluicegate.storage import read_table

DATA = Path(os.environ["SLUICEGATE_DATASETS"])
HALVED = [
    *(f"tables/{name}" for name in ("air_quality.csv", "wine_red.csv", "telco_churn.csv", "world_bank_gdp.csv")),
    *(f"tables/{name}" for name in ("montreal_bikes.csv", "skab_valve1_0.csv", "horse_colic.csv", "pink_sheet.xlsx")),
    *("selection/credit.csv", "selection/hitters.csv", "ratings/movielens-small/ratings.csv"),
    "ratings/retail_purchases.csv.gz",
]


def halves(name, rng):
    """A random half to learn from, and the other half with later dates and ids."""
    table = read_table(DATA / name)
    first = rng.random(len(table)) < 0.5
    reference, batch = table[first].reset_index(drop=True), table[~first].reset_index(drop=True)
    for column in table:
        if table[column].dtype.kind == "M" or column in ("timestamp", "basket_id"):
            batch[column] += table[column].max() - table[column].min()
    return reference, batch


def replays():
    """Each table cut into batches in time order."""

    def cut(table, period):
        return [batch.reset_index(drop=True) for _, batch in table.groupby(period.to_numpy(), sort=True)]

    air, bikes = read_table(DATA / "tables/air_quality.csv"), read_table(DATA / "tables/montreal_bikes.csv")
    retail, prices = read_table(DATA / "ratings/retail_purchases.csv.gz"), read_table(DATA / "tables/pink_sheet.xlsx")
    ratings = read_table(DATA / "ratings/movielens-small/ratings.csv")
    return {
        "air_quality by day": cut(air, air["Date"]),
        "air_quality by week": cut(air, air["Date"].dt.to_period("W")),
        "retail_purchases by week": cut(retail, retail["week"]),
        "movielens by quarter": cut(ratings, pd.to_datetime(ratings["timestamp"], unit="s").dt.to_period("Q")),
        "montreal_bikes by month": cut(bikes, bikes["Date"].dt.month),
        "pink_sheet by year": cut(prices, prices["month"].str[:4]),
    }


def broken(batch, rng):
    """Yield each fault's name and the batch with that fault, on a random column that can have it."""
    real = batch.mask(batch.isin([-200]))
    varied = [name for name in batch if real[name].nunique() > 1 and real[name].notna().mean() > 0.5]
    numbers = [name for name in varied if batch[name].dtype.kind in "if"]
    categories = [
        name for name in varied if batch[name].dtype == "str" and batch[name].nunique() <= min(30, len(batch) / 4)
    ]

    def pick(names):
        return names[rng.integers(len(names))]

    def changed(name, values):
        return batch.assign(**{name: values})

    def some(share):
        return rng.permutation(len(batch)) < np.ceil(share * len(batch))

    yield "column gone", batch.drop(columns=pick(list(batch)))
    yield "truncated", batch.head(len(batch) // 50)
    yield "doubled", pd.concat([batch, batch], ignore_index=True)
    yield "empty", batch.head(0)
    if not numbers:
        return
    name = pick(numbers)
    yield "units", changed(name, (real[name] * pick([100, 1000, 0.01, 0.001])).fillna(batch[name]))
    name = pick(numbers)
    yield "times ten", changed(name, (real[name] * 10).fillna(batch[name]))
    yield "half a load", batch.head(len(batch) // 2)
    name = pick(varied)
    yield "nulls", changed(name, batch[name].mask(some(0.5)))
    name = pick(numbers)
    yield "code", changed(name, batch[name].mask(some(0.5), -999))
    name = pick(numbers)
    yield "stuck", changed(name, pick(real[name].dropna().tolist()))
    name = pick(numbers)
    yield "text", changed(name, batch[name].astype(object).mask(some(0.2), "error"))
    if len(numbers) > 1:
        first, second = rng.choice(numbers, 2, replace=False)
        yield "swap", batch.assign(**{first: batch[second], second: batch[first]})
    if categories:
        name = pick(categories)
        yield "recoded", changed(name, batch[name].replace(batch[name].mode()[0], "recoded"))
