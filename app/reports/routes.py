import asyncio

from fastapi import Response

from app.http.fields import Text
from app.http.problems import problems
from app.http.routing import ServicesDep, resource_router
from app.reports.page import PAGE, render_page
from app.reports.schemas import KIND, Report, ReportRequest
from app.reports.service import find_finished, start_report
from model_store.jobs import find_job

router = resource_router("reports")
PAGE_RESPONSES = {200: {"content": {"text/html": {"schema": {"type": "string"}}}}, **problems(404, 409)}


@router.post("", status_code=202, responses=problems(404, 409, 413, 415))
async def create_report(request: ReportRequest, services: ServicesDep) -> Report:
    """Start a job that measures who gets advice, its cost and its validity, overall and by group."""
    return Report.of(await start_report(services, request))


@router.get("/{report_id}", responses=problems(404))
async def get_report(report_id: Text, services: ServicesDep) -> Report:
    """Get a report's progress. Once it has ended, this has its figures and findings."""
    return Report.of(await services.storage.read(find_job, report_id, KIND))


@router.get("/{report_id}/html", response_class=Response, responses=PAGE_RESPONSES)
async def get_report_page(report_id: Text, services: ServicesDep) -> Response:
    """Get a finished report as one printable page. It holds no applicant's row."""
    page = await asyncio.to_thread(render_page, await find_finished(services, report_id))
    return Response(page, media_type="text/html", headers={"Content-Security-Policy": PAGE.policy})
