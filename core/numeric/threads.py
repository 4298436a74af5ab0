"""Run numba kernels on every core. Plain threads, unlike numba's own, are safe to enter from several callers."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache, partial
from itertools import pairwise
from os import getpid
from threading import current_thread
from typing import Any

import numba
import numpy as np
from threadpoolctl import OpenBLASController, ThreadpoolController

from .shared_settings import SharedSetting

# `fastmath` without its licence to ignore NaN and infinity.
REORDER = {"reassoc", "contract", "nsz", "arcp"}
PIECES_PER_THREAD = 4
POOL = "sluicegate-kernel"


def compiled(function: Any, **options: Any) -> Any:
    """Cached on disk, unless numba finds nowhere to write, as in a read-only install with no home."""
    try:
        return numba.njit(function, cache=True, nogil=True, error_model="numpy", **options)
    except RuntimeError:
        return numba.njit(function, nogil=True, error_model="numpy", **options)


kernel: Any = partial(compiled, fastmath=REORDER)
inline: Any = numba.njit(inline="always", fastmath=REORDER, error_model="numpy")


def thread_count() -> int:
    """All cores, unless NUMBA_NUM_THREADS says otherwise."""
    return int(numba.config.NUMBA_NUM_THREADS)  # pyright: ignore[reportAttributeAccessIssue, reportPrivateImportUsage]


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """The thread pool of this process. A forked child needs its own, as it has none of its parent's threads."""
    return ThreadPoolExecutor(thread_count(), POOL)


def each_in_parallel[T, R](work: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """Map `work` over the items on the thread pool, in order. A call from within the pool runs serially."""
    items = list(items)
    if len(items) < 2 or thread_count() == 1 or current_thread().name.startswith(POOL):
        return [work(item) for item in items]
    return list(_pool(getpid()).map(work, items))


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def _limited_blas() -> Iterator[None]:
    """Limit BLAS to one thread.

    Another thread may be the one to lift the limit, which threadpoolctl ignores while this one has control.
    """
    limit = _blas().limit(limits=1)
    OpenBLASController.clear_controlling_thread()
    try:
        yield
    finally:
        limit.restore_original_limits()
        OpenBLASController.clear_controlling_thread()


_one_thread = SharedSetting(_limited_blas)


def one_blas_thread(wanted: bool = True) -> AbstractContextManager[Any]:
    """Limit BLAS to one thread, for work that is spread over threads already.

    BLAS threads spin after each call, and take the cores from that work.
    """
    return _one_thread if wanted else nullcontext()


def in_parallel(function: Callable[..., Any], count: int, *arguments: Any, least: int = 1) -> None:
    """Call `function(start, stop, *arguments)` on pieces of `range(count)` that have at least `least` items."""
    pieces = max(1, min(count // least, thread_count() * PIECES_PER_THREAD))
    edges = np.linspace(0, count, pieces + 1).astype(int).tolist()
    each_in_parallel(lambda piece: function(*piece, *arguments), pairwise(edges))
