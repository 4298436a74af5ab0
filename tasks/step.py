"""What every task shares."""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial, update_wrapper, wraps
from inspect import signature
from typing import Any, ClassVar, get_origin

from prefect import task
from prefect.cache_policies import NO_CACHE
from prefect.futures import PrefectFuture
from prefect.runtime import flow_run
from prefect.utilities.annotations import opaque

from ..core.errors import InputError, follows_an_interrupt
from .logs import heartbeat
from .privacy import errors_kept_home

# By flow run, so that the command line knows when the server has heard of them all.
started_tasks: Counter[str] = Counter()


class StepOutput:
    """What one step hands to the next. No step takes another's, so nothing gets around the gate."""

    maker: ClassVar[str]


class Step[**P, R]:
    """A Prefect task whose tables are neither hashed, walked nor stored. Call it, or `submit` it."""

    def __init__(self, name: str, function: Callable[P, R]) -> None:
        @wraps(function)
        def checked(*args: Any, **kwargs: Any) -> R:
            _check_order(function, signature(function).bind(*args, **kwargs).arguments)
            with errors_kept_home(), heartbeat(name):
                return function(*args, **kwargs)

        self.task: Any = task(name=name, task_run_name=name, cache_policy=NO_CACHE, persist_result=False)(checked)
        update_wrapper(self, function)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return _start(self.task, args, kwargs)

    def submit(self, *args: Any, wait_for: Any = None, **kwargs: Any) -> PrefectFuture[R]:
        return _start(partial(self.task.submit, wait_for=wait_for), args, kwargs)


def step[**P, R](name: str) -> Callable[[Callable[P, R]], Step[P, R]]:
    return lambda function: Step(name, function)


def _start(start: Callable[..., Any], args: Iterable[Any], kwargs: dict[str, Any]) -> Any:
    started_tasks[str(flow_run.id)] += 1
    try:
        return start(*map(opaque, args), **{key: opaque(value) for key, value in kwargs.items()})
    except Exception as error:
        if follows_an_interrupt(error):
            raise KeyboardInterrupt from None
        raise


def _check_order(function: Callable[..., Any], given: dict[str, Any]) -> None:
    for name, value in given.items():
        wanted = get_origin(annotation := function.__annotations__[name]) or annotation
        if isinstance(wanted, type) and issubclass(wanted, StepOutput) and not isinstance(value, wanted):
            raise TypeError(f"{function.__name__} takes what `{wanted.maker}` returns, not a {type(value).__name__}.")


def load_secret(block: str) -> str:
    from prefect.blocks.system import Secret

    try:
        return str(Secret.load(block, _sync=True).get())  # pyright: ignore
    except ValueError:
        raise InputError(f"Prefect has no Secret block named {block}.") from None
