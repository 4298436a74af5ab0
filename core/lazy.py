"""Late imports, so that `--help` and scoring do not pay for scikit-learn, Prefect or Great Expectations."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from .errors import InputError, listed, suggestion


def exports(package: str, **homes: str) -> Callable[[str], Any]:
    """A module `__getattr__` that imports each public name from its submodule on first use."""

    def find(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(import_module(f".{homes[name]}", package), name)

    return find


@dataclass(frozen=True)
class Family:
    """A table of methods. Each is the module of its name in `package`, and has a `fit` function."""

    package: str
    summaries: dict[str, str]
    # Another family, whose methods this one offers too.
    borrowed: Family | None = None

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*self.summaries, *(self.borrowed.names if self.borrowed else ())]))

    def load(self, method: str) -> Callable[..., Any]:
        if method not in self.names:
            raise InputError(
                f"There is no method {method!r}.{suggestion(str(method), self.names)} "
                f"Choose from {listed(self.names, 30)}."
            )
        if self.borrowed and method not in self.summaries:
            return self.borrowed.load(method)
        return import_module(f".{method}", self.package).fit
