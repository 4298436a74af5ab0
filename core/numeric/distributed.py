"""Independent pieces of work, which run in turn unless the caller has lent a cluster. The results are the same."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")

# Called with a name for the work, a function and its inputs. It yields the results in order.
DistributedMap = Callable[[str, Callable[[Any], Any], Iterable[Any]], Iterator[Any]]

_lent: ContextVar[DistributedMap | None] = ContextVar("spreader", default=None)


def distributed_map(name: str, work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """`work` may run in another process, and twice if that dies, so it must change nothing that others see."""
    spreader = _lent.get()
    return spreader(name, work, items) if spreader else map(work, items)


@contextmanager
def distributed_over(spreader: DistributedMap | None) -> Iterator[None]:
    token = _lent.set(spreader)
    try:
        yield
    finally:
        _lent.reset(token)
