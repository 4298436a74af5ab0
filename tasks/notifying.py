"""Send a message to a chat service, a webhook or a Prefect block. It counts as sent only if they said so."""

import html
import logging
import re
from typing import Any

import httpx
from prefect.blocks.abstract import NotificationBlock
from prefect.blocks.core import Block

from ..core.errors import InputError
from ..storage.fetching import PassingError, seconds_asked_for, with_retries
from ..storage.outbox import Message

WAIT_SECONDS, MAX_MOVES = 10, 3
# With the others, the server asks for a GET, as of a page to sign in on.
MOVED = (301, 307, 308)


def send(message: Message, target: str) -> None:
    """No error names the target, which is a secret."""
    try:
        if "://" not in target:
            _to_block(message, target)
        elif service := _service_at(target):
            _to_service(message, service)
        elif target.startswith(("http://", "https://")):
            payload = {"text": f"{message.subject}\n{_inert(message.body)}"} | message.facts
            with_retries(lambda: _post(httpx.URL(target), payload))
        else:
            raise InputError("Its address is neither a web address nor one that Apprise knows.")
    except InputError:
        raise
    except Exception as error:  # each of them raises what it likes
        raise InputError(f"{type(error).__name__}.") from None


def _inert(text: str) -> str:
    """Chat services take <...> for a link or a mention."""
    return html.escape(text, quote=False)


def _service_at(address: str) -> Any:
    """Apprise knows the addresses that Slack, Discord and Teams give out, and schemes such as mailto."""
    import apprise

    logging.getLogger("apprise").addHandler(logging.NullHandler())
    logging.getLogger("apprise").propagate = False  # its complaints quote the address
    return apprise.Apprise.instantiate(address, asset=apprise.AppriseAsset(http_redirects=False))


def _to_service(message: Message, service: Any) -> None:
    import apprise

    # A space of no width keeps a column's name from being a mention or a link.
    body = re.sub(r"(?<=@)|(?<=\])(?=\()", "\u200b", message.body)
    if not apprise.Apprise(service).notify(body, message.subject, body_format=apprise.NotifyFormat.TEXT):
        raise InputError(f"{service.service_name} did not take it. Check the address.")


def _to_block(message: Message, name: str) -> None:
    try:
        block: Any = Block.load(name, _sync=True)  # pyright: ignore[reportCallIssue]
    except ValueError:
        raise InputError("Prefect has no such block. Name one as in slack-webhook/team.") from None
    if not isinstance(block, NotificationBlock):
        raise InputError("That block sends no notifications.")
    with block.raise_on_failure():
        block.notify(_inert(message.body), subject=message.subject, _sync=True)  # pyright: ignore


def _post(url: httpx.URL, payload: dict[str, Any], moves: int = 0) -> None:
    try:
        answer = httpx.post(url, json=payload, timeout=WAIT_SECONDS)
    except httpx.ConnectError:
        raise PassingError("Its server cannot be reached.") from None
    if answer.status_code in MOVED and moves < MAX_MOVES and (place := answer.headers.get("Location")):
        moved = url.join(place)
        if moved.host == url.host and moved.scheme in (url.scheme, "https"):
            return _post(moved, payload, moves + 1)
    if answer.status_code in (429, 502, 503):
        (error := PassingError(f"Its server answered {answer.status_code}.")).wait = seconds_asked_for(answer.headers)
        raise error
    if not answer.is_success:
        advice = " It has moved; give its new address." if answer.is_redirect else ""
        raise InputError(f"Its server answered {answer.status_code}.{advice}")
    return None
