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
    """Prefect read its settings as it was imported, from another environment than the job's."""
    tasks.turn_telemetry_off()
    if "command" in job:
        set_up_client()
    with SettingsContext(profile=get_settings_context().profile, settings=Settings()):
        setup_logging(incremental=False)
        if "command" in job:
            sys.argv[1:] = job["command"]
            return dispatch()
        os.environ["PREFECT__FLOW_RUN_ID"] = job["run"]
        try:
            with handle_engine_signals(job["run"]):
                run_flow(getattr(flows, job["flow"]), flow_run=load_flow_run(job["run"]), return_type="state")
        except KeyboardInterrupt, SystemExit:
            return 1
        finally:
            flush_records()
        return 0
