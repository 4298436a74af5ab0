"""Retry a request to the Prefect server when its database was busy.

SQLite refuses a request that reads and then writes if another write lands in between. Prefect's Python client tries
again by itself, but a person who presses Run in the UI, or a script that calls the API, would get a 503.
"""

import asyncio
import random
import time

from prefect.server.api.server import is_client_retryable_exception
from starlette.types import ASGIApp, Message, Receive, Scope, Send

RETRY_SECONDS, MAX_BACKOFF_SECONDS = 20, 0.2


class RetryMiddleware:
    """ASGI middleware that replays a request after a retryable error, unless its response has started."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        deadline, received, position, response_started = time.monotonic() + RETRY_SECONDS, [], 0, False

        async def replay_receive() -> Message:
            nonlocal position
            if position == len(received):
                received.append(await receive())
            position += 1
            return received[position - 1]

        async def send_response(message: Message) -> None:
            nonlocal response_started
            response_started = True
            await send(message)

        while True:
            try:
                return await self.app(dict(scope), replay_receive, send_response)
            except Exception as error:
                if response_started or time.monotonic() > deadline or not is_client_retryable_exception(error):
                    raise
            position = 0
            await asyncio.sleep(random.uniform(0, MAX_BACKOFF_SECONDS))
