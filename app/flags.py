"""Command-line flags, made from the same pydantic models that pipeline files and the Prefect form use."""

import hashlib
import inspect
import itertools
import os
from collections.abc import Callable, Collection
from typing import Annotated, Any, Literal, get_args, get_origin

import typer
from pydantic import BaseModel
from pydantic.fields import FieldInfo

from ..core.config.addresses import redacted, replace_secrets
from ..core.config.pipelines import PipelineConfig
from ..core.errors import InputError
from ..core.tables.options import ReadOptions
from .printing import stated_workspace


def _noted(workspace: str | None) -> str | None:
    stated_workspace.set(workspace)
    return workspace


Json = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]
WorkspaceFolder = Annotated[
    str | None,
    typer.Option(
        "--workspace",
        metavar="DIR",
        callback=_noted,
        help="A folder or s3://… Default: $SLUICEGATE_WORKSPACE, else ./sluicegate-workspace.",
    ),
]
PipelineName = Annotated[str, typer.Argument(metavar="NAME", help="The pipeline's name.")]
Source = Annotated[str, typer.Argument(metavar="SOURCE", help="A file, folder, glob, URL or database URL.")]
Out = Annotated[str | None, typer.Option(metavar="FILE", help="Write a .csv, .tsv, .csv.gz, .parquet or .xlsx file.")]
Cluster = Annotated[str | None, typer.Option(help=PipelineConfig.model_fields["cluster"].description)]
Version = Annotated[int | None, typer.Option(min=1, help="Use this version, not the live one.")]


def _to_environment(secret: str, label: str) -> str:
    """Put a secret in an environment variable, and return the `${NAME}` reference to it.

    The variable's name depends on `label` alone, so it is the same in every run and fits no other address.
    """
    os.environ[name := f"SLUICEGATE_SECRET_{hashlib.sha256(label.encode()).hexdigest()[:12].upper()}"] = secret
    return f"${{{name}}}"


def by_reference(address: str, whole: bool = False) -> str:
    """Move each password that is written out in a URL into this process's environment, so that nothing stores it.

    A webhook's URL is a secret as a `whole`.
    """
    if whole and "://" in address and "${" not in address:
        return _to_environment(address, address)
    numbers = itertools.count()
    return replace_secrets(address, lambda secret: _to_environment(secret, f"{next(numbers)} {redacted(address)}"))


def choices_of(annotation: Any) -> list[str]:
    """The `Literal` values that a type annotation allows."""
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return (
        []
        if get_origin(annotation) is dict
        else [choice for part in get_args(annotation) for choice in choices_of(part)]
    )


def help_of(name: str, field: FieldInfo) -> str:
    """A field's help text: its description, and its choices if it has any."""
    choices = choices_of(field.annotation) if name != "criterion" else []  # which may also be a number
    return (field.description or "") + (f" One of: {' '.join(choices)}" if choices else "")


def _parameter(name: str, field: FieldInfo) -> inspect.Parameter:
    flag, container = name.replace("_", "-"), get_origin(field.annotation)
    text = help_of(name, field)
    shown = " ".join(field.default) if isinstance(field.default, list) else field.default
    text += " [required]" if field.is_required() else f" [default: {shown}]" if field.default else ""
    if field.annotation is bool:
        kind, option = bool | None, typer.Option(f"--{flag}/--no-{flag}", help=text, show_default=False)
    else:
        kind = list[str] | None if container in (list, dict) else str | None
        option = typer.Option(
            f"--{flag}",
            help=text + " Repeatable." * (container in (list, dict)),
            metavar="KEY=VALUE" if container is dict else "VALUE",
        )
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind, option])


def with_flags(
    model: type[BaseModel], skip: Collection[str] = ()
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command a flag for each field. Those that were used reach it as the dictionary `options`."""
    inherited = set(PipelineConfig.model_fields)
    own = dict(sorted(model.model_fields.items(), key=lambda item: item[0] in inherited))
    fields = {name: field for name, field in own.items() if name not in ("source", "workspace", "read", *skip)}
    reading = ReadOptions.model_fields if "read" in own else {}

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        def call(**arguments: Any) -> None:
            options, read = (
                {n: _value(n, f, value) for n, f in group.items() if (value := arguments.pop(n)) is not None}
                for group in (fields, reading)
            )
            command(**arguments, options=options | ({"read": read} if read else {}))

        plain = [
            p.replace(kind=p.KEYWORD_ONLY)
            for p in inspect.signature(command).parameters.values()
            if p.name != "options"
        ]
        parameters = [*(_parameter(name, field) for name, field in (fields | reading).items()), *plain]
        call.__dict__["__signature__"] = inspect.Signature(parameters)
        call.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        call.__name__, call.__doc__ = command.__name__, command.__doc__
        return call

    return decorate


def _value(name: str, field: FieldInfo, given: Any) -> Any:
    if get_origin(field.annotation) is not dict:
        return by_reference(given, name == "notify") if isinstance(given, str) else given
    if not all("=" in pair for pair in given):
        raise InputError(f"--{name} takes KEY=VALUE, once for each key.")
    return dict(pair.rsplit("=", 1) for pair in given)
