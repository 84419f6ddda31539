from app.http.commits import commit, receipt_writer
from app.http.fields import Text
from app.http.pages import PAGE_SIZE, Cursor, Limit, next_cursor
from app.http.problems import problems
from app.http.routing import ServicesDep, resource_router
from app.jobs.schemas import Job, JobPage
from model_store import jobs

router = resource_router("jobs")


@router.get("")
async def list_jobs(
    services: ServicesDep,
    kind: Text | None = None,
    model_id: Text | None = None,
    cursor: Cursor = None,
    limit: Limit = PAGE_SIZE,
) -> JobPage:
    """List jobs of every kind, newest first."""
    found = await services.storage.read(jobs.list_jobs, kind, model_id, cursor, limit + 1)
    return JobPage(items=list(map(Job.of, found[:limit])), next_cursor=next_cursor(found, limit))


@router.get("/{job_id}", responses=problems(404))
async def get_job(job_id: Text, services: ServicesDep) -> Job:
    """Get a job's progress. Once it has ended, this has its result or its error."""
    return Job.of(await services.storage.read(jobs.find_job, job_id))


@router.post("/{job_id}/cancel", responses=problems(404, 409))
async def cancel_job(job_id: Text, services: ServicesDep) -> Job:
    """Stop a job. What it has stored so far stays, and nothing is added."""
    return await commit(services.storage, lambda connection: Job.of(jobs.cancel_job(connection, job_id)))


@router.delete("/{job_id}", status_code=204, responses=problems(404, 409))
async def delete_job(job_id: Text, services: ServicesDep) -> None:
    """Stop a job, and delete it with its rows. Advice that it stored stays."""
    await services.storage.call(jobs.delete_job, services.storage.database, job_id, await receipt_writer())
