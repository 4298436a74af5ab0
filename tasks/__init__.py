"""One thin Prefect task for each step: load, call the core, store, log, and publish an artifact."""

import os

NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
}


def turn_telemetry_off() -> None:
    os.environ.update(NO_TELEMETRY | dict(os.environ))


turn_telemetry_off()  # Prefect reads these when it is imported
