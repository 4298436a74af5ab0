"""Years of weekly monitoring and retraining, against a truth that the simulator computes itself.

python benchmarks/years.py [BUSINESS ...] [--seed 0] [--weeks 52] [--quick] [--verbose]

Each business plays one year with a person who decides, and on the next seed one with nobody. With --quick, predictors
are linear and recommenders use als; otherwise every option is at its default.
"""

import argparse
import sys
import time
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from simulator import harness, year
from simulator.businesses import BUSINESSES

QUICK = {"retrain_predictor": {"method": "linear", "selection": "forward"}, "retrain_recommender": {"method": "als"}}


def described(counts):
    shares = {"worse went live": "weeks", "disturbed": "healthy", "held": "claims", "found": "incidents"}
    text = [f"{name} {counts[name]} of {counts[among]} {among}" for name, among in shares.items() if counts[among]]
    return "; ".join(
        text + [f"{name} {count}" for name, count in counts.items() if name not in (*shares, *shares.values())]
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", choices=BUSINESSES)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--weeks", type=int, default=52)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--verbose", action="store_true")
    given, totals = parser.parse_args(), {"a person": Counter(), "nobody": Counter()}
    say = (lambda *words: print("   ", *words, flush=True)) if given.verbose else lambda *_: None
    with harness.without_a_server(skip_plain_rules=True):
        for name in given.names or BUSINESSES:
            options = QUICK.get(BUSINESSES[name][0].flow, {}) if given.quick else {}
            for place, who in enumerate(totals):
                start = time.perf_counter()
                totals[who] += (counts := year.play(name, given.seed + place, given.weeks, not place, say, **options))
                print(f"{name}, with {who}, {time.perf_counter() - start:.0f} s: {described(counts)}", flush=True)
    for who, counts in totals.items():
        print(f"In all, with {who}: {described(counts)}")


if __name__ == "__main__":
    main()
