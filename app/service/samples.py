"""The docs page's requests for each live model, with bodies that succeed as they stand."""

from collections.abc import Mapping
from copy import deepcopy
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote

from ...storage.registry import Card


def _sample_row(card: Card) -> dict[str, object]:
    """A number is its column's median. A model takes any new category, so no row's text need show."""
    row: dict[str, object] = {}
    for name, terms in card.reference["columns"].items():
        quantiles = card.reference["profile"]["columns"].get(name, {}).get("quantiles") or [0]
        examples = {"number": quantiles[len(quantiles) // 2], "boolean": False, "text": "example"}
        row[name] = (examples | {"date": f"{datetime.now(UTC):%Y-%m-%d %H:%M}"}).get(terms["kind"])
    return row


def with_samples(schema: dict[str, Any], cards: Mapping[str, Card]) -> dict[str, Any]:
    """The OpenAPI schema, led by each model's own copy of the routes that it answers."""
    paths = {}
    for name, card in cards.items():
        bodies = {"recommend": {"history": [], "n": 5}} if card.kind == "recommender" else {}
        for route, body in (bodies | {"score": {"rows": [_sample_row(card)]}}).items():
            paths[f"/models/{quote(name)}/{route}"] = operations = deepcopy(
                schema["paths"][f"/models/{{name}}/{route}"]
            )
            for method, operation in operations.items():
                operation |= {"tags": [name], "operationId": f"{method}_{name}_{route}"}
                operation["parameters"] = [
                    each | ({"example": "someone"} if each["name"] == "user" else {})
                    for each in operation["parameters"]
                    if each["in"] != "path"
                ]
                if "requestBody" in operation:
                    operation["requestBody"]["content"]["application/json"]["example"] = body
    return schema | {"paths": paths | schema["paths"]}
