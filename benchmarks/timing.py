"""What the benchmarks share."""

import os
import sys
import tempfile
import time
import warnings
from contextlib import suppress
from pathlib import Path

import psutil

DATA = Path(os.environ.get("SLUICEGATE_DATASETS", "."))


def best_of(work, repeats=3):
    """The least seconds of a few runs, and the last result."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - start)
    return min(seconds), result


def ratio_line(title, ours, peers, target=None):
    """Our time against that of the fastest of the `peers`, a dictionary of seconds."""
    name = min(peers, key=peers.get)
    others = "".join(f"; {other} {seconds:.3g} s" for other, seconds in peers.items() if other != name)
    wanted = f" (target {target})" if target else ""
    print(
        f"{title}: {ours:.3g} s against {name} {peers[name]:.3g} s = {peers[name] / ours:.1f}x{wanted}{others}",
        flush=True,
    )


def measured(*command, cwd, env=None, codes=(0,), python=None):
    """Seconds, and the peak gigabytes of the process with its children; and what it printed."""
    start, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
        process = psutil.Popen(
            [python or sys.executable, *map(str, command)],
            cwd=cwd,
            env=os.environ | (env or {}),
            stdout=out,
            stderr=errors,
        )
        family, looked = [], 0.0
        while process.poll() is None:
            with suppress(psutil.Error):
                if time.perf_counter() > looked + 1:
                    family, looked = [process, *process.children(recursive=True)], time.perf_counter()
                peak = max(peak, sum(member.memory_info().rss for member in family))
            time.sleep(0.02)
        seconds = time.perf_counter() - start
        out.seek(0)
        errors.seek(0)
        assert process.returncode in codes, errors.read()[-2000:]
        return seconds, peak / 2**30, out.read()


def sluicegate(*arguments, **options):
    return measured("-m", "sluicegate.app", *arguments, **options)


def run_parts(*parts):
    """Run those named on the command line, or all. Each gets a temporary folder if it takes one."""
    warnings.simplefilter("ignore")
    for part in parts:
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            with tempfile.TemporaryDirectory() as folder:
                part(*[Path(folder)] * part.__code__.co_argcount)
