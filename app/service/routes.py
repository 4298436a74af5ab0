"""The routes. Each answer names the version that gave it."""

import json
import os
from importlib.metadata import version
from typing import Annotated, Any

from fastapi import Depends, FastAPI, HTTPException, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from fastapi.security import HTTPBearer
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Gauge, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector

from ...core.errors import InputError, listed, quoted
from ...storage.registry import Card, StoredModel
from . import answers
from .middleware import DOCS_FILES, Guard
from .model_cache import LiveModels
from .samples import with_samples
from .schemas import Answer, ErrorBody, FullQuestion, Question, Rows

PROBLEMS: dict[int | str, dict[str, Any]] = {code: {"model": ErrorBody} for code in (400, 401, 404, 413, 422, 503)}
SHOWN_PROBLEMS, SHORT_LIST = 3, 50


def _json(content: Any, status: int = 200) -> Response:
    return Response(json.dumps(content, allow_nan=False), status, media_type="application/json")


def _invalid(request: Request, error: Any) -> Response:
    if isinstance(error, InputError):
        return _json({"detail": str(error)}, 422)
    found = [
        f"{'.'.join(str(part)[:40] for part in each['loc'][:4])}: {each['msg']}"
        for each in error.errors()[:SHOWN_PROBLEMS]
    ]
    return _json({"detail": "; ".join(found)}, 422)


def create_service(models: LiveModels, token: str | None = None) -> FastAPI:
    """Build the FastAPI application. With a `token`, requests must bear it."""
    security = [Depends(HTTPBearer(auto_error=False))] if token else []  # for the docs; the guard checks it
    service = FastAPIOffline(
        title="sluicegate",
        version=version("sluicegate"),
        responses=PROBLEMS,
        redoc_url=None,
        dependencies=security,
        static_url=DOCS_FILES,
        swagger_ui_parameters={"validatorUrl": None, "tryItOutEnabled": True},
    )

    def cards() -> dict[str, Card]:
        return {name: cached.model.card for name, cached in models.refresh().items() if cached.model}

    if not token:  # the docs need none, so they would tell anyone of the models
        general = service.openapi
        service.openapi = lambda: with_samples(general(), cards())
    registry = CollectorRegistry()
    versions = Gauge(
        "sluicegate_live_version",
        "The version being served.",
        ["model"],
        registry=registry,
        multiprocess_mode="mostrecent",
    )
    service.add_middleware(Guard, token=token, registry=registry)
    for kind in (InputError, RequestValidationError):
        service.add_exception_handler(kind, _invalid)

    def live(request: Request, name: str) -> StoredModel:
        if (cached := models.get(name)) is None:
            raise HTTPException(
                404, f"There is no live model {quoted(name)}. There are {listed(models.names()) or 'none'}."
            )
        request.state.model = name
        try:
            return cached.current()
        except InputError as error:
            raise HTTPException(503, str(error)) from None

    @service.get("/health")
    def health() -> dict[str, str]:
        """Report ok, or degraded while a live version cannot be loaded."""
        return {"status": "degraded" if any(cached.problem for cached in models.refresh().values()) else "ok"}

    @service.get("/metrics", response_class=Response)
    def metrics() -> Response:
        """Report the service's metrics in Prometheus's text format."""
        for name, cached in models.refresh().items():
            versions.labels(name).set(cached.model.version if cached.model else 0)
        shared = MultiProcessCollector(None) if "PROMETHEUS_MULTIPROC_DIR" in os.environ else registry
        return Response(generate_latest(shared), media_type=CONTENT_TYPE_LATEST)

    @service.get("/models")
    def list_models() -> list[dict[str, Any]]:
        """Each live model, with the columns that it reads."""
        shown = {"version", "kind", "method", "created", "metrics"}
        return [
            {"name": name, "columns": list(card.reference["columns"])} | card.model_dump(include=shown)
            for name, card in cards().items()
        ]

    @service.post("/models/{name}/score", response_model=Answer)
    def score(request: Request, name: str, body: Rows) -> Response:
        """Anomaly scores with reasons, predictions, or a recommender's predicted ratings."""
        return _json(answers.scores(live(request, name), name, body))

    @service.get("/models/{name}/recommend", response_model=Answer)
    async def recommend(request: Request, name: str, question: Annotated[Question, Query()]) -> Response:
        """Items for a user, items related to an item, or items for a user who is looking at an item."""
        for key in ("user", "item"):
            if len(request.query_params.getlist(key)) > 1:
                raise InputError(f"Give one {key}. For a basket, post its items as history and as exclude.")
        query, cached = FullQuestion.model_construct(**vars(question)), models.cache.get(name)
        # Threads would only fight over the interpreter for so short a task, and make every answer late.
        if cached and cached.is_current and question.n <= SHORT_LIST and not question.diversity:
            return recommend_in_full(request, name, query)
        return await run_in_threadpool(recommend_in_full, request, name, query)

    @service.post("/models/{name}/recommend", response_model=Answer)
    def recommend_in_full(request: Request, name: str, question: FullQuestion) -> Response:
        """Recommend as GET does, also from a new user's history, the items in stock and those already shown."""
        return _json(answers.recommendations(live(request, name), name, question, request.method == "GET"))

    return service
