"""Middleware for every route: it checks the token, the host and the body's size, and records metrics."""

import secrets
import time
from typing import Any

from fastapi import HTTPException
from fastapi.responses import JSONResponse
from prometheus_client import CollectorRegistry, Counter, Histogram
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..loopback import has_local_host

MAX_BODY = 16 << 20
DOCS_FILES = "/docs/files"
OPEN_PATHS = ("/health", "/docs", "/openapi.json")
SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5)


class Guard:
    """ASGI middleware that refuses unauthorised or oversized requests, and counts and times every request."""

    def __init__(self, app: ASGIApp, token: str | None, registry: CollectorRegistry) -> None:
        self.app, self.token = app, token
        self.requests = Counter(
            "sluicegate_requests", "Requests answered.", ["route", "model", "status"], registry=registry
        )
        self.seconds = Histogram(
            "sluicegate_request_seconds", "Time to answer.", ["route"], buckets=SECONDS, registry=registry
        )

    def _refusal(self, scope: Scope) -> JSONResponse | None:
        headers = Headers(scope=scope)
        if self.token is None:
            problem = {"detail": "With no token, the service answers only to localhost."}
            return None if has_local_host(headers) else JSONResponse(problem, 403)
        scheme, _, given = headers.get("authorization", "").partition(" ")
        is_right = scheme.lower() == "bearer" and secrets.compare_digest(given.encode("latin-1"), self.token.encode())
        if is_right or scope["path"] in OPEN_PATHS or scope["path"].startswith(f"{DOCS_FILES}/"):
            return None
        return JSONResponse(
            {"detail": "Send the token as Authorization: Bearer TOKEN."}, 401, {"WWW-Authenticate": "Bearer"}
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        start, status, size = time.perf_counter(), 500, 0

        async def receive_within_limit() -> Message:
            nonlocal size
            message = await receive()
            if (size := size + len(message.get("body", b""))) > MAX_BODY:
                raise HTTPException(413, f"The body is over the limit of {MAX_BODY >> 20} MB. Send fewer rows at once.")
            return message

        async def send_noting_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await (self._refusal(scope) or self.app)(scope, receive_within_limit, send_noting_status)
        finally:
            route: Any = getattr(scope.get("route"), "path", "other")
            self.requests.labels(route, scope.get("state", {}).get("model", ""), status).inc()
            self.seconds.labels(route).observe(time.perf_counter() - start)
        return None
