"""Fitted state as plain JSON and arrays, with nothing pickled."""

from dataclasses import dataclass, fields
from importlib import import_module
from typing import Any

import numpy as np

from ..errors import InputError, listed, quoted
from .tags import CLASS_OF_TAG

CORE = __name__.removesuffix(".stored.form")
TAG_OF_CLASS = {f"{CORE}.{name}": tag for tag, name in CLASS_OF_TAG.items()}


class UnknownTag(InputError):
    """A stored model has a part that this release cannot build."""


@dataclass(frozen=True, eq=False)
class Stored:
    """Base of everything in a fitted model. A subclass needs a line in `tags.py`; its fields are part of the format."""


def flatten(value: Any, arrays: list[np.ndarray]) -> Any:
    """Describe `value` as JSON data, appending its arrays to `arrays`."""
    if isinstance(value, Stored):
        tag = TAG_OF_CLASS[f"{type(value).__module__}.{type(value).__name__}"]
        return {"tag": tag, "fields": {f.name: flatten(getattr(value, f.name), arrays) for f in fields(value)}}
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


def class_of(tag: str) -> type[Stored]:
    if tag not in CLASS_OF_TAG:
        raise UnknownTag(f"it has a part with the unknown tag {quoted(tag)}")
    module, _, name = CLASS_OF_TAG[tag].rpartition(".")
    return getattr(import_module(f"{CORE}.{module}"), name)


def restore(data: Any, arrays: list[np.ndarray]) -> Any:
    """The inverse of `flatten`. It builds the classes in `tags.py` and nothing else."""
    match data:
        case {"tag": str(tag), "fields": dict(state)}:
            cls = class_of(tag)
            if unknown := state.keys() - {field.name for field in fields(cls)}:
                raise UnknownTag(f"its part {quoted(tag)} has the unknown field {listed(sorted(unknown))}")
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
