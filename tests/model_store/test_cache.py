import asyncio
import secrets
import socket

from redis import Redis

from model_store.cache import TIME_TO_LIVE, open_cache


def round_trip(url, key):
    async def main():
        cache = open_cache(url)
        before = await cache.get(key)
        await cache.set(key, b"value")
        after = await cache.get(key)
        await cache.close()
        return before, after

    return asyncio.run(main())


def test_values_in_redis_expire(redis_url):
    key = f"test:{secrets.token_hex(8)}"
    assert round_trip(redis_url, key) == (None, b"value")
    with Redis.from_url(redis_url) as redis:
        assert 0 < redis.ttl(f"trex:{key}") <= TIME_TO_LIVE
        redis.delete(f"trex:{key}")


def test_a_redis_that_is_down_or_frozen_is_a_miss():
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        url = f"redis://127.0.0.1:{server.getsockname()[1]}"
        assert round_trip(url, "key") == (None, None)
        server.listen()
        assert round_trip(url, "key") == (None, None)
