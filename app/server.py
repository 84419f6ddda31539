"""Start and stop the service."""

import asyncio
import gc
import ipaddress
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from typing import NamedTuple

import uvicorn
from fastapi import FastAPI

from app.api import create_api
from app.config import Config
from app.demo.tasks import warm_up, warm_up_for_stored_models
from app.housekeeping import housekeeping
from app.http.keyring import load_keyring
from app.jobs.broker import Broker
from app.jobs.processes import JobProcesses
from app.metrics import Metrics
from app.pool.devices import gpu_workers, job_devices, usable_gpus
from app.pool.pool import Pool
from app.pool.preparing import Preparer
from app.pool.process import Setup
from app.pool.sandbox import Sandbox
from app.resources import run_job_step
from app.services import Catalog, Services
from model_store.cache import open_cache
from model_store.database import Database
from model_store.migrate import migrate
from model_store.storage import Storage

DRAIN_SECONDS = 25
# Requests that are cut off after the drain get this long to clean up and send their 503.
REFUSE_SECONDS = 2
# This is longer than the idle timeouts of common load balancers, which would otherwise reuse a connection as
# it closes.
KEEP_ALIVE_SECONDS = 75


class Running(NamedTuple):
    url: str
    services: Services


class _Server(uvicorn.Server):
    def __init__(self, api: FastAPI) -> None:
        config = uvicorn.Config(
            api,
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,  # A query string can hold an applicant's reference.
            server_header=False,
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=DRAIN_SECONDS,
        )
        super().__init__(config)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """Shut down, and wait for the cancelled requests to send their 503, which uvicorn does not do."""
        await super().shutdown(sockets)
        if cancelled := self.server_state.tasks:
            await asyncio.wait(cancelled, timeout=REFUSE_SECONDS)

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Leave signals to the caller, which has more to close than the server."""
        yield


@asynccontextmanager
async def run_service(config: Config, listener: socket.socket) -> AsyncIterator[Running]:
    """Serve within the block, and finish the requests in flight at its end."""
    (address, port, *_), api = listener.getsockname(), create_api()
    async with open_services(config) as services:
        api.state.services = services
        on_loopback = ipaddress.ip_address(address).is_loopback
        api.state.keyring = await load_keyring(services.storage, config, on_loopback)
        server = _Server(api)
        # Freeze what exists now. A full collection over all that was imported would stall every request in
        # flight.
        gc.collect()
        gc.freeze()
        listener.listen()
        serving = asyncio.create_task(server.serve([listener]))
        try:
            yield Running(f"http://{f'[{address}]' if ':' in address else address}:{port}", services)
        finally:
            server.should_exit = True
            await serving


@asynccontextmanager
async def open_services(config: Config) -> AsyncIterator[Services]:
    """Migrate the database and start the workers."""
    url = config.prepare_database_url()
    config.share_cache_folder()
    broker = Broker(config) if config.broker_url else None
    async with AsyncExitStack() as stack:
        storage = Storage(Database(url))
        stack.callback(storage.close)
        await storage.call(migrate, storage.database)
        stack.push_async_callback(storage.fast_path.close)
        cache = open_cache(config.redis_url)
        stack.push_async_callback(cache.close)
        sandbox = Sandbox(url)
        gpus = usable_gpus(config)
        setup = Setup(url, "cpu", warm_up_for_stored_models, config.cache_bytes)
        # The spare worker is wanted at once, so it does not warm up.
        spare = setup._replace(warm_up=None)
        pool = await stack.enter_async_context(Pool([setup] * config.workers, standby=spare))
        on_gpus = [Setup(url, device, warm_up, config.cache_bytes) for device in gpu_workers(config, gpus)]
        gpu_pool = await stack.enter_async_context(Pool(on_gpus)) if on_gpus else None
        preparer = Preparer(storage, pool, gpu_pool, config.cache_bytes)
        await preparer.prepare_changed()
        devices = job_devices(config, gpus)
        workers = broker or JobProcesses(config, devices, run_job_step)
        waiting = asyncio.Event()
        dispatch = workers.dispatch(waiting)
        await stack.enter_async_context(housekeeping(config, storage, waiting, dispatch, preparer))
        yield Services(
            storage, Catalog(storage), cache, pool, gpu_pool, preparer, sandbox, Metrics(), waiting
        )
