"""Decorators that turn functions into Prefect flows."""

from collections.abc import Callable
from functools import wraps
from typing import Any, get_type_hints

import httpx
from prefect import Flow
from prefect.client.schemas.objects import State
from prefect.exceptions import ParameterTypeError
from prefect.runtime import flow_run
from prefect.states import Cancelled, Completed, Failed
from pydantic import BaseModel

from ..core.config.addresses import redacted
from ..core.config.checking import validated
from ..core.errors import InputError
from ..core.pipelines.result import Blocked, NotPromoted, RunResult
from ..core.report.commands import in_workspace
from ..storage.workspace import Workspace
from ..tasks.deployed import options_of_run
from ..tasks.privacy import in_full, outward, stand_in


def _without_secrets(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_secrets(item) for key, item in value.items()}
    return redacted(value) if isinstance(value, str) else value


def state_of(result: RunResult, workspace: str) -> State:
    """A candidate that is not promoted is no failure, and no success."""
    lines = [result.message, *(f"Needs attention: {why}" for why in result.attention)]
    lines += [f"Output: {result.output}"] * bool(result.output and result.status != "unchanged")
    lines += [result.next_step] * (result.status == "blocked")
    message = in_workspace(outward(" ".join(lines)), workspace)
    if result.status == "blocked":
        return Failed(name="Blocked", message=message, data=Blocked(result))
    if result.status == "rejected":
        return Cancelled(name="Waiting" if result.waiting else "Rejected", message=message, data=NotPromoted(result))
    return Completed(name="Completed" if result.status == "ok" else "Unchanged", message=message, data=result)


def result_of(state: State) -> Any:
    """What a flow's run returns or raises. Prefect alone would raise for a candidate that was not promoted."""
    try:
        return state.result(_sync=True)  # pyright: ignore  # or in a notebook it would be a coroutine
    except NotPromoted as ending:
        return ending.result


class PipelineFlow(Flow[..., Any]):
    """A flow that keeps secrets out of its recorded parameters and its validation errors.

    Prefect stores a run's parameters before it checks them, and logs those that it refuses.
    """

    def __call__(self, *arguments: Any, return_state: bool = False, **named: Any) -> Any:
        state: Any = super().__call__(*arguments, return_state=True, **named)
        return state if return_state or not isinstance(state, State) else result_of(state)

    def serialize_parameters(self, parameters: Any) -> dict[str, Any]:
        if isinstance(config := parameters.get("config"), BaseModel):  # Prefect would import FastAPI to do this
            return _without_secrets({"config": config.model_dump(mode="json")})
        return _without_secrets(super().serialize_parameters(parameters))

    def validate_parameters(self, parameters: dict[str, Any]) -> dict[str, Any]:
        given = parameters.get("config", {})
        try:
            config = validated(
                get_type_hints(self.fn)["config"], options_of_run(given) if isinstance(given, dict) else given
            )
        except InputError as error:
            raise ParameterTypeError(str(error)) from None
        return {"config": config}


def _returning_state(function: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a function so that it returns a Prefect state.

    An error fails the run with the reason as its message, and is raised in full to a Python caller.
    """

    @wraps(function)
    def run(*arguments: Any, **named: Any) -> Any:
        try:
            result = function(*arguments, **named)
        except httpx.HTTPError:
            raise
        except Blocked as blocked:
            result = blocked.result
        except Exception as error:
            return Failed(message=str(stand_in(error)), data=in_full(error))
        if isinstance(result, RunResult):
            return state_of(result, Workspace.at(flow_run.parameters["config"].workspace).root)
        return Completed(message=outward(result), data=result)

    return run


def _run_name() -> str:
    parameters = flow_run.parameters
    return (
        f"{parameters.get('name') or parameters['config'].pipeline} {flow_run.scheduled_start_time:%Y-%m-%d %H:%M:%S}"
    )


def pipeline_flow(function: Callable[[Any], RunResult]) -> Flow[..., Any]:
    """Make a flow of a function that takes a configuration and returns a `RunResult`."""
    summary = (function.__doc__ or "").partition("\n")[0]
    return PipelineFlow(
        _returning_state(function),
        name=function.__name__,
        description=summary,
        flow_run_name=_run_name,
        persist_result=False,
    )


def decision_flow(function: Callable[..., str]) -> Flow[..., Any]:
    """Make a flow of a function that applies a person's decision and returns a message."""
    return Flow(_returning_state(function), name=function.__name__, flow_run_name=_run_name, persist_result=False)
