"""How Prefect's form shows a model of options."""

from collections.abc import Collection
from typing import Any

# These come first, in this order. The options of reading come last.
USUAL = ("source", "name", "out", "target", "label", "items", "time", "key", "method", "action", "force", "notify")


def as_form(schema: dict[str, Any]) -> None:
    """Put the usual fields first, and make optional text or numbers plain fields. Prefect lets those be None too."""
    order = sorted(schema["properties"], key=lambda name: ((*USUAL, name).index(name), name == "read"))
    for position, name in enumerate(order):
        field = schema["properties"][name]
        kinds = [kind for kind in field.get("anyOf", ()) if kind != {"type": "null"}]
        if len(kinds) == 1 and field.get("default") is None and "enum" not in kinds[0]:
            field = {
                key: value for key, value in (kinds[0] | field).items() if key not in ("anyOf", "default", "minLength")
            }
        schema["properties"][name] = field | {"position": position}


def shorten(schema: dict[str, Any], stated: Collection[str]) -> None:
    """Show only the usual fields and the `stated` ones. The others are still checked, if they are given as JSON.

    None is required, so that a schedule can be saved with no options of its own.
    """
    hidden = [name for name in schema["properties"] if name not in (*USUAL, *stated)]
    schema["patternProperties"] = {
        f"^{name}$": {"if": {"type": "null"}, "else": schema["properties"].pop(name)} for name in hidden
    }
    schema["description"] += " Any other option goes in the JSON tab."
    del schema["required"]
