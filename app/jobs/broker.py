"""Wake job workers through Celery.

A message only says that a chunk is free, so it may be lost or repeated.
"""

import asyncio
import logging
import secrets
import threading
import time
from collections.abc import Callable
from typing import Any
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

from celery import Celery
from kombu.exceptions import ChannelError, KombuError
from kombu.transport.redis import Channel
from redis import RedisError

from app.config import Config
from app.pool.errors import StartFailed
from model_store.database import database_name

logger = logging.getLogger(__name__)

TASK = "trex.chunk_is_free"
SOCKET_SECONDS = 5
TIMEOUTS = {"socket_timeout": SOCKET_SECONDS, "socket_connect_timeout": SOCKET_SECONDS}
# A message is only a signal, so Redis need not keep it until it is acknowledged. If it did, an outage during
# an acknowledgement would stop that worker from ever receiving another message.
TRANSPORT = TIMEOUTS | {"ack_emulation": False}
RECONNECT_SECONDS = 2


class Broker:
    """The queue of messages.

    It is named after the database, so that several deployments can share one Redis.
    """

    def __init__(self, config: Config) -> None:
        self._queue = f"trex-{database_name(config.prepare_database_url())}"
        self._celery = Celery("trex", set_as_current=False)
        self._celery.conf.update(
            task_default_queue=self._queue,
            task_ignore_result=True,
            task_publish_retry=False,
            worker_prefetch_multiplier=1,
            worker_enable_remote_control=False,
            broker_connection_retry_on_startup=True,
            broker_connection_max_retries=None,
        )
        try:
            self._celery.conf.update(_settings_for(str(config.broker_url)))
            # This connects to nothing, and raises a TypeError that names an option that Celery lacks.
            self._celery.connection_for_write().release()
        except (TypeError, ValueError) as error:
            raise StartFailed(f"TREX_BROKER_URL cannot be used: {error}.") from None

    def notify(self) -> None:
        """Queue a message unless one is waiting. Each call connects anew, and so follows a failover."""
        try:
            with self._celery.connection_for_write() as connection:
                connection.ensure_connection(max_retries=0)
                if not self._is_waiting(connection.default_channel):
                    self._celery.send_task(TASK, connection=connection)
        except (KombuError, RedisError, OSError) as error:
            # The error's text is logged for its cause, such as a refused certificate. It cannot hold an
            # applicant's values, since the broker never sees any.
            logger.warning("The broker failed (%s). Workers find jobs a little later without it.", error)

    def count(self, name: str, amount: int) -> int:
        """Add to the workers' shared counter, and return its old value, or any if Redis fails."""
        try:
            with self._celery.connection_for_write() as connection:
                connection.ensure_connection(max_retries=0)
                return connection.default_channel.client.incrby(f"trex-count-{name}", amount) - amount
        except (KombuError, RedisError, OSError):
            return secrets.randbits(32)

    def _is_waiting(self, channel: Channel) -> bool:
        try:
            return channel.queue_declare(self._queue, passive=True).message_count > 0
        except ChannelError:  # Redis keeps no empty list.
            return False

    async def dispatch(self, waiting: asyncio.Event) -> None:
        """Notify the workers whenever `waiting` is set, until this is cancelled."""
        while await waiting.wait():
            waiting.clear()
            await asyncio.to_thread(self.notify)

    def listen(self, on_message: Callable[[], object]) -> None:
        """Call `on_message` for each message, from a thread that lasts as long as the process."""

        @self._celery.task(name=TASK, shared=False)
        def receive() -> None:
            on_message()

        threading.Thread(target=self._keep_consuming, name="celery", daemon=True).start()

    def _keep_consuming(self) -> None:
        """Run Celery's consumer, and restart it whenever it ends.

        It reconnects by itself, but ends on other errors, such as a master that became a replica.
        """
        self._celery.set_current()
        while True:
            alone = {"without_gossip": True, "without_mingle": True, "without_heartbeat": True}
            self._celery.WorkController(pool_cls="solo", concurrency=1, **alone).start()
            time.sleep(RECONNECT_SECONDS)


def _settings_for(url: str) -> dict[str, Any]:
    """Return Celery's settings for a URL in redis-py's form, or for Sentinels' URLs with `;` between them."""
    if not url.startswith("sentinel://"):
        return {"broker_url": _celery_url(url), "broker_transport_options": TRANSPORT}
    sentinels, _, query = url.partition("?")
    options = dict(parse_qsl(query))
    if not (master := options.pop("master_name", None)):
        raise ValueError("end it with ?master_name=NAME, the name under which Sentinel knows the master")
    access = TIMEOUTS | {"password": options.pop("sentinel_password", None)}
    return {
        "broker_url": ";".join(_celery_url(f"{each}?{urlencode(options)}") for each in sentinels.split(";")),
        "broker_transport_options": TRANSPORT | {"master_name": master, "sentinel_kwargs": access},
    }


def _celery_url(url: str) -> str:
    """Translate a URL from redis-py's form to Celery's.

    Celery has another name for unix://, and takes neither the database nor the user from the query.
    """
    address = urlsplit(url)
    options, (user, _, host) = dict(parse_qsl(address.query)), address.netloc.rpartition("@")
    given = [quote(options.pop(name, ""), safe="") for name in ("username", "password")]
    user = f"{user or ':'.join(given)}@".removeprefix(":@")
    number = options.pop("db", "" if address.scheme == "unix" else address.path.strip("/")) or "0"
    if not number.isdecimal():
        raise ValueError("the database must be a number")
    if address.scheme != "unix":
        return f"{address.scheme}://{user}{host}/{number}?{urlencode(options)}".removesuffix("?")
    if options:
        raise ValueError(f"the option {min(options)} is unknown")
    return f"redis+socket://{user}{address.path}?virtual_host={number}"
