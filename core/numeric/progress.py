"""Progress reporting. The core prints nothing, so a long step reports to a callback."""

from contextvars import ContextVar


def silent(message: str) -> None:
    """The default progress callback, which discards the message."""
    pass


# For work deep inside a fit, which no caller hands a callback to. Whoever watches reads it now and then.
STAGES = ContextVar[list[str] | None]("stages", default=None)


def now_at(stage: str) -> None:
    if (stages := STAGES.get()) is not None:
        stages[:] = [stage]
