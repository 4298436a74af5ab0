"""What a process that was forked from the warm one does: a command, or a run of a deployment."""

import os
import sys
from typing import Any

from prefect.context import SettingsContext, get_settings_context
from prefect.engine import handle_engine_signals
from prefect.flow_engine import load_flow_run, run_flow
from prefect.logging.configuration import setup_logging
from prefect.settings import Settings

from .. import flows, tasks
from .cli import dispatch
from .flow_runner import flush_records, set_up_client


def run_job(job: dict[str, Any]) -> int:
    return _run_command(job["command"]) if "command" in job else _run_deployed(job["flow"], job["run"])


def _run_command(arguments: list[str]) -> int:
    """Prefect read its settings as it was imported, from the environment of `up`."""
    tasks.turn_telemetry_off()
    set_up_client()
    sys.argv[1:] = arguments
    with SettingsContext(profile=get_settings_context().profile, settings=Settings()):
        setup_logging(incremental=False)
        return dispatch()


def _run_deployed(flow: str, run: Any) -> int:
    os.environ["PREFECT__FLOW_RUN_ID"] = run
    try:
        with handle_engine_signals(run):
            run_flow(getattr(flows, flow), flow_run=load_flow_run(run), return_type="state")
    except KeyboardInterrupt, SystemExit:
        return 1
    finally:
        flush_records()
    return 0
