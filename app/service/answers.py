"""Compute the response body for a scoring or recommendation request."""

from datetime import UTC, datetime
from typing import Any

import pandas as pd

from ...core.errors import InputError
from ...core.recommend.model import ListRequest
from ...storage.registry import StoredModel
from .schemas import FullQuestion, Rows

NEW_USER = "(a new user)"
MAX_CELLS = 2_000_000


def _answer(stored: StoredModel, name: str, results: pd.DataFrame | dict[str, Any], **facts: Any) -> dict[str, Any]:
    columns = {key: each if isinstance(each, list) else each.tolist() for key, each in results.items() if key != "user"}
    records = [dict(zip(columns, row)) for row in zip(*columns.values())]
    return {"name": name, "version": stored.version, "results": records} | facts


def scores(stored: StoredModel, name: str, request: Rows) -> dict[str, Any]:
    """Score the rows of a request."""
    every = request.rows + request.history
    if len({column for row in every for column in row}) * len(every) > MAX_CELLS:
        raise InputError(f"A request may hold {MAX_CELLS:,} cells. Send fewer rows at once.")
    # As objects, so that a long id among missing values does not become a float.
    history = pd.DataFrame(request.history, dtype=object) if request.history else None
    return _answer(stored, name, stored.score(pd.DataFrame(request.rows, dtype=object), history))


def recommendations(stored: StoredModel, name: str, query: FullQuestion, in_query_string: bool) -> dict[str, Any]:
    """Recommend items for a user or a history, or find the items related to one.

    With `in_query_string`, the items to exclude may be separated by commas.
    """
    model = stored.as_recommender(f"{name} is not a recommender. Post rows to /models/{name}/score.")
    filters: dict[str, Any] = {
        "exclude": (model.typed_items(query.exclude) if in_query_string else query.exclude) or None,
        "in_stock": query.in_stock,
    }
    if query.user is None and query.item is None and "history" not in query.model_fields_set:
        raise InputError("Give a user, an item, or a history. An empty history gives the most liked items.")
    if query.user is None and query.item is not None and not query.history:
        if query.diversity or query.freshness or query.shown:
            raise InputError("diversity, freshness and shown shape a user's list, so give a user too.")
        related = model.similar([query.item], query.n, **filters)
        return _answer(stored, name, related.drop(columns="item").rename(columns={"similar": "item"}))
    user, now = NEW_USER if query.user is None else query.user, datetime.now(UTC).timestamp()
    history = shown = None
    if query.history:
        events = [{"user": user} | each.model_dump(exclude_none=True, exclude={"time"}) for each in query.history]
        history = pd.DataFrame(events, dtype=object)
        if any(each.time for each in query.history):
            history["time"] = [_seconds(each.time) if each.time else now for each in query.history]
    if recent := [
        each for each in query.shown if not each.time or now - _seconds(each.time) < query.return_after_days * 86_400
    ]:
        shown = pd.DataFrame([{"user": user, "item": each.item} for each in recent], dtype=object)
    request = ListRequest(
        query.n,
        history,
        query.item,
        diversity=query.diversity,
        freshness=query.freshness,
        shown=shown,
        reasons=query.reasons,
        **filters,
    )
    (lists,) = model.recommend_in_parts([user], request, shape=dict)  # a frame would cost more than the lists
    return _answer(stored, name, lists, known_user=bool(model.data.users.find([user])[0] >= 0))


def _seconds(time: datetime) -> float:
    return time.replace(tzinfo=time.tzinfo or UTC).timestamp()
