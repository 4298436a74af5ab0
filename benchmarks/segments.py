"""The gate on real feeds, with nobody accepting: healthy batches stopped, and faults caught in one segment or a tenth.

python benchmarks/segments.py [--held-out] [--seed N] [--every N] [--verbose] [FEED ...]

The limits were set on the first half of each feed. `--held-out` replays it all, and counts the second half.
"""

import argparse
import warnings
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd
from gate_cases import DATA
from sluicegate.core.validation import check_contract, learn_contract, rules
from sluicegate.core.validation.settling import settle
from sluicegate.storage import read_table

FAULTS, FIRST_BROKEN = ("times 100", "missing", "stuck", "absent", "twice"), 8


def online_retail():
    table = read_table(DATA / "feeds/online_retail.csv.gz")
    return table, table["InvoiceDate"].dt.date, "Country", ["Quantity", "UnitPrice"]


def retail_purchases():
    table = read_table(DATA / "ratings/retail_purchases.csv.gz").sort_values("transaction_timestamp", kind="stable")
    return table, table["week"], "store_id", ["quantity", "sales_value", "retail_disc"]


def smd():
    hosts = [read_table(path).assign(host=path.name.partition(".")[0]) for path in sorted(DATA.glob("metrics/smd/*"))]
    table = pd.concat(hosts, ignore_index=True).drop(columns=["label", "part"])
    return table, table["time"].dt.date, "host", [name for name in table if name[0] == "m"]


FEEDS = {feed.__name__: feed for feed in (online_retail, retail_purchases, smd)}


def broken(batch, rows, fault, numbers, rng):
    """None if no column varies there."""
    if fault in ("absent", "twice"):
        return (batch[~rows] if fault == "absent" else pd.concat([batch, batch[rows]])).reset_index(drop=True)
    if not (varied := [name for name in numbers if batch[name][rows].nunique() > 1]):
        return None
    column = batch[name := varied[rng.integers(len(varied))]]
    value = {"times 100": column * 100, "missing": np.nan, "stuck": column[rows].iloc[0]}[fault]
    return batch.assign(**{name: column.mask(rows, value)})


def stops(outcome):
    return [finding for finding in outcome.findings if finding.effect in ("block", "hold") and finding.check != "held"]


def replay(name, options):
    warnings.simplefilter("ignore")
    rules.MANY_RULES = 0
    (table, periods, segment, numbers), tally, rng = (
        FEEDS[name](),
        defaultdict(list),
        np.random.default_rng(options.seed),
    )
    batches = [batch.reset_index(drop=True) for _, batch in table.groupby(periods.to_numpy(), sort=True)]
    half, contract = len(batches) // 2, learn_contract(batches[0]).with_terms(source_is="batches")
    for number, batch in enumerate(batches[1 : None if options.held_out else half], 1):
        healthy = check_contract(batch, contract)
        if is_counted := (number >= half) == options.held_out:
            tally["healthy batches stopped"].append(bool(stops(healthy)))
            if options.verbose and stops(healthy):
                print("FALSE", name, number, len(batch), [each.message for each in stops(healthy)][:2], flush=True)
        every = options.every * (len(batches) // 50 + 1)
        for fault in (
            FAULTS if is_counted and number >= FIRST_BROKEN and not stops(healthy) and not number % every else ()
        ):
            counts, start, parts = batch[segment].value_counts(), rng.integers(len(batch) - len(batch) // 10), {}
            if len(large := counts.index[counts >= 30]):
                value = large[rng.integers(len(large))]
                is_regular = (
                    np.mean([(past[segment] == value).any() for past in batches[max(0, number - 28) : number]]) >= 0.9
                )
                parts["a regular segment" if is_regular else "a segment that comes and goes"] = (
                    batch[segment] == value
                ).to_numpy()
            parts["a tenth"] = np.isin(np.arange(len(batch)), start + np.arange(len(batch) // 10))
            for kind, rows in parts.items():
                if (frame := broken(batch, rows, fault, numbers, rng)) is not None:
                    is_caught = bool(stops(check_contract(frame, contract)))
                    tally[f"caught in {kind}"].append(is_caught)
                    tally[f"caught in {kind}: {fault}"].append(is_caught)
        contract = settle(contract, healthy)
    return tally


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("feeds", nargs="*", default=list(FEEDS))
    parser.add_argument("--held-out", action="store_true")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--every", type=int, default=1, help="plant faults in fewer batches")
    parser.add_argument("--verbose", action="store_true")
    options, total = parser.parse_args(), defaultdict(list)
    with ProcessPoolExecutor() as pool:
        for name, tally in zip(options.feeds, pool.map(replay, options.feeds, [options] * len(options.feeds))):
            print(
                f"{name}: " + "; ".join(f"{key} {sum(found)} of {len(found)}" for key, found in sorted(tally.items()))
            )
            for key, found in tally.items():
                total[key] += found
    for key, found in sorted(total.items()):
        print(f"{key:<52} {np.mean(found):6.1%} of {len(found):,}")
