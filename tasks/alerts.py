"""Raise a run's alerts as Prefect events, and tell whoever asked to be told."""

from collections.abc import Sequence
from contextlib import suppress

from ..core.config.pipelines import PipelineConfig
from ..core.errors import InputError
from ..core.pipelines.alerts import Alert
from ..core.pipelines.result import RunResult
from ..core.report.commands import in_workspace
from ..storage.folders import PipelineFolder
from ..storage.outbox import Message, keep_unsent, unsent
from ..storage.secrets import revealed
from .events import MAX_TEXT, emit
from .logs import warn
from .notifying import send
from .privacy import outward
from .step import load_secret

# The other events say what to do themselves.
ENDINGS = ("blocked", "rejected", "promoted", "cleaned", "retrain-needed")


def announce(
    config: PipelineConfig, pipeline: PipelineFolder | None, alerts: Sequence[Alert], result: RunResult | None = None
) -> str:
    """One message for the whole run, after any that an earlier run could not send. Returns why it was not sent."""
    for alert in alerts:
        emit(config.pipeline, config.flow, alert)
    waiting, problem = None, ""
    with suppress(InputError):
        waiting = unsent(pipeline).get(config.flow) if pipeline else None
    wanted = [alert for alert in alerts if alert.event in config.notify_on and not alert.is_quiet]
    if message := config.notify and (_message(config, wanted, result, waiting, pipeline) if wanted else waiting):
        try:
            with revealed(config.notify or "", load_secret) as target:
                send(message, target)
        except InputError as error:
            warn(problem := f"The notification of {config.flow} was not sent: {error} The next run tries again.")
            emit(config.pipeline, config.flow, Alert("not-notified", problem))
            message = message.model_copy(update={"problem": problem})
    if pipeline and (problem or waiting):
        with suppress(InputError):  # it fails no run
            keep_unsent(pipeline, config.flow, message if message and problem else None)
    return problem


def _message(
    config: PipelineConfig,
    alerts: list[Alert],
    result: RunResult | None,
    missed: Message | None,
    pipeline: PipelineFolder | None,
) -> Message:
    events, lines = [alert.event for alert in alerts], [outward(alert.message)[:MAX_TEXT] for alert in alerts]
    facts: dict[str, object] = {"pipeline": config.pipeline, "flow": config.flow, "events": events}
    if result:
        lines += [result.next_step] * any(event in ENDINGS for event in events)
        lines += [*(f"Needs attention: {why}" for why in result.attention), f"Report: {result.report}"]
        facts["result"] = result.model_dump(mode="json", exclude={"findings"})
    lines += [f"An earlier message did not get through: {missed.body[:MAX_TEXT]}"] if missed else []
    subject, body = f"sluicegate {config.pipeline}: {', '.join(events)}", "\n".join(dict.fromkeys(filter(None, lines)))
    return Message(
        subject=subject, body=in_workspace(outward(body), pipeline and pipeline.workspace), facts=outward(facts)
    )
