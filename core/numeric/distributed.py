"""Map over independent pieces of work: in turn, or on a cluster if the caller has set one. The results are the same."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

# Called with a name for the work, a function and its inputs. It yields the results in order.
DistributedMap = Callable[[str, Callable[[Any], Any], Iterable[Any]], Iterator[Any]]

_active_mapper: ContextVar[DistributedMap | None] = ContextVar("distributed_map", default=None)


def distributed_map[T, R](name: str, work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Apply `work` to each item, and yield the results in order.

    `work` may run in another process, and twice if that dies, so it must change nothing that others see.
    """
    mapper = _active_mapper.get()
    return mapper(name, work, items) if mapper else map(work, items)


@contextmanager
def distributed_over(mapper: DistributedMap | None) -> Iterator[None]:
    """Within the block, `distributed_map` runs through `mapper`, or locally if that is None."""
    token = _active_mapper.set(mapper)
    try:
        yield
    finally:
        _active_mapper.reset(token)
