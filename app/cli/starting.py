"""Start the service, in an order that keeps two cores busy."""

import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import TYPE_CHECKING

from app.imports import without_collecting
from app.pool.errors import StartFailed
from app.pool.fork_server import start_fork_server

if TYPE_CHECKING:
    from app.config import Config
    from app.server import Running


@asynccontextmanager
async def serving(config: "Config", host: str, port: int, *, with_demo: bool) -> AsyncIterator["Running"]:
    """Serve within the block. Port 0 takes any free one."""
    with _bind(host, port) as listener:
        # The fork server imports and compiles while this process imports. It may write to the data folder.
        config.prepare_database_url()
        config.share_cache_folder()
        start_fork_server()
        with without_collecting():
            from app.demo.service import install_demo
            from app.server import run_service
        async with run_service(config, listener) as service:
            if with_demo:
                await install_demo(service.services)
            yield service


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
