"""Raise a run's alerts as Prefect events, and tell whoever asked to be told."""

import html
import json
import urllib.error
import urllib.request
from collections.abc import Sequence
from typing import Any

from prefect.blocks.core import Block

from ..core.config.pipelines import PipelineConfig
from ..core.errors import InputError
from ..core.pipelines.alerts import Alert
from ..core.pipelines.result import RunResult
from ..storage.secrets import revealed
from .events import MAX_TEXT, emit
from .logs import say
from .step import load_secret

WAIT_SECONDS = 10


def announce(config: PipelineConfig, alerts: Sequence[Alert], result: RunResult | None = None) -> None:
    """One message for the whole run. That it cannot be sent is logged, and fails nothing."""
    for alert in alerts:
        emit(config.pipeline, config.flow, alert)
    if not config.notify or not (
        wanted := [alert for alert in alerts if alert.event in config.notify_on and not alert.is_quiet]
    ):
        return
    subject = f"sluicegate {config.pipeline}: {', '.join(alert.event for alert in wanted)}"
    # The other events say what to do themselves.
    is_ending = any(alert.event in ("blocked", "rejected", "promoted", "cleaned", "retrain-needed") for alert in wanted)
    closing = (
        [
            result.next_step * is_ending,
            *(f"Needs attention: {why}" for why in result.attention),
            f"Report: {result.report}",
        ]
        if result
        else []
    )
    lines = "\n".join(filter(None, [*dict.fromkeys(alert.message[:MAX_TEXT] for alert in wanted), *closing]))
    # Chat services take <...> for a link or a mention.
    body = html.escape(lines, quote=False)
    facts = {"pipeline": config.pipeline, "flow": config.flow, "events": [alert.event for alert in wanted]}
    facts |= {"result": result.model_dump(mode="json", exclude={"findings"})} if result else {}
    try:
        with revealed(config.notify, load_secret) as target:
            if target.startswith(("http://", "https://")):
                _post(target, {"text": f"{subject}\n{body}"} | facts)
            else:
                block: Any = Block.load(target, _sync=True)  # pyright: ignore[reportCallIssue]
                block.notify(body, subject=subject)
    except Exception as error:  # a block raises what it likes, and its text may hold the address
        code = f" {error.code}" if isinstance(error, urllib.error.HTTPError) else ""
        say(f"The notification was not sent: {error if isinstance(error, InputError) else type(error).__name__}{code}")


def _post(url: str, payload: dict[str, Any]) -> None:
    request = urllib.request.Request(url, json.dumps(payload).encode(), {"Content-Type": "application/json"})
    urllib.request.urlopen(request, timeout=WAIT_SECONDS).close()
