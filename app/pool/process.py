"""The life of a worker process: warm up, then run one task after another."""

import gc
import logging
import multiprocessing
import os
import pickle
import re
import signal
import socket
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

from app.config import CACHE_BYTES
from app.logs import configure_logging
from app.pool.errors import TaskFailed
from app.pool.limits import forbid_core_dumps, limit_worker
from app.pool.messages import HEADER, Report, frame
from app.pool.workspace import Workspace
from core.errors import InputError
from model_store.database import Database
from model_store.errors import StoreError

logger = logging.getLogger(__name__)


class Setup(NamedTuple):
    database_url: str
    device: str
    warm_up: Callable[[Workspace], None] | None
    cache_bytes: int = CACHE_BYTES


def become_child() -> None:
    """Set up a child process, which leaves signals to the service and never outlives it."""
    forbid_core_dumps()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    configure_logging()
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def run_task(task: Callable[..., Any], workspace: Workspace, *args: Any) -> Report:
    try:
        return Report("result", task(workspace, *args))
    except (InputError, StoreError) as error:
        return Report("error", error)
    except MemoryError:
        logger.error("The task %s ran out of memory.", task.__name__)
        os._exit(1)
    except Exception as error:
        logger.exception("The task %s failed.", task.__name__)
        exit_after_cuda_error(error)
        return Report("error", TaskFailed())


def exit_after_cuda_error(error: Exception) -> None:
    """End the process after a CUDA error, which can leave its context unusable.

    A fresh process takes over.
    """
    if isinstance(error, RuntimeError) and re.search(r"CUDA (driver )?error", str(error)):
        logger.error("This worker ends after a CUDA error.")
        os._exit(1)


def work(channel: socket.socket, setup: Setup) -> None:
    become_child()

    def send(report: Report) -> None:
        channel.sendall(frame(report))

    workspace = Workspace(Database(setup.database_url), setup.device, send, setup.cache_bytes)
    if setup.warm_up:
        setup.warm_up(workspace)
    limit_worker(setup.device, setup.cache_bytes)
    # Freeze what exists now. A full collection over all that torch imports would stall a request for a tenth
    # of a second.
    gc.collect()
    gc.freeze()
    send(Report("ready"))
    with channel.makefile("rb") as calls:
        while header := calls.read(HEADER.size):
            task, args = pickle.loads(calls.read(*HEADER.unpack(header)))
            send(run_task(task, workspace, *args))
