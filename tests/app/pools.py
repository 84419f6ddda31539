"""Run a test against a pool of real worker processes."""

import asyncio

from app.pool.pool import Pool
from app.pool.process import Setup
from tests.app import chores


def with_pool(scenario, folder, warm_up=chores.no_warm_up):
    async def main():
        setup = Setup(f"sqlite:///{folder}/trex.db", "cpu", warm_up)
        async with Pool([setup], queue_per_worker=3, standby=setup) as pool:
            await scenario(pool)

    asyncio.run(main())


def together(pool, *tasks, seconds=60):
    return asyncio.gather(*(pool.run(*task, seconds=seconds) for task in tasks), return_exceptions=True)
