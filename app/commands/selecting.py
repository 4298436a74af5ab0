"""Show which columns are worth predicting from."""

from typing import Any

from ...core.config.checking import validated
from ...core.config.pipelines import SelectConfig
from ..flags import Json, Out, Source, WorkspaceFolder, by_reference, with_flags
from ..printing import show, show_table


@with_flags(SelectConfig)
def select(
    source: Source, options: dict[str, Any], out: Out = None, workspace: WorkspaceFolder = None, as_json: Json = False
) -> None:
    """Show which columns help to predict a target, and why. Nothing is trained or stored."""
    from ...core.pipelines.selection import choose_for_target
    from ...core.validation.batch import align
    from ...core.validation.learn import blank_contract
    from ...storage.outputs import check_destination
    from ...storage.sources import read_source
    from ..row_output import deliver

    config = validated(SelectConfig, options)
    if out:
        check_destination(out, source)
    table = read_source(by_reference(source), config.read)
    frame = align(table.values, blank_contract().read_as(table.reading)).frame.drop(index=list(table.malformed))
    chosen = choose_for_target(frame, config, lambda message: show(message, error=True))
    rows = chosen.table(config.stability)
    if out or as_json:
        return deliver([rows], out, as_json, {"kept": chosen.kept, "notes": chosen.notes})
    shown = rows.sort_values("kept", ascending=False, kind="stable")
    shown["kept"] = shown["kept"].map({True: "kept", False: "dropped"})
    if config.stability:
        shown["stability"] = shown["stability"].map("{:.0%}".format)
    show_table([name.capitalize() for name in shown.columns], shown.to_numpy().tolist())
    return show("", f"Kept {len(chosen.kept):,} of {len(rows):,} columns.", *chosen.notes)
