"""A cache of computed values, in Redis or in this process. Losing it costs speed and nothing else."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from typing import Any

from cachetools import TTLCache
from redis import RedisError
from redis.asyncio import Redis

logger = logging.getLogger(__name__)

TIME_TO_LIVE = 3600
LOCAL_BYTES = 16 * 2**20
REDIS_SECONDS = 0.1
BACK_OFF_SECONDS = 5.0


class LocalCache:
    def __init__(self) -> None:
        self._values: TTLCache[str, bytes] = TTLCache(LOCAL_BYTES, TIME_TO_LIVE, getsizeof=len)

    async def get(self, key: str) -> bytes | None:
        return self._values.get(key)

    async def set(self, key: str, value: bytes) -> None:
        if len(value) <= LOCAL_BYTES:
            self._values[key] = value

    async def close(self) -> None:
        self._values.clear()


class RedisCache:
    """The cache in Redis.

    A call that fails or is slow is a miss, and Redis is then left alone for a few seconds.
    """

    def __init__(self, url: str) -> None:
        self._redis = Redis.from_url(url)
        self._resting_until = 0.0

    async def get(self, key: str) -> bytes | None:
        return await self._attempt(lambda: self._redis.get(f"trex:{key}"))

    async def set(self, key: str, value: bytes) -> None:
        await self._attempt(lambda: self._redis.set(f"trex:{key}", value, ex=TIME_TO_LIVE))

    async def close(self) -> None:
        await self._attempt(self._redis.aclose)

    async def _attempt(self, command: Callable[[], Awaitable[Any]]) -> Any:
        if time.monotonic() < self._resting_until:
            return None
        try:
            async with asyncio.timeout(REDIS_SECONDS):
                return await command()
        except (RedisError, OSError) as error:
            self._resting_until = time.monotonic() + BACK_OFF_SECONDS
            logger.warning("Redis failed (%s). Answers are computed without it.", type(error).__name__)
            return None


Cache = LocalCache | RedisCache


def open_cache(redis_url: str | None) -> Cache:
    return RedisCache(redis_url) if redis_url else LocalCache()
