"""Keep web pages out of a server on loopback, which any page in a browser on this machine can send requests to."""

import re
from ipaddress import ip_address

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return False


def has_local_host(headers: Headers) -> bool:
    """A page on another site can point its own name at this machine's loopback."""
    return is_loopback(re.sub(r":\d+$", "", headers.get("host", "localhost")))


def _is_from_own_pages(headers: Headers) -> bool:
    """Or from no page at all. Another port of this machine is another site."""
    origin = headers.get("origin")
    is_own_origin = origin is None or origin.partition("://")[2] == headers.get("host")
    return is_own_origin and headers.get("sec-fetch-site", "none") in ("same-origin", "none")


class SameSiteOnly:
    """ASGI middleware that refuses a foreign `Host`, and another site's posts, sockets and frames."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self.app(scope, receive, send)
        headers = Headers(scope=scope)

        async def send_unframed(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message.get("headers", ()), (b"x-frame-options", b"DENY")]
            await send(message)

        if not has_local_host(headers):
            refusal = "This server answers only to localhost."
        elif scope.get("method") not in ("GET", "HEAD") and not _is_from_own_pages(headers):
            refusal = "This server takes no request from another site's page."
        else:
            return await self.app(scope, receive, send_unframed)
        if scope["type"] == "websocket":
            return await send({"type": "websocket.close"})
        return await JSONResponse({"detail": refusal}, 403)(scope, receive, send)
