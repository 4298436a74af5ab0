"""What the benchmarks share."""

import os
import time
from pathlib import Path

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
