"""Progress reporting. The core prints nothing, so a long step reports to a callback."""


def silent(message: str) -> None:
    """The default progress callback, which discards the message."""
    pass
