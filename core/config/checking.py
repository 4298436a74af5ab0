"""Turn pydantic's report on a configuration into one clear message."""

from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from ..errors import InputError, quoted, suggestion
from ..tables.options import ReadOptions


def _fields_in(annotation: Any) -> list[str]:
    """Those of a model, and of every model within it."""
    fields = getattr(annotation, "model_fields", {})
    inner = [*get_args(annotation), *(field.annotation for field in fields.values())]
    return [*fields, *(name for each in inner for name in _fields_in(each))]


def validated[Model: BaseModel](model: type[Model], data: Any, where: str = "") -> Model:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        problems = []
        for problem in error.errors():
            path = ".".join(str(part) for part in problem["loc"])
            if problem["type"] == "extra_forbidden":
                known = _fields_in(model) if "." in path else list(model.model_fields)
                is_for_reading = path in ReadOptions.model_fields and "read" in known
                hint = " Put it under `read:`." if is_for_reading else suggestion(str(problem["loc"][-1]), known)
                problems.append(f"There is no option {quoted(path)}.{hint}")
            elif problem["type"] == "missing":
                problems.append(f"The option {quoted(path)} is required.")
            else:
                reason = problem["msg"].removeprefix("Value error, ")
                problems.append(f"Option {quoted(path)}: {reason}." if path else f"{reason}.")
        raise InputError((f"{where}: " if where else "") + " ".join(problems)) from None
