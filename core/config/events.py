"""The events that a run can raise, and which of them a person is told of by default."""

from typing import Literal, get_args

Urgent = Literal[
    "anomaly", "blocked", "held", "failed", "rejected", "needs-a-look", "dead-column", "no-new-rows", "low-volume"
]
Event = Literal[Urgent, "promoted", "cleaned", "drifted", "retrain-needed", "not-notified"]
NOTIFIED_BY_DEFAULT: list[Event] = list(get_args(Urgent))
