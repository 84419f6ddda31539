"""How often each key may call this replica."""

import time


class Allowances:
    """A token bucket for each key, which holds one second's requests."""

    def __init__(self) -> None:
        self._buckets: dict[str | None, tuple[float, float]] = {}

    def spend(self, key_id: str | None, rate: int) -> bool:
        """Take one request from the key's allowance, if one is left."""
        now = time.monotonic()
        tokens, counted_at = self._buckets.get(key_id, (rate, now))
        tokens = min(rate, tokens + (now - counted_at) * rate)
        allowed = tokens >= 1
        self._buckets[key_id] = tokens - allowed, now
        return allowed
