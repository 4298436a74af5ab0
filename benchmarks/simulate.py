"""Play the simulator in `tests/simulator` for as long as asked, or see whether it finds faults planted in the code.

python benchmarks/simulate.py [--nights N] [--seed N] [--planted]
"""

import argparse
import os
import sys
import time
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from importlib.machinery import SourceFileLoader
from itertools import count, takewhile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", NUMBA_NUM_THREADS="1")

PIPELINES_A_SEED, NIGHTS_TO_FIND = 10, 3000
# What is wrong, and the file, its text and the text that replaces it.
PLANTED = {
    "outliers are forgotten by the next run": (
        "core/pipelines/screening.py",
        "if ledger.book.screening == digest:",
        "ledger = ledger.amended(ledger.outliers, doubt='', doubted_by='')\n    if False:",
    ),
    "accepting one block releases all": (
        "core/validation/rulings.py",
        "    ledger = overtaken(ledger) if teaches else ledger",
        "    for each in ledger.book.open_blocks:\n        ledger = ledger.with_block(each.with_(state='accepted'))",
    ),
    "a held row that ships leaves its block": (
        "core/ledger/succession.py",
        "(untouched(columns) | only_waits)",
        "(is_whole | only_waits)",
    ),
    "a keep does not reach the next version": (
        "core/ledger/succession.py",
        "for name in VERDICT}",
        "for name in VERDICT if name != 'decision'}",
    ),
    "the earliest version wins": (
        "core/ledger/entries.py",
        'np.lexsort((rows["batch"], rows["key"]))',
        'np.lexsort((-rows["batch"].astype(int), rows["key"]))',
    ),
    "the last good version is not retained": (
        "core/ledger/reconciling.py",
        "rows = rows.with_retained(wanted)",
        "pass",
    ),
    "lost history passes": ("core/ledger/absence.py", "return len(self.lost) > self.allowed", "return False"),
    "quarantined rows teach the bounds": (
        "core/validation/batch_checks.py",
        "case.profile_without(ledger.barred)",
        "case.profile",
    ),
    "a partition's cache outlives its verdicts": (
        "storage/sorting.py",
        "rows.basis(at), form, self.orders[at])",
        "rows.basis(at), form)",
    ),
    "the output is replaced before the commit": (
        "storage/staged_output.py",
        "        commit()\n",
        "        Path(self.path).write_bytes(Path(self.draft).read_bytes())\n        commit()\n",
    ),
    "an edited rule spares old rows": (
        "core/validation/judging.py",
        "    if not len(old):\n        return ledger, []",
        "    if True:\n        return ledger, []",
    ),
    "status hides an open block": (
        "storage/inbox.py",
        "open_items(name, blocks,",
        "open_items(name, [],",
    ),
}


def play(nights, seeds):
    from simulator import harness, machine

    with harness.without_a_server(skip_plain_rules=True):
        while machine.tally["nights"] < nights:
            machine.play(next(seeds), PIPELINES_A_SEED)
    return machine.tally


def plant(file, old, new):
    """Change the module's text as it is imported."""
    get_code = SourceFileLoader.get_code

    def changed(loader, name):
        if not Path(loader.path).as_posix().endswith(f"/{file}"):
            return get_code(loader, name)
        if (text := Path(loader.path).read_text()).count(old) != 1:
            raise SystemExit(f"{file} no longer has the text {old!r} once.")
        return compile(text.replace(old, new), loader.path, "exec")

    SourceFileLoader.get_code = changed


def search(fault, seed):
    plant(*PLANTED[fault])
    from simulator import machine

    try:
        play(NIGHTS_TO_FIND, count(seed))
    except AssertionError as error:
        words = str(error).partition("\n")[0][:70] or traceback.extract_tb(error.__traceback__)[-1].line[:70]
        return f"found within {machine.tally['nights']:,} nights: {words}"
    return f"NOT FOUND in {NIGHTS_TO_FIND:,} nights"


def share(nights, first_seed, step, on_servers):
    """A seed that fails is shown at once, and the others are still played."""
    from simulator import harness, machine, places

    place = places.Servers if on_servers else places.Files
    with harness.without_a_server(skip_plain_rules=True):
        for seed in takewhile(lambda _: machine.tally["nights"] < nights, count(first_seed, step)):
            try:
                played = machine.play(seed, PIPELINES_A_SEED, place=place)
                print(f"Seed {seed} passed: {played['nights']:,} nights so far.", flush=True)
            except Exception:
                print(f"Seed {seed} FAILED.\n{traceback.format_exc()}", flush=True)
                machine.tally["failed seeds"] += 1
    return machine.tally


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--nights", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=100)
    parser.add_argument("--servers", action="store_true", help="with S3 and PostgreSQL, as the tests find them")
    parser.add_argument("--planted", action="store_true")
    parser.add_argument("--processes", type=int, default=os.process_cpu_count())
    options, start = parser.parse_args(), time.monotonic()
    with ProcessPoolExecutor(options.processes, max_tasks_per_child=1) as pool:
        if options.planted:
            for fault, verdict in zip(PLANTED, pool.map(search, PLANTED, [options.seed] * len(PLANTED))):
                print(f"{fault}: {verdict}", flush=True)
        else:
            each, n = -(-options.nights // options.processes), options.processes
            total = sum(
                pool.map(share, [each] * n, range(options.seed, options.seed + n), [n] * n, [options.servers] * n),
                Counter(),
            )
            print(f"In {(time.monotonic() - start) / 60:.0f} min: {dict(total)}")
            sys.exit(bool(total["failed seeds"]))
