"""Commands that use a stored model."""

import json
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ...core.config.problems import validated
from ...core.config.reading import ReadOptions
from ...core.errors import InputError, counted, quoted
from ..flags import Json, Out, PipelineName, Source, WorkspaceFolder, by_reference, with_flags
from ..printing import answer, show, show_table

if TYPE_CHECKING:
    import pandas as pd

PREVIEW_ROWS = 20
Version = Annotated[int | None, typer.Option(help="Use this version, not the live one.")]


def _deliver(
    parts: "Iterable[pd.DataFrame]",
    out: str | None,
    as_json: bool,
    facts: dict[str, Any],
    preview: list[str] | None = None,
) -> None:
    """To a file; else as JSON, as a table on a terminal, or as CSV into a pipe."""
    import pandas as pd

    from ...storage.outputs import csv_blocks, write_parts

    if out:
        count = write_parts(parts, out)
        answer(
            as_json,
            facts | {"rows": count, "output": out},
            f"Wrote {counted(count, 'row')} to {out}, from version {facts['version']}.",
        )
    elif as_json:
        results = json.loads(pd.concat(parts).to_json(orient="records", date_format="iso", double_precision=15) or "[]")
        answer(True, facts | {"rows": len(results), "results": results})
    elif sys.stdout.isatty():
        rows = pd.concat(parts)
        shown = rows.head(PREVIEW_ROWS)[preview] if preview else rows.head(10 * PREVIEW_ROWS)
        show_table(list(shown.columns), shown.astype(object).to_numpy().tolist())
        show(
            *(
                [f"And {len(rows) - len(shown):,} more rows. Write them all with --out FILE."]
                if len(rows) > len(shown)
                else []
            )
        )
    else:
        for block in csv_blocks(parts):
            sys.stdout.buffer.write(block)


@with_flags(ReadOptions)
def score(
    name: PipelineName,
    source: Source,
    options: dict[str, Any],
    out: Out = None,
    version: Version = None,
    workspace: WorkspaceFolder = None,
    as_json: Json = False,
) -> None:
    """Score a table with the live model: anomaly scores with reasons, or predictions."""
    import numpy as np

    from ...core.config.addresses import redacted
    from ...core.tables.quarantine import beside, origin_of
    from ...core.tables.table import Reading
    from ...storage.outputs import check_destination, rows_for
    from ...storage.registry import load_model
    from ...storage.sources import read_source

    if out:
        check_destination(out, source)
    model = load_model(name, workspace, version)
    table = read_source(
        by_reference(source), validated(ReadOptions, options), Reading.model_validate(model.card.reading)
    )
    try:
        if table.malformed:
            row, why = next(iter(table.malformed.items()))
            raise InputError(f"Row {table.rows[row]} cannot be scored: {why}.")
        scores = model.score(table.values)
    except InputError as error:
        raise InputError(f"{redacted(source)}: {error}") from None
    everything = np.arange(len(table))
    rows = beside(
        rows_for(out or (".json" if as_json else ".csv"), table, everything),
        origin_of(table, everything),
        dict(scores.items()),
    )  # pyright: ignore
    facts = {"name": name, "version": model.version} | (
        {"anomalies": int(scores["is_anomaly"].sum())} if "is_anomaly" in scores else {}
    )
    _deliver([rows], out, as_json, facts, ["source_row", *scores.columns])


def recommend(
    name: PipelineName,
    user: Annotated[list[str] | None, typer.Option(help="Items for this user. Repeatable.")] = None,
    item: Annotated[
        str | None, typer.Option(help="Items related to this one; with --user, for a user who is looking at it.")
    ] = None,
    everyone: Annotated[bool, typer.Option("--all", help="Items for every known user.")] = False,
    n: Annotated[int, typer.Option("-n", min=1, max=10_000, help="How many items.")] = 10,
    out: Out = None,
    version: Version = None,
    workspace: WorkspaceFolder = None,
    as_json: Json = False,
) -> None:
    """Recommend items for a user, for every user, or related to an item."""
    from ...storage.outputs import check_destination
    from ...storage.registry import load_model

    if not (user or item or everyone) or (user and everyone):
        raise InputError("Give --user, --item, both, or --all.")
    if out:
        check_destination(out)
    model = load_model(name, workspace, version)
    if model.card.kind != "recommender":
        raise InputError(f"{name} is not a recommender. Use `sluicegate score {name} SOURCE`.")
    unknown = [who for who, position in zip(user, model.data.users.find(user)) if position < 0] if user else []
    for who in unknown:
        show(f"User {quoted(who)} is unknown, so these are the most liked items.", error=True)
    parts = (
        model.recommend_in_parts(user, n, viewing=item, reasons=not everyone)
        if user or everyone
        else [model.similar(item, n)]
    )
    _deliver(parts, out, as_json, {"name": name, "version": model.version, "unknown_users": unknown})
