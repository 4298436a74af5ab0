"""Ask the Prefect server again when its database was busy.

SQLite refuses a request that reads and then writes if another write lands in between. Prefect's Python client tries
again by itself, but a person who presses Run in the UI, or a script that calls the API, would get a 503.
"""

import asyncio
import random
import time

from prefect.server.api.server import is_client_retryable_exception
from starlette.types import ASGIApp, Message, Receive, Scope, Send

PATIENCE_SECONDS, LONGEST_PAUSE = 20, 0.2


class Retries:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        deadline, received, position, answering = time.monotonic() + PATIENCE_SECONDS, [], 0, False

        async def receive_again() -> Message:
            nonlocal position
            if position == len(received):
                received.append(await receive())
            position += 1
            return received[position - 1]

        async def answer(message: Message) -> None:
            nonlocal answering
            answering = True
            await send(message)

        while True:
            try:
                return await self.app(dict(scope), receive_again, answer)
            except Exception as error:
                if answering or time.monotonic() > deadline or not is_client_retryable_exception(error):
                    raise
            position = 0
            await asyncio.sleep(random.uniform(0, LONGEST_PAUSE))
