"""`trex worker`: processes that run the steps of jobs on any machine, and need no shared disk.

Celery only wakes them. They are the same processes that run jobs in the service, so that a broker's fault
can never reach a step in hand.
"""

import asyncio
from contextlib import closing
from functools import partial

from app.config import Config
from app.jobs.broker import Broker
from app.jobs.processes import JobProcesses
from app.pool.devices import job_devices, usable_gpus
from app.resources import run_job_step
from app.signals import until_stopped
from model_store.database import Database
from model_store.migrate import migrate

# The processes look for a chunk this often without a message, so jobs go on while the broker is away.
POLL_SECONDS = 2


async def run_worker(config: Config) -> None:
    """Work until SIGTERM or Ctrl-C, and then finish the steps in hand."""
    config.share_cache_folder()
    broker = Broker(config)
    devices = choose_devices(config, broker)
    with closing(Database(config.prepare_database_url())) as database:
        migrate(database)
    waiting = asyncio.Event()
    async with JobProcesses(config, devices, run_job_step).working(waiting):
        broker.listen(partial(asyncio.get_running_loop().call_soon_threadsafe, waiting.set))
        polling = asyncio.create_task(_poll(waiting))
        await until_stopped(f"Ready for jobs, {len(devices)} at a time.")
        polling.cancel()


def choose_devices(config: Config, broker: Broker) -> list[str]:
    """Return the devices of this worker's processes.

    Workers in containers on one host see the same GPUs, so a shared counter keeps them from all beginning
    with the first.
    """
    gpus = usable_gpus(config)
    first = broker.count(gpus[0].uuid, config.workers) if len(gpus) > 1 else 0
    return job_devices(config, gpus, first)


async def _poll(waiting: asyncio.Event) -> None:
    while True:
        waiting.set()
        await asyncio.sleep(POLL_SECONDS)
