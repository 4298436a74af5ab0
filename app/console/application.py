"""The console as an application, which shares the address of the Prefect server."""

import gc
import threading
from importlib import import_module
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import RedirectResponse
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Receive, Scope, Send

from ...core.errors import InputError
from ...core.report.commands import CONSOLE
from ...storage.journal import Moved
from ...storage.workspace import Workspace
from . import actions, login, pages, rows
from .prefect_api import PrefectApi
from .site import TEMPLATES, Site, page


def _refusal(request: Request, error: Any) -> Response:
    if isinstance(error, InputError):
        message, status = str(error), 409 if isinstance(error, Moved) or request.method == "POST" else 404
    else:
        status = getattr(error, "status_code", 400)
        message = (
            "There is no such page."
            if status in (404, 405)
            else getattr(error, "detail", "The request is not one that a page of the console makes.")
        )
    return page(request, "refusal", status, message=message, is_decision=request.method == "POST")


def _warm_up() -> None:
    """So that the first page is as quick as the rest."""
    for name in ("storage.row_review", "storage.proposals", "core.report.statistics", "core.validation.descriptions"):
        import_module(f"...{name}", __package__)
    for name in TEMPLATES.list_templates(["jinja"]):
        TEMPLATES.get_template(name)
    gc.freeze()  # or each full collection would hold a page up while it walks the libraries


def create_console(workspace: Workspace, prefect: PrefectApi, password: str) -> FastAPI:
    console = FastAPI(openapi_url=None)
    console.state.site = Site(workspace, prefect, password)
    console.include_router(login.router, prefix=CONSOLE)
    for module in (pages, rows, actions):
        console.include_router(module.router, prefix=CONSOLE, dependencies=[login.SIGNED_IN])
    console.add_exception_handler(login.SignedOut, login.to_login)
    for kind in (InputError, HTTPException, RequestValidationError):
        console.add_exception_handler(kind, _refusal)
    return console


def with_console(server: ASGIApp, root: str, api_url: str, password: str) -> ASGIApp:
    workspace = Workspace.at(root)
    console = create_console(workspace, PrefectApi(workspace, api_url, password), password)
    threading.Thread(target=_warm_up, daemon=True).start()

    async def route(scope: Scope, receive: Receive, send: Send) -> None:
        path = scope["path"] if scope["type"] == "http" else ""
        app = (
            RedirectResponse(f"{CONSOLE}/")
            if path == CONSOLE
            else console
            if path.startswith(f"{CONSOLE}/")
            else server
        )
        await app(scope, receive, send)

    return route
