import asyncio
import json
import string
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa

from app.config import Config
from app.jobs import steps
from app.jobs.processes import JobProcesses
from app.jobs.runner import MAX_ATTEMPTS
from app.jobs.steps import JobPlan, JobResult
from app.pool.errors import WorkerLost
from app.pool.pool import Pool
from app.pool.process import Setup
from app.pool.workspace import Workspace
from app.resources import KINDS, run_job_step
from model_store import chunks, jobs
from model_store.errors import Conflict, Unavailable
from model_store.jobs import read_rows
from model_store.tables import job_chunks, job_rows
from tests.app import chores
from tests.app.harness import eventually
from tests.app.jobs import spelling


@pytest.fixture
def workspace(database, monkeypatch):
    monkeypatch.setitem(KINDS, "spelling", spelling.__name__)
    return Workspace(database, "cpu")


def start(database, *words):
    job = jobs.StoredJob(kind="spelling", model_id="none", params=json.dumps(words))
    database.transact(jobs.add_job, job)
    return lambda: database.read(jobs.find_job, job.id)


def work(workspace):
    while run_job_step(workspace, 60):
        pass


def letters(database, job):
    return "".join(chr(row.number) for row in database.read(read_rows, job().id, -1, 100))


def count(database, table):
    return database.read(sa.Connection.scalar, sa.select(sa.func.count()).select_from(table))


def interrupt_once(monkeypatch, interruption):
    """Make something happen in the middle of the next turn."""
    run = spelling.run

    def interrupted(*args):
        monkeypatch.setattr(spelling, "run", run)
        interruption()
        return run(*args)

    monkeypatch.setattr(spelling, "run", interrupted)


def test_workers_together_do_each_part_once_and_outputs_keep_their_order(database, workspace):
    job = start(database, "abcdefghijklmnopqr", *"stuv", "wxyz")
    run_job_step(workspace, 60)
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(work, [workspace] * 4))
    assert (job().status, job().done, job().total) == ("succeeded", 26, 26)
    assert json.loads(job().result) == letters(database, job) == string.ascii_lowercase
    jobs.sweep_jobs(database)
    assert count(database, job_chunks) == 0


def test_a_job_with_no_chunks_succeeds(database, workspace):
    job = start(database)
    work(workspace)
    assert (job().status, job().total, job().result) == ("succeeded", 0, '""')


def test_a_short_job_does_not_wait_for_a_long_one(database, workspace):
    long, short = start(database, string.ascii_lowercase), start(database, "a")
    while short().status != "succeeded":
        assert run_job_step(workspace, 60)
        time.sleep(0.002)  # SQLite's clock counts milliseconds.
    assert long().done <= 3


def test_a_worker_whose_lease_passed_to_another_commits_nothing(database, workspace, monkeypatch):
    def pass_the_lease():
        database.write(sa.Connection.execute, job_chunks.update().values(free_at=0))
        assert database.write(chunks.claim_chunk, 60)

    job = start(database, "a")
    interrupt_once(monkeypatch, pass_the_lease)
    work(workspace)
    assert (job().status, job().done, letters(database, job)) == ("running", 0, "")


def test_a_lease_is_kept_through_a_long_turn(database, workspace, monkeypatch):
    job = start(database, "a")
    run_job_step(workspace, 60)
    claims = []
    interrupt_once(
        monkeypatch, lambda: (time.sleep(1.5), claims.append(database.write(chunks.claim_chunk, 1)))
    )
    run_job_step(workspace, 1)
    assert claims == [None] and job().done == 1


def test_a_cancelled_job_gains_nothing_and_a_deleted_one_leaves_nothing(database, workspace, monkeypatch):
    job = start(database, "abc")
    run_job_step(workspace, 60), run_job_step(workspace, 60)
    interrupt_once(monkeypatch, lambda: database.write(jobs.cancel_job, job().id))
    work(workspace)
    assert (job().status, job().done, letters(database, job)) == ("cancelled", 1, "a")
    jobs.delete_job(database, job().id)

    job = start(database, "abc")
    interrupt_once(monkeypatch, lambda: jobs.delete_job(database, job().id))
    work(workspace)
    assert count(database, job_chunks) == count(database, job_rows) == 0


