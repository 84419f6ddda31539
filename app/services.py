"""The long-lived parts that routes work with, and their start and stop."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from app.config import Config
from app.housekeeping import housekeeping
from app.jobs.crew import Crew, open_crew
from app.metrics import Metrics
from app.models.catalog import Catalog
from app.pool.devices import worker_devices
from app.pool.pool import Pool
from app.pool.process import Setup
from app.pool.sandbox import Sandbox
from app.pool.tasks import warm_up
from app.storage import Storage
from model_store.cache import Cache, open_cache
from model_store.database import Database
from model_store.migrate import migrate


@dataclass(frozen=True)
class Services:
    storage: Storage
    catalog: Catalog
    cache: Cache
    pool: Pool
    sandbox: Sandbox
    metrics: Metrics
    crew: Crew


@asynccontextmanager
async def open_services(config: Config) -> AsyncIterator[Services]:
    """Migrate the database and warm the workers."""
    url = config.prepare_database_url()
    async with AsyncExitStack() as stack:
        storage = Storage(Database(url))
        stack.callback(storage.close)
        await storage.call(migrate, storage.database)
        stack.push_async_callback(storage.express.close)
        stack.enter_context(housekeeping(storage, config.retention_days))
        cache = open_cache(config.redis_url)
        stack.push_async_callback(cache.close)
        sandbox = Sandbox(url)
        devices = worker_devices(config)
        pool = await stack.enter_async_context(Pool([Setup(url, device, warm_up) for device in devices]))
        crew = await stack.enter_async_context(open_crew(config, storage, devices))
        yield Services(storage, Catalog(storage), cache, pool, sandbox, Metrics(), crew)
