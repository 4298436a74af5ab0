"""The pages that show a workspace and its pipelines."""

from typing import Annotated
from uuid import UUID

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import RedirectResponse

from ...core.errors import InputError
from ...core.pipelines.open_items import worst_first
from ...core.report.blocks import DataTable
from ...core.report.commands import pipeline_page
from ...core.report.history import claim_charts, history_charts, segment_charts
from ...core.report.page import evidence_in
from ...core.report.thresholds import threshold_table
from ...storage.journal import stamp_of
from .paging import Paged
from .site import HEADERS, Named, page, page_on, site_of

router = APIRouter()
PIPELINE = "/pipelines/{name}"
PageNumber = Annotated[int, Query(alias="page", ge=1)]


@router.get("/")
def inbox(request: Request) -> Response:
    site = site_of(request)
    names = sorted({*site.workspace.names(), *site.prefect.names()})
    standings = site.prefect.with_troubles([site.workspace.pipeline(name).standing() for name in names])
    return page(request, "inbox", standings=standings, items=worst_first(i for each in standings for i in each.items))


@router.get(PIPELINE)
def overview(request: Request, pipeline: Named) -> Response:
    try:
        manifests = list(pipeline.runs.finished().values())
    except InputError:  # its items say why
        manifests = []
    results = [(each.started, each.result) for each in manifests]
    return page_on(
        request,
        pipeline,
        "pipeline",
        deployments={each.flow: each for each in site_of(request).prefect.deployments_of(pipeline.name)},
        results=results,
        history=history_charts(results),
        claims=claim_charts(results),
        segments=segment_charts((each.started, each.result, each.by_segment) for each in manifests),
    )


@router.get(PIPELINE + "/data")
def data(request: Request, pipeline: Named, flow: str = "", statistic: str = "", segment: str = "") -> Response:
    from ...core.report.statistics import segments_of, statistic_charts, statistics_of
    from ...core.validation.descriptions import describe_columns

    stores = {store.flow: store for store in pipeline.contracts()}
    contract = (store := stores.get(flow) or next(iter(stores.values()))).without_rows()
    segments = {": ".join(filter(None, each)): each for each in segments_of(contract)}
    statistics = statistics_of(contract, chosen := segments.get(segment, segments[""]))
    statistic = statistic if statistic in statistics else next(iter(statistics), "")
    return page_on(
        request,
        pipeline,
        "data",
        flows=list(stores),
        store=store,
        segments=list(segments),
        segment=segment if segment in segments else "",
        statistics=statistics,
        statistic=statistic,
        charts=statistic_charts(contract, statistic, chosen) if statistic else [],
        rules=DataTable(["Column", "Type", "Rules"], describe_columns(contract)),
        new_columns=list(contract.pending.new_columns),
    )


@router.get(PIPELINE + "/models")
def models(request: Request, pipeline: Named) -> Response:
    live, cards = pipeline.live(), {card.version: card for card in pipeline.registry.cards()}
    card = cards.get((live and live.version) or 0)
    thresholds = threshold_table(card.thresholds) if card and card.thresholds else None
    facts = {"live": live, "stamp": stamp_of(live), "cards": cards, "card": card, "thresholds": thresholds}
    return page_on(request, pipeline, "models", runs=set(pipeline.runs.names("*")), **facts)


@router.get(PIPELINE + "/episodes")
def episodes(request: Request, pipeline: Named, number: PageNumber = 1) -> Response:
    records = sorted(pipeline.episodes(), key=lambda each: (not each.asks, each.verdict != "open", -each.id))
    paged = Paged(len(records), number)
    return page_on(
        request, pipeline, "episodes", paged=paged, episodes=[(each, stamp_of([each])) for each in records[paged.slice]]
    )


@router.get(PIPELINE + "/decisions")
def decisions(request: Request, pipeline: Named) -> Response:
    journal = pipeline.decisions()
    return page_on(
        request, pipeline, "decisions", journal=journal, live=pipeline.live(), undone={each.undoes for each in journal}
    )


@router.get(PIPELINE + "/runs/{run}")
def run(request: Request, pipeline: Named, run: str) -> Response:
    """One that was skipped shows the evidence of the last that was not."""
    manifest, worked = pipeline.runs.with_evidence(run)
    report = pipeline.runs.read(worked.result.run, "report.html").decode(errors="replace") if worked else ""
    files = pipeline.runs.tables(worked.result.run) if worked else []
    return page_on(
        request, pipeline, "report", manifest=manifest, worked=worked, evidence=evidence_in(report), files=files
    )


@router.get(PIPELINE + "/runs/{run}/{file}")
def download(pipeline: Named, run: str, file: str) -> Response:
    if file not in pipeline.runs.tables(pipeline.runs.with_evidence(run)[0].result.run):
        raise InputError("That run has no such file.")
    return Response(
        pipeline.runs.read(run, file), headers=HEADERS | {"Content-Disposition": "attachment"}, media_type="text/csv"
    )


@router.get(PIPELINE + "/prefect/{id}")
def prefect_run(request: Request, pipeline: Named, id: UUID) -> Response:
    """It follows a run of Prefect's until that has a report."""
    run = site_of(request).prefect.run(str(id))
    is_over = run["state_type"] in ("COMPLETED", "FAILED", "CRASHED", "CANCELLED")
    for manifest in pipeline.runs.finished().values() if is_over else ():
        if manifest.prefect_run == run["id"]:
            return RedirectResponse(pipeline_page(pipeline.name, f"runs/{manifest.result.run}"), 303)
    return page_on(request, pipeline, "progress", run=run, is_over=is_over)
