"""The password of `up` opens the console too."""

import secrets
from importlib.resources import files
from typing import Annotated
from urllib.parse import urlencode

from fastapi import APIRouter, Depends, Form, Request, Response
from fastapi.responses import RedirectResponse

from ...core.report.commands import CONSOLE
from .site import page, site_of

router = APIRouter()


class SignedOut(Exception):
    pass


def _cookie(request: Request) -> str:
    """Browsers share cookies among ports, and each workspace has a port of its own."""
    return f"sluicegate-{request.url.port}"


def _are_equal(given: str, right: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), right.encode())


async def _check_session(request: Request) -> None:
    if not _are_equal(request.cookies.get(_cookie(request), ""), site_of(request).session):
        raise SignedOut


SIGNED_IN = Depends(_check_session)


def own_page(address: str) -> str:
    return address if address.startswith(f"{CONSOLE}/") else f"{CONSOLE}/"


def to_login(request: Request, _: Exception) -> Response:
    if request.method != "GET":
        message = "The server has started again since this page was drawn, so nothing was done. Look again."
        return page(request, "refusal", 401, message=message, is_decision=True, workspace="")
    wanted = f"{request.url.path}?{request.url.query}".removesuffix("?")
    return RedirectResponse(f"{CONSOLE}/login?{urlencode({'to': wanted})}", 303)


@router.get("/console.js")
def script() -> Response:
    return Response(files(__package__).joinpath("templates/console.js").read_bytes(), media_type="text/javascript")


@router.get("/login")
def ask(request: Request, to: str = "") -> Response:
    return page(request, "login", to=to, is_wrong=False, workspace="")


@router.post("/login")
def sign_in(request: Request, password: Annotated[str, Form()] = "", to: Annotated[str, Form()] = "") -> Response:
    if not _are_equal(password.strip(), site_of(request).password):
        return page(request, "login", 401, to=to, is_wrong=True, workspace="")
    response = RedirectResponse(own_page(to), 303)
    response.set_cookie(_cookie(request), site_of(request).session, path=CONSOLE, httponly=True)
    return response
