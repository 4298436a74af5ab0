"""How a function becomes one of our flows."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from prefect import Flow, flow
from prefect.runtime import flow_run
from prefect.states import Completed, Failed

from ..core.errors import InputError
from ..core.result import Blocked


def _run_name() -> str:
    config = flow_run.parameters["config"]
    return f"{config.pipeline} {flow_run.scheduled_start_time:%Y-%m-%d %H:%M:%S}"


def pipeline_flow(function: Callable[[Any], Any]) -> Flow[..., Any]:
    """A blocked batch or bad input fails the run with the reason as its message, and is raised to a Python caller."""

    @wraps(function)
    def ending_in_a_state(config: Any) -> Any:
        try:
            result = function(config)
        except (Blocked, InputError) as error:
            return Failed(name="Blocked" if isinstance(error, Blocked) else "Failed", message=str(error), data=error)
        name = {"rejected": "Rejected", "unchanged": "Unchanged"}.get(result.status, "Completed")
        return Completed(name=name, message=result.message, data=result)

    return flow(name=function.__name__, flow_run_name=_run_name, persist_result=False)(ending_in_a_state)
