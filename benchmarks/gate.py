"""How often the gate blocks healthy batches and stops broken ones, beside pandera and Evidently.

python benchmarks/gate.py [halves|replay] [--seed N] [--peers [--evidently PYTHON]] [--quick] [--verbose]

PYTHON is that of an environment with `evidently` and `pandas<3`.
"""

import argparse
import subprocess
import tempfile
import warnings
from collections import defaultdict
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from gate_cases import HALVED, broken, halves, replays
from sluicegate.core.validation import accept_batch, check_contract, learn_contract, rules
from sluicegate.core.validation.settling import settle

EXTRA = ("times ten", "half a load")


def caught(outcome, healthy):
    """Whether the batch is blocked, or has an outage that the healthy batch lacks or has to another extent."""
    outages = [{f.message for f in side.findings if f.check == "gaps"} for side in (outcome, healthy)]
    return not outcome.passed or bool(outages[0] - outages[1])


def pandera_blocks(reference, batch):
    import pandera.pandas as pandera

    try:
        pandera.infer_schema(reference).validate(batch)
    except Exception:
        return True
    return False


@cache
def evidently_process(python):
    script = Path(__file__).with_name("gate_evidently.py")
    return subprocess.Popen([python, script], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def peer_verdicts(reference, batch, options, tally, key):
    """The peers' verdicts. A crash stops a pipeline too, so it counts as a block, and is also shown apart."""
    tally[f"pandera: {key}"].append(pandera_blocks(reference, batch))
    if not options.evidently:
        return
    process = evidently_process(options.evidently)
    with tempfile.TemporaryDirectory() as folder:
        reference.to_csv(Path(folder, "reference.csv"), index=False)
        batch.to_csv(Path(folder, "batch.csv"), index=False)
        print(folder, file=process.stdin, flush=True)
        if not (verdict := process.stdout.readline().strip()):
            raise SystemExit("Evidently did not start; its error is above.")
    tally[f"evidently: {key}"].append(verdict != "passed")
    tally[f"evidently: {key}, by a crash"].append(verdict == "crashed")


def show(title, tally):
    print(f"\n{title}")
    for key, values in tally.items():
        print(f"  {key:<48} {np.mean(values):7.2%} of {len(values):,}")


def run_halves(options):
    tally = defaultdict(list)
    for name in HALVED:
        for repeat in range(options.repeats):
            rng = np.random.default_rng([options.seed, repeat])
            reference, batch = halves(name, rng)
            contract = learn_contract(reference)
            healthy = check_contract(batch, contract)
            tally["healthy blocked"].append(not healthy.passed)
            tally["healthy rows quarantined"].append(len(healthy.quarantined) / len(batch))
            if options.verbose and not healthy.passed:
                print("FALSE", name, healthy.blocks[0].message)
            faults = [(fault, frame) for fault, frame in broken(batch, rng) if fault not in EXTRA]
            for fault, frame in faults:
                stopped = not check_contract(frame, contract).passed
                tally["broken stopped"].append(stopped)
                tally[f"  {fault}"].append(stopped)
                if options.verbose and not stopped:
                    print(
                        "MISSED",
                        name,
                        fault,
                        [c for c in frame if len(frame) == len(batch) and not frame[c].equals(batch[c])],
                    )
            if options.peers and repeat == 0:
                peer_verdicts(reference, batch, options, tally, "healthy blocked")
                for _, frame in faults[::3]:
                    peer_verdicts(reference, frame, options, tally, "broken stopped")
    show("Random halves", tally)


def replay(name, batches, growing, options, tally):
    rng = np.random.default_rng(options.seed)
    contract = learn_contract(batches[0])
    tried = set(rng.permutation(np.arange(1, len(batches)))[: options.repeats * 2])
    for number, batch in enumerate(batches[1:], 1):
        before = batches[:number] if growing else []
        healthy = check_contract(source_now := pd.concat([*before, batch], ignore_index=True), contract)
        false_block = any(finding.check != "gaps" for finding in healthy.blocks)
        tally["healthy blocked"].append(false_block)
        tally[f"healthy blocked, {name}"].append(false_block)
        tally["healthy rows quarantined"] += healthy.ledger.set_aside[healthy.new_rows].tolist()
        if options.verbose and false_block:
            print("FALSE", name, growing, number, [finding.message for finding in healthy.blocks][:2])
        if options.peers and not growing and number in sorted(tried)[:4]:
            peer_verdicts(batches[number - 1], batch, options, tally, "healthy blocked")
        for fault, frame in broken(batch, rng) if number in tried and healthy.passed else ():
            if growing and not len(frame):
                continue  # the source is unchanged, which is reported as such
            source = pd.concat([*before, frame], ignore_index=True)
            stopped = caught(check_contract(source[frame.columns], contract), healthy)
            if fault in EXTRA:
                tally[f"after eight batches: {fault}"] += [stopped] * (number > 8)
                continue
            for key in ("faults caught", f"faults caught, {name}", f"  {fault}"):
                tally[key].append(stopped)
            if options.verbose and not stopped:
                print(
                    "MISSED",
                    name,
                    growing,
                    number,
                    fault,
                    len(frame),
                    [c for c in frame if len(frame) == len(batch) and not frame[c].equals(batch[c])],
                )
        contract = settle(contract, healthy) if healthy.passed else accept_batch(contract, source_now)


def run_replays(options):
    tally = defaultdict(list)
    for name, batches in replays().items():
        for growing in (False, True):
            replay(name, batches, growing, options, tally)
    show("In time order, as separate files and as one growing file", dict(sorted(tally.items())))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parser = argparse.ArgumentParser()
    parser.add_argument("part", nargs="?", choices=["halves", "replay"])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--repeats", type=int, default=8)
    parser.add_argument("--peers", action="store_true")
    parser.add_argument("--evidently", metavar="PYTHON")
    parser.add_argument("--verbose", action="store_true")
    parser.add_argument("--quick", action="store_true", help="skip learned rules that the profile settles")
    options = parser.parse_args()
    rules.MANY_RULES = 0 if options.quick else rules.MANY_RULES
    if options.part != "replay":
        run_halves(options)
    if options.part != "halves":
        run_replays(options)
