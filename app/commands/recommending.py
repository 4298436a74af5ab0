"""Recommend with a stored model."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ...core.errors import InputError, quoted
from ..flags import Cluster, Json, Out, PipelineName, Version, WorkspaceFolder, by_reference
from ..printing import show

if TYPE_CHECKING:
    import pandas as pd


def _file(text: str) -> Any:
    return typer.Option(metavar="FILE", help=text)


def _table(source: str | None, **options: Any) -> pd.DataFrame | None:
    if source is None:
        return None
    from ...storage.sources import read_table

    return read_table(by_reference(source), **options)


def _item_ids(source: str | None, likely: str, stocked: bool = False) -> pd.Series | None:
    """A table's column of item ids. A bare list has no header, and a header is no known item, so it does no harm."""
    from ...core.recommend.side_tables import id_column, in_stock

    if (table := _table(source)) is None:
        return None
    if table.shape[1] == 1 and (bare := _table(source, header_row=0)) is not None:
        return bare.iloc[:, 0]
    return in_stock(table, likely) if stocked else table[id_column(table, "item", likely)]


def recommend(
    name: PipelineName,
    user: Annotated[list[str] | None, typer.Option(help="Items for this user. Repeatable.")] = None,
    item: Annotated[
        list[str] | None, typer.Option(help="Items related to this one; with --user, for a user who is looking at it.")
    ] = None,
    everyone: Annotated[bool, typer.Option("--all", help="Items for every known user.")] = False,
    n: Annotated[int, typer.Option("-n", min=1, max=10_000, help="How many items.")] = 10,
    exclude: Annotated[list[str] | None, typer.Option(metavar="ITEM", help="Leave it out. Repeatable.")] = None,
    exclude_file: Annotated[str | None, _file("A list of items to leave out.")] = None,
    in_stock: Annotated[str | None, _file("The only items to offer: a list, or a table with their stock.")] = None,
    items: Annotated[str | None, _file("A table of items to take titles from.")] = None,
    history: Annotated[str | None, _file("Recent ratings or events of new or known users.")] = None,
    shown: Annotated[str | None, _file("Earlier recommendations (user, item, time), which fade.")] = None,
    return_after_days: Annotated[float, typer.Option(min=0, help="When a faded item is back.")] = 14,
    diversity: Annotated[float, typer.Option(min=0, max=1, help="From 0 to 1: vary the list.")] = 0,
    freshness: Annotated[float, typer.Option(min=0, max=1, help="From 0 to 1: favour new, little known items.")] = 0,
    out: Out = None,
    version: Version = None,
    cluster: Cluster = None,
    workspace: WorkspaceFolder = None,
    as_json: Json = False,
) -> None:
    """Recommend items for a user, for every user, or related to an item."""
    import pandas as pd

    from ...core.recommend.model import ListRequest
    from ...core.recommend.side_tables import side_table
    from ...storage.outputs import check_destination
    from ...storage.workspace import load_model
    from ..row_output import deliver, run_on

    if not (user or item or everyone) or (user and everyone):
        raise InputError("Give --user, --item, both, or --all.")
    if (user or everyone) and len(item or ()) > 1:
        raise InputError("A user looks at one --item. Give a basket as --history.")
    if not (user or everyone) and (diversity or freshness or shown or history):
        raise InputError("--diversity, --freshness, --shown and --history shape a user's list, so give --user too.")
    for source in ("", *filter(None, (exclude_file, in_stock, items, history, shown))) if out else ():
        check_destination(out or "", source)
    stored = load_model(name, workspace, version)
    model = stored.as_recommender(f"{name} is not a recommender. Use `sluicegate score {name} SOURCE`.")
    recent, column = _table(history), model.columns.get("item", "item")
    if (catalogue := _table(items)) is not None:
        known = model.data.items
        if (titles := side_table(catalogue, "item", column, pd.Series(known.values)).titles(known)) is None:
            raise InputError(f"{items} has no column of titles, such as title or name.")
        model = replace(model, titles=titles)
    listed = _item_ids(exclude_file, column)
    filters: dict[str, Any] = {
        "exclude": [*model.typed_items(exclude or []), *(() if listed is None else listed)] or None,
        "in_stock": _item_ids(in_stock, column, stocked=True),
    }
    unknown = model.unknown_users(user, recent) if user else []
    for who in unknown:
        show(f"User {quoted(who)} is unknown, so these are the most liked items.", error=True)
    facts = {"name": name, "version": stored.version, "unknown_users": unknown}
    if not (user or everyone):
        return deliver([model.similar(item, n, **filters)], out, as_json, facts)
    request = ListRequest(
        n,
        recent,
        item[0] if item else None,
        diversity=diversity,
        freshness=freshness,
        shown=_table(shown),
        now=pd.Timestamp.now("UTC"),
        return_after_days=return_after_days,
        reasons=not everyone,
        **filters,
    )
    return run_on(
        cluster, workspace, "recommend", lambda: deliver(model.recommend_in_parts(user, request), out, as_json, facts)
    )