def test_a_plan_that_broke_off_is_made_afresh(database, workspace, monkeypatch):
    def breaking():
        monkeypatch.setattr(spelling, "plan", plan)
        yield b"z"
        raise RuntimeError

    plan, job = spelling.plan, start(database, "ab", "c")
    monkeypatch.setattr(spelling, "plan", lambda *_: JobPlan(1, breaking()))
    work(workspace)
    assert json.loads(job().result) == "abc"


def test_bad_input_fails_a_job_with_its_message(database, workspace):
    job = start(database, "a?")
    work(workspace)
    assert (job().status, job().error_code, job().error) == (
        "failed",
        "invalid_input",
        "word: Holds no letter.",
    )


def test_a_message_that_quotes_a_nul_is_stored(database, workspace, monkeypatch):
    monkeypatch.setattr(spelling, "plan", lambda *_: spelling.require(False, "label", "Not 'a\0'."))
    job = start(database, "a")
    work(workspace)
    assert (job().error_code, job().error) == ("invalid_input", r"label: Not 'a\x00'.")


def test_a_finish_that_fails_leaves_none_of_its_writes(database, workspace, monkeypatch):
    def commit(connection):
        connection.execute(job_rows.delete())
        raise Conflict("id_taken", "Taken.")

    job = start(database, "a")
    monkeypatch.setattr(spelling, "finish", lambda *_: JobResult(None, commit))
    work(workspace)
    assert (job().status, job().error_code, letters(database, job)) == ("failed", "id_taken", "a")


@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
def test_a_worker_frozen_inside_its_commit_loses_its_locks(database, workspace):
    def freeze(connection, lease):
        chunks.hold_chunk(connection, lease)
        database.read(chunks.break_stalled_commits, 60)
        assert not run_job_step(workspace, 60)
        eventually(
            lambda: database.read(chunks.break_stalled_commits, 0.1) or run_job_step(workspace, 60), 20
        )
        chunks.complete_plan(connection, lease, 99, "null")

    job = start(database, "a")
    with pytest.raises(Unavailable):
        database.transact(freeze, database.write(chunks.claim_chunk, 0))
    work(workspace)
    assert (job().status, job().done) == ("succeeded", 1)


@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
def test_a_chunk_that_keeps_killing_its_worker_fails_its_own_job_alone(database, database_url):
    async def work_until_done():
        deaths = 0
        async with asyncio.timeout(120), Pool([Setup(database_url, "cpu", chores.no_warm_up)]) as pool:
            while not (deadly().ended_at and other().ended_at):
                try:
                    await pool.run(spelling.run_spelling_step, 0.5, seconds=60)
                except WorkerLost:
                    deaths += 1
        return deaths

    deadly, other = start(database, "a!"), start(database, "abc")
    assert asyncio.run(work_until_done()) == MAX_ATTEMPTS
    assert (deadly().status, deadly().error_code) == ("failed", "worker_lost") and "memory" in deadly().error
    assert other().status == "succeeded"


@pytest.mark.parametrize(
    ("seconds", "fewest", "most"), [(0.0001, 1000, 1000), (0.002, 450, 500), (0.3, 1, 8)]
)
def test_a_turn_takes_as_many_items_as_fit_its_time(monkeypatch, seconds, fewest, most):
    def compute(items):
        done.extend(items)
        return items

    done = []
    monkeypatch.setattr(steps, "monotonic", lambda: seconds * len(done))
    results = steps.compute_for_one_step(compute, range(1000))
    assert results == done == list(range(len(done))) and fewest <= len(done) <= most


def test_an_endless_step_holds_up_no_other_job_and_ends_with_its_own(database, database_url):
    async def scenario():
        config, waiting = Config(database_url=database_url), asyncio.Event()
        # Leaving `working` waits for the steps in hand.
        async with (
            asyncio.timeout(120),
            JobProcesses(config, ["cpu"], spelling.run_spelling_step).working(waiting),
        ):
            while not other().ended_at:
                waiting.set()
                await asyncio.sleep(0.05)
            assert endless().status == "running"
            database.transact(jobs.cancel_job, endless().id)

    endless, other = start(database, "…"), start(database, "abc")
    asyncio.run(scenario())
    assert (endless().done, other().status) == (0, "succeeded")
