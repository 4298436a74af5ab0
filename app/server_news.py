"""Tell `up` at once that a run was made, so that it need not wait for its next look."""

import os
from contextlib import suppress

from starlette.types import ASGIApp, Receive, Scope, Send


class RunNews:
    """ASGI middleware that writes a byte to a pipe after each such request."""

    def __init__(self, app: ASGIApp, pipe: int) -> None:
        self.app, self.pipe = app, pipe

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self.app(scope, receive, send)
        if scope.get("path", "").endswith("/create_flow_run"):
            with suppress(OSError):
                os.write(self.pipe, b"\n")
