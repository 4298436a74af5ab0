"""The pages that show rows: those in quarantine, and those of a block."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from ...core.errors import InputError
from ...core.pipelines.open_items import Trouble
from ...core.report.commands import pipeline_page
from .pages import PIPELINE, PageNumber
from .paging import Paged
from .site import Named, page_on

if TYPE_CHECKING:
    from ...core.ledger.reviewing import QuarantinedRows

router = APIRouter()
SHOWN_COLUMNS, MOST_OFFENDING = 40, 6


@dataclass(frozen=True)
class ShownRow:
    id: str
    place: str
    reason: str
    decision: str
    is_fault: bool
    # Each cell's text by the position of its column, and the positions of those that the reason is about.
    cells: list[str]
    offending: list[int]


def _table(rows: QuarantinedRows, number: int) -> dict[str, object]:
    paged, columns, shown = Paged(len(rows), number), rows.columns, []
    rows = replace(rows, cells=rows.cells.iloc[paged.slice], facts=rows.facts.iloc[paged.slice])
    for place, cells, facts in zip(rows.places, rows.cells.to_dict("records"), rows.facts.to_dict("records")):
        offending = [columns.index(name) for name in facts["about"] if name in columns][:MOST_OFFENDING]
        own = [cells[name] for name in columns]
        shown.append(
            ShownRow(
                cells["quarantine_id"],
                place,
                cells.get("reason", ""),
                facts["decision"],
                facts["is_fault"],
                own,
                offending,
            )
        )
    return {"paged": paged, "columns": columns, "rows": shown, "shown_columns": SHOWN_COLUMNS}


@router.get(PIPELINE + "/rows")
def any_quarantine(pipeline: Named) -> Response:
    standing = pipeline.standing()
    pages = [item.page for item in standing.items if item.trouble == Trouble.QUARANTINE]
    return RedirectResponse(
        pipeline_page(pipeline.name, (pages or [f"rows/{min(standing.last_runs, default='clean')}"])[0]), 303
    )


@router.get(PIPELINE + "/rows/{flow}")
def quarantine(
    request: Request,
    pipeline: Named,
    flow: str,
    cause: str = "",
    text: str = "",
    decided: bool = False,
    number: PageNumber = 1,
) -> Response:
    review = pipeline.review(flow)
    waiting, settled = review.rows.to_review(), review.rows.where(review.rows.facts["decision"] != "")
    listed = settled if decided else waiting
    cause = cause if cause in dict(listed.causes) else ""
    return page_on(
        request,
        pipeline,
        "rows",
        review=review,
        counts={
            "waiting": len(waiting),
            "decided": len(settled),
            "held": len(review.rows) - len(waiting) - len(settled),
        },
        causes=listed.causes,
        cause=cause,
        text=text,
        decided=decided,
        **_table(listed.matching(cause, text), number),
    )


@router.get(PIPELINE + "/blocks/{block}")
def block(request: Request, pipeline: Named, block: int, flow: str | None = None, number: PageNumber = 1) -> Response:
    """Block 0 stands for the new columns."""
    proposals, refusals = {}, {}
    for action in ("accept", "reject") if block else ("accept",):
        try:
            proposals[action] = pipeline.preview(action, flow, block or None)
        except InputError as error:
            refusals[action] = str(error)
    summary = next((each for each in pipeline.open_blocks() if each.id == block and flow in (None, each.flow)), None)
    if not (summary or any(not any(each.blocks.values()) for each in proposals.values())):
        raise InputError(
            f"Block {block} of {pipeline.name} is not open."
            if block
            else "No new column waits, or a block comes first."
        )
    held = next((pipeline.held_rows(each) for each in proposals.values()), None) if summary and summary.rows else None
    facts = _table(held, number) if held else {"rows": []}
    return page_on(request, pipeline, "block", summary=summary, proposals=proposals, refusals=refusals, **facts)
