"""Whether what a run writes to Prefect can link to the console."""

import os

# It names the workspace whose own database Prefect is using. `up` shows that, and the console, at one address.
CONSOLE_OF = "SLUICEGATE_CONSOLE_OF"


def has_console(workspace: str) -> bool:
    return os.environ.get(CONSOLE_OF) == workspace
