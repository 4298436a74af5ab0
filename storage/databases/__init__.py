"""SQL databases: a class for each kind, and on top of them reading a source and loading a table."""

import re
from contextlib import AbstractContextManager
from importlib import import_module

from ...core.errors import InputError
from .database import Database

# By scheme: the module, its class, and the extra that installs its driver.
KINDS = {
    **dict.fromkeys(("postgres", "postgresql"), ("postgresql", "PostgreSql", "postgres")),
    **dict.fromkeys(("mariadb", "mysql"), ("mariadb", "MariaDb", "mariadb")),
    "duckdb": ("duckdb", "DuckDb", "duckdb"),
    "sqlite": ("sqlite", "SqLite", ""),
}


def connected(address: str, writing: bool = False) -> AbstractContextManager[Database]:
    """Within one transaction, which is read-only unless it is for `writing`, and is undone unless it is committed."""
    module, name, extra = KINDS.get(re.split(r"[+:]", address)[0], ("alchemy", "AlchemyDatabase", ""))
    try:
        kind = getattr(import_module(f".{module}", __name__), name)
    except ImportError as error:
        raise InputError(
            f"Its driver, {error.name}, is not installed. Install sluicegate with its extra, {extra}."
        ) from None
    return kind.connected(address, writing)
