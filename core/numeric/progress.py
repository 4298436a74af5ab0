"""The core prints nothing. A long step tells a callback, which is this one unless the caller gives another."""


def silent(message: str) -> None:
    pass
