"""Start and stop the service."""

import asyncio
import gc
import ipaddress
import signal
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import NamedTuple

import uvicorn
from fastapi import FastAPI

from app.api import create_api
from app.config import Config
from app.keys.keyring import load_keyring
from app.pool.errors import StartFailed
from app.services import Services, open_services

DRAIN_SECONDS = 25
# Longer than the idle timeouts of common load balancers, which otherwise reuse a connection as it closes.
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

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Signals are left to the caller, which has more to close than the server."""
        yield


@asynccontextmanager
async def run_service(config: Config, host: str, port: int) -> AsyncIterator[Running]:
    """Serve within the block, and finish the requests in flight at its end. Port 0 takes any free one."""
    with _bind(host, port) as listener:
        address, port = listener.getsockname()[:2]
        async with open_services(config) as services:
            api = create_api()
            api.state.services = services
            on_loopback = ipaddress.ip_address(address).is_loopback
            api.state.keyring = await load_keyring(services.storage, config, on_loopback)
            server = _Server(api)
            # A full collection over all that has been imported would stall every request in flight.
            gc.collect()
            gc.freeze()
            listener.listen()
            serving = asyncio.create_task(server.serve([listener]))
            try:
                yield Running(f"http://{f'[{address}]' if ':' in address else address}:{port}", services)
            finally:
                server.should_exit = True
                await serving


async def until_stopped(announcement: str) -> None:
    """Wait for Ctrl-C or SIGTERM. Either ends the service gently once the announcement is out."""
    stopped = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stopped.set)
    print(announcement, flush=True)
    await stopped.wait()


@contextmanager
def _bind(host: str, port: int) -> Iterator[socket.socket]:
    """Take the port before the slow start, but do not listen yet, so that no client waits on it."""
    with socket.socket(
        socket.AF_INET6 if ":" in host else socket.AF_INET, proto=socket.IPPROTO_TCP
    ) as listener:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            listener.bind((host, port))
        except OSError as error:
            cause = f"Cannot listen on {host}, port {port}: {error.strerror}."
            raise StartFailed(f"{cause} Choose another --host or --port.") from None
        yield listener
