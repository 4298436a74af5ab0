"""Fitted state as plain JSON and arrays, with nothing pickled."""

from dataclasses import dataclass, fields
from importlib import import_module
from typing import Any

import numpy as np

CORE = __name__.rpartition(".")[0]


@dataclass(frozen=True, eq=False)
class Frozen:
    """Base of everything stored. A subclass's module, name and fields are part of the storage format."""


def flatten(value: Any, arrays: list[np.ndarray]) -> Any:
    """Describe `value` as JSON data, appending its arrays to `arrays`."""
    if isinstance(value, Frozen):
        name = f"{type(value).__module__.removeprefix(CORE)}.{type(value).__name__}"
        return {"class": name, "fields": {f.name: flatten(getattr(value, f.name), arrays) for f in fields(value)}}
    if isinstance(value, np.ndarray):
        if value.dtype == object:
            return {"texts": value.tolist()}
        if not any(value is known for known in arrays):
            arrays.append(value)
        return {"array": next(index for index, known in enumerate(arrays) if known is value)}
    if isinstance(value, dict):
        return {"dict": {key: flatten(item, arrays) for key, item in value.items()}}
    if isinstance(value, tuple | list):
        return [flatten(item, arrays) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def restore(data: Any, arrays: list[np.ndarray]) -> Any:
    """The inverse of `flatten`. It builds `Frozen` classes of this package and nothing else."""
    match data:
        case {"class": str(name), "fields": dict(state)}:
            module, _, title = name.rpartition(".")
            cls = getattr(import_module(CORE + module), title)
            if not (isinstance(cls, type) and issubclass(cls, Frozen)):
                raise ValueError(f"{name} is not a stored class")
            return cls(**{key: restore(item, arrays) for key, item in state.items()})
        case {"array": int(index)}:
            return arrays[index]
        case {"texts": list(texts)}:
            return np.array(texts, dtype=object)
        case {"dict": dict(items)}:
            return {key: restore(item, arrays) for key, item in items.items()}
        case list():
            return tuple(restore(item, arrays) for item in data)
    return data
