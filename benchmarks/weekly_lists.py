"""Retrain a recommender each week with defaults, and hold its claim against the purchases of the week after.

python benchmarks/weekly_lists.py [shop online_retail groceries] [--weeks 10] [--seed 0]
"""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
from sluicegate.core.config.pipelines import RecommenderConfig
from sluicegate.storage import load_model
from timing import DATA

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from simulator import harness
from simulator.businesses import FIRST, START, WEEK, Shop, ndcg_by_user


def shop(weeks, seed):
    """Each source gives its rows, their times, its purchases, and the end of the last week."""
    rows = pd.concat(map(Shop(seed, weeks).week, range(FIRST + weeks)), ignore_index=True)
    return rows, rows["time"], rows.query("event == 'purchase'")[["user_id", "sku"]], START + (FIRST + weeks) * WEEK


def online_retail(weeks, seed):
    rows = pd.read_csv(DATA / "feeds/online_retail.csv.gz", parse_dates=["InvoiceDate"], dtype={"CustomerID": "Int64"})
    bought = rows.query("Quantity > 0")[["CustomerID", "StockCode"]].dropna()
    return rows, rows["InvoiceDate"], bought, pd.Timestamp("2011-12-05") - seed * weeks * WEEK


def groceries(weeks, seed):
    rows = pd.read_csv(DATA / "ratings/retail_purchases.csv.gz", parse_dates=["transaction_timestamp"])
    rows = rows.sort_values("transaction_timestamp", ignore_index=True)
    return rows, rows["transaction_timestamp"], rows[["household_id", "product_id"]], pd.Timestamp("2017-12-25")


def play(source, weeks, seed, folder):
    rows, times, bought, end = source(weeks, seed)
    bought, when, held, behind = bought.set_axis(["user", "item"], axis=1), times[bought.index], 0, 0
    for now in pd.date_range(end=end - WEEK, periods=weeks, freq=WEEK):
        rows[times < now].to_parquet(path := Path(folder) / "events.parquet")
        os.utime(path, (path.stat().st_mtime - 5,) * 2)
        start = time.perf_counter()
        result = harness.run_flow(RecommenderConfig(source=str(path), workspace=f"{folder}/workspace", name="lists"))
        seconds = time.perf_counter() - start
        last, wanted = (bought[(when >= first) & (when < first + WEEK)] for first in (now - WEEK, now))
        top = last.drop_duplicates()["item"].value_counts().index[:10]
        top = wanted[["user"]].drop_duplicates().merge(pd.DataFrame({"item": top, "rank": range(1, 11)}), "cross")
        ours = ndcg_by_user(load_model("lists", f"{folder}/workspace").recommend(wanted["user"].unique()), wanted)
        lead = ours - ndcg_by_user(top, wanted)
        low, high = result.intervals.get("ndcg_at_10", (0, 0))
        held, behind = held + (low <= ours.mean() <= high), behind + (lead.mean() < -2 * lead.sem())
        print(
            f"{now:%Y-%m-%d} {result.status}, {seconds:.0f} s: claimed {result.metrics.get('ndcg_at_10', 0):.3f} "
            f"({low:.3f} to {high:.3f}), realised {ours.mean():.3f}, top ten {ours.mean() - lead.mean():.3f}",
            *result.alerts,
            result.message * (result.status != "ok"),
            flush=True,
        )
    print(f"{source.__name__}: claims held in {held} of {weeks} weeks; behind last week's top ten in {behind}")


if __name__ == "__main__":
    sources = {source.__name__: source for source in (shop, online_retail, groceries)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", choices=sources)
    parser.add_argument("--weeks", type=int, default=10)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    for name in given.names or sources:
        with harness.without_a_server(skip_plain_rules=True), tempfile.TemporaryDirectory() as folder:
            play(sources[name], given.weeks, given.seed, folder)
