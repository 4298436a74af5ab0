"""What the pages post: each decision, its undoing, and a run. Each decision bears the stamp of what its page showed."""

import re
from typing import Annotated, Literal
from urllib.parse import urlencode

from fastapi import APIRouter, Depends, Form, Request, Response
from fastapi.responses import RedirectResponse
from starlette.datastructures import FormData

from ...core.errors import InputError
from ...core.pipelines.result import EpisodeVerdict
from ...core.report.commands import pipeline_page
from ...storage.deciding import Decider
from ...storage.journal import Decision, Moved, check_stamp
from ...storage.workspace import Pipeline
from ..flow_runner import send_decision_events
from .login import own_page
from .pages import PIPELINE
from .site import Named, site_of

router = APIRouter(prefix=PIPELINE)
MAX_NOTE = 500
CELL = re.compile(r"cell-(?P<row>\w+)-(?P<place>[0-9]{1,6})")


async def _form(request: Request) -> FormData:
    return await request.form()


class Deciding:
    """One post: the pipeline's decisions with the person's note, and the way back to the page."""

    def __init__(
        self,
        request: Request,
        pipeline: Named,
        back: Annotated[str, Form()] = "",
        note: Annotated[str, Form()] = "",
    ) -> None:
        self.workspace, self.pipeline = site_of(request).workspace, pipeline
        self.back, self.decide = (
            own_page(back or pipeline_page(pipeline.name)),
            Decider(pipeline, note.strip()[:MAX_NOTE]),
        )

    def when_idle(self) -> Pipeline:
        """For a decision that would wait for the run under way, and then be refused as out of date."""
        if self.pipeline.store.is_locked():
            raise InputError(
                f"A run of {self.pipeline.name} is under way, so nothing was done. Look again when it has ended."
            )
        return self.pipeline

    def done(self, decision: Decision) -> Response:
        send_decision_events(self.workspace, self.pipeline.name)
        return RedirectResponse(
            f"{self.back.removesuffix('?')}{'&' if '?' in self.back[:-1] else '?'}{urlencode({'done': decision.id})}",
            303,
        )


Post = Annotated[Deciding, Depends()]
Text = Annotated[str, Form()]
Number = Annotated[int, Form()]


@router.post("/promote")
def promote(post: Post, stamp: Text, version: Number) -> Response:
    return post.done(post.decide.promote(version, stamp))


@router.post("/rollback")
def roll_back(post: Post, stamp: Text) -> Response:
    return post.done(post.decide.roll_back(stamp))


@router.post("/dismiss")
def dismiss(post: Post, stamp: Text) -> Response:
    return post.done(post.decide.dismiss(stamp))


@router.post("/threshold")
def threshold(post: Post, stamp: Text, place: Number) -> Response:
    post.when_idle()
    return post.done(post.decide.choose_threshold(place, stamp))


@router.post("/episodes/{episode}")
def mark_episode(post: Post, stamp: Text, episode: int, verdict: Annotated[EpisodeVerdict, Form()]) -> Response:
    return post.done(post.decide.mark_episodes({episode: verdict}, stamp))


@router.post("/blocks/{block}")
def rule(
    post: Post, stamp: Text, block: int, flow: Text, action: Annotated[Literal["accept", "reject"], Form()]
) -> Response:
    pipeline = post.when_idle()
    try:
        proposal = pipeline.preview(action, flow, block or None)
    except InputError:  # the page offered it
        raise Moved(pipeline.name) from None
    check_stamp(stamp, proposal.stamp, pipeline.name)
    return post.done(post.decide.carry_out(proposal))


def _as_typed(text: str) -> str:
    """A browser's field drops line breaks."""
    return re.sub(r"[\r\n]", "", text).replace("\0", "\ufffd")


@router.post("/rows/{flow}")
def mark_rows(
    post: Post,
    stamp: Text,
    flow: str,
    action: Annotated[Literal["keep", "drop", "keep-all", "drop-all"], Form()],
    form: Annotated[FormData, Depends(_form)],
) -> Response:
    """The rows that are ticked, or all that match the filter. A cell that differs from the file's is a correction."""
    review, word = post.when_idle().review(flow), action.removesuffix("-all")
    check_stamp(stamp, review.stamp, post.pipeline.name)
    rows, corrections = review.rows.to_review(), {}
    if action != word:
        rows = rows.matching(str(form.get("cause", "")), str(form.get("text", "")))
    else:
        rows = rows.where(rows.cells["quarantine_id"].isin([str(each) for each in form.getlist("row")]))
    if not len(rows):
        raise InputError("No row is ticked, so nothing was done.")
    for field, typed in form.items() if word == "keep" else ():
        if (cell := CELL.fullmatch(field)) and int(cell["place"]) < len(rows.columns):
            name = rows.columns[int(cell["place"])]
            if any(typed != _as_typed(text) for text in rows.cells[name][rows.cells["quarantine_id"] == cell["row"]]):
                corrections.setdefault(cell["row"], {})[name] = str(typed).strip()
    return post.done(post.decide.mark_rows(review, rows, word, corrections))


@router.post("/undo")
def undo(post: Post, decision: Text) -> Response:
    return post.done(post.decide.undo(decision))


@router.post("/run")
def run_now(request: Request, pipeline: Named, flow: Text) -> Response:
    run = site_of(request).prefect.start(pipeline, flow)
    return RedirectResponse(pipeline_page(pipeline.name, f"prefect/{run}"), 303)
