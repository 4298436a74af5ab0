"""What every page shares."""

import secrets
from dataclasses import dataclass, field
from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import Depends, Request
from fastapi.responses import HTMLResponse
from jinja2 import PackageLoader

from ...core.config.pipelines import check_name
from ...core.errors import InputError, quoted
from ...core.report.commands import CONSOLE, pipeline_page
from ...core.report.page import templates
from ...storage.inbox import Standing
from ...storage.workspace import Pipeline, Workspace
from .prefect_api import PrefectApi

TEMPLATES = templates(PackageLoader(__package__ or "", "templates"))
TEMPLATES.globals.update(is_console=True, root=CONSOLE, page_of=pipeline_page)
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'self'; "
        "form-action 'self'; base-uri 'none'"
    ),
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
}


@dataclass(frozen=True)
class Site:
    workspace: Workspace
    prefect: PrefectApi
    password: str
    # What a browser that has signed in holds. It is good for the console alone, and until the server stops.
    session: str = field(default_factory=secrets.token_urlsafe)


def site_of(request: Request) -> Site:
    return request.app.state.site


def _pipeline(request: Request, name: str) -> Pipeline:
    """One that is only deployed so far has pages too."""
    site = site_of(request)
    try:
        pipeline = site.workspace.pipeline(check_name(name))
    except ValueError:
        pipeline = None
    if not (pipeline and (pipeline.store.names("") or site.prefect.deployments_of(name))):
        raise InputError(f"There is no pipeline {quoted(name)} in this workspace.")
    return pipeline


Named = Annotated[Pipeline, Depends(_pipeline)]


def page(request: Request, template: str, status: int = 200, **facts: Any) -> HTMLResponse:
    def varied(**changes: object) -> str:
        """This page's address, with these parts of its query changed."""
        query = {**request.query_params, "done": None} | changes
        return f"{request.url.path}?{urlencode({key: value for key, value in query.items() if value})}"

    shared = {"workspace": site_of(request).workspace.root, "varied": varied}
    text = TEMPLATES.get_template(f"{template}.jinja").render(shared | facts)
    return HTMLResponse(text, status, HEADERS)


def page_on(request: Request, pipeline: Pipeline, template: str, **facts: Any) -> HTMLResponse:
    """With the pipeline's name, state and tabs, and the decision that has just been taken."""
    standing = site_of(request).prefect.with_troubles([pipeline.standing()])[0]
    wanted = request.query_params.get("done")
    done = next((each for each in pipeline.decisions() if each.id == wanted), None) if wanted else None
    return page(
        request, template, name=pipeline.name, standing=standing, tabs=_tabs(pipeline, standing), done=done, **facts
    )


def _tabs(pipeline: Pipeline, standing: Standing) -> dict[str, str]:
    tabs = {"Overview": ""} | ({"Data": "data", "Quarantine": "rows"} if standing.last_runs else {})
    tabs |= {"Models": "models"} if pipeline.store.names("models") else {}
    return tabs | ({"Episodes": "episodes"} if standing.has_episodes else {}) | {"Decisions": "decisions"}
