"""Recommenders on events in time, ranked over all items.

python benchmarks/next_items.py [last cut] [--sets NAME ...] [--part development|held-out|all] [--method auto]

last: each user's last event is the test. cut: fit up to 90% of the events, and test each later user's last event, with
their earlier ones posted as history. The development part is every other user of beauty, and all of movielens-small.
"""

import argparse
import time

import pandas as pd
from recommenders import ndcg
from sluicegate.core.recommend import Recommender
from timing import DATA

FILES = {
    "beauty": "beauty_events.csv.gz",
    "movielens-small": "movielens-small/ratings.csv",
    "yelp": "yelp_events.csv.gz",
}


def load(name):
    table = pd.read_csv(DATA / "ratings" / FILES[name]).drop(columns="rating", errors="ignore")
    return table.set_axis(["user", "item", "time"], axis=1).sort_values(["user", "time"], kind="stable")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tests", nargs="*", default=["last", "cut"])
    parser.add_argument("--sets", nargs="+", default=list(FILES), choices=FILES)
    parser.add_argument("--part", default="all", choices=["development", "held-out", "all"])
    parser.add_argument("--method", default="auto")
    given = parser.parse_args()
    for name in given.sets:
        events = load(name)
        is_last, is_early = ~events["user"].duplicated(keep="last"), events["time"] <= events["time"].quantile(0.9)
        for test in given.tests:
            train, wanted = (~is_last, is_last) if test == "last" else (is_early, is_last & ~is_early)
            if name == "beauty" and given.part != "all":
                wanted = wanted & (events["user"] % 2 == (given.part == "held-out"))
            start = time.perf_counter()
            model = Recommender(given.method).fit(events[train])
            fitted = time.perf_counter()
            lists = model.recommend(events["user"][wanted], history=events[~train & ~is_last])
            print(
                f"{name}, {test}: NDCG@10 {ndcg(lists, events[wanted]):.4f}; fitted in {fitted - start:.1f} s, "
                f"{wanted.sum():,} lists in {time.perf_counter() - fitted:.1f} s. {' '.join(model.notes_)}",
                flush=True,
            )


if __name__ == "__main__":
    main()
