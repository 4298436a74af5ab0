"""`clean` on online_retail, day by day: the real rows that it removes, and the planted errors that it finds.

python benchmarks/errors.py [--held-out] [--action quarantine] [--verbose]

The limits were set on the first half of the days. `--held-out` replays them all, and counts the second half.
"""

import argparse
import warnings
from collections import defaultdict

import numpy as np
from gate_cases import DATA
from sluicegate.core.config.pipelines import CleanConfig
from sluicegate.core.pipelines.cleaning import clean_table
from sluicegate.core.validation import check_contract, rules
from sluicegate.core.validation.learn import blank_contract
from sluicegate.core.validation.settling import settle
from sluicegate.storage import read_table

ERRORS = {
    "price x 10": ("UnitPrice", lambda value: round(value * 10, 4)),
    "price x 100": ("UnitPrice", lambda value: round(value * 100, 4)),
    "price / 100": ("UnitPrice", lambda value: round(value / 100, 4)),
    "price 9999": ("UnitPrice", lambda _: 9999),
    "quantity -999": ("Quantity", lambda _: -999),
    "quantity 9999": ("Quantity", lambda _: 9999),
}


def night(contract, day, config):
    """The contract after it, and its ledger. A source of batches has no context but its own rows."""
    outcome = check_contract(day, contract)
    if outcome.passed:
        outcome = outcome.screened(clean_table(outcome, config, {})[0])
    return settle(contract, outcome), outcome


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--held-out", action="store_true")
    parser.add_argument("--action", default="auto")
    parser.add_argument("--verbose", action="store_true")
    options, rng, rules.MANY_RULES = parser.parse_args(), np.random.default_rng(0), 0
    warnings.simplefilter("ignore")
    table, config = read_table(DATA / "feeds/online_retail.csv.gz"), CleanConfig(source="x", action=options.action)
    days = [day.reset_index(drop=True) for _, day in table.groupby(table["InvoiceDate"].dt.date)]
    contract = blank_contract().with_terms(source_is="batches", spares_strays=options.action == "auto")
    tally, half = defaultdict(list), len(days) // 2
    for number, day in enumerate(days[: None if options.held_out else half]):
        is_counted = (number >= half) == options.held_out
        if is_counted and number and not number % 3:
            dirty, rows = day.copy(), rng.choice(np.flatnonzero(day["UnitPrice"] > 0), len(ERRORS), replace=False)
            for row, (name, error) in zip(rows, ERRORS.values()):
                dirty.loc[row, name] = error(day.loc[row, name])
            outcome = night(contract, dirty, config)[1]
            for row, kind in zip(rows, ERRORS):
                tally[kind].append(outcome.ledger.barred[row])
                tally["planted errors found"].append(outcome.ledger.barred[row])
        contract, outcome = night(contract, day, config)
        if is_counted and outcome.passed:
            is_removed = outcome.ledger.verdicts == 1
            tally["real rows removed"] += is_removed.tolist()
            tally["real rows notable"] += (np.arange(len(day)) < outcome.ledger.precedents.sum()).tolist()
            for reason in outcome.ledger.reasons(np.flatnonzero(is_removed)[:2]) * options.verbose:
                print(number, is_removed.sum(), reason)
    for name, found in tally.items():
        print(f"{name:<24} {np.mean(found):8.3%} of {len(found):,}")
