"""Lend a Dask cluster to the core, whose independent pieces of work then run there as Prefect tasks."""

import logging
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from prefect import task
from prefect.cache_policies import NO_CACHE

from ..core.errors import InputError
from ..core.numeric.distributed import distributed_over
from .privacy import errors_kept_home

PIECES_PER_WORKER, CONNECT_SECONDS = 2, 20


class Piece:
    """Prefect would walk, and Dask would hash, any argument that they can see into."""

    def __init__(self, work: Callable[[Any], Any], item: Any) -> None:
        self.work, self.item = work, item


def _do(piece: Piece) -> list[Any]:
    with errors_kept_home():
        return [piece.work(piece.item)]


def _task_runner(where: str) -> Any:
    try:
        from prefect_dask.task_runners import DaskTaskRunner
    except ImportError:
        raise InputError("The option cluster needs prefect-dask. Install sluicegate with its extra, dask.") from None
    if not where.isdecimal():
        return DaskTaskRunner(address=where, client_kwargs={"timeout": CONNECT_SECONDS})
    local = {"n_workers": max(1, int(where)), "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    return DaskTaskRunner(cluster_kwargs=local | {"silence_logs": logging.CRITICAL, "worker_dashboard_address": None})


@contextmanager
def cluster_at(where: str | None) -> Iterator[None]:
    """`where` is a number of local workers, or a scheduler's address. With neither, work stays in this process."""
    if not where:
        yield
        return
    with ExitStack() as stack:
        try:
            runner = stack.enter_context(_task_runner(where))
            ahead = PIECES_PER_WORKER * max(1, len(runner.client.nthreads()))
        except OSError as error:
            raise InputError(f"The Dask scheduler at {where} cannot be reached: {error}") from None

        def on_cluster(name: str, work: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
            """Only a few pieces are under way at once, so their results never pile up here."""
            as_task, pending = task(name=name, cache_policy=NO_CACHE, persist_result=False)(_do), deque()
            for item in items:
                pending.append(runner.submit(as_task, {"piece": Piece(work, item)}))
                if len(pending) > ahead:
                    yield pending.popleft().result()[0]
            while pending:
                yield pending.popleft().result()[0]

        stack.enter_context(distributed_over(on_cluster))
        yield
