"""A service in a thread of the tests' own process, for a test that needs a new one and does it no harm."""

import os
from contextlib import contextmanager
from unittest.mock import patch

from anyio.from_thread import start_blocking_portal

from app.cli.starting import serving
from app.config import Config
from tests.app.harness import Service, environment


@contextmanager
def threaded_service(folder, **variables):
    """Like `running_service`, without its `process` and `log`.

    Most of a start is importing, and all such services share this process's imports and its fork server.
    """
    variables = {"data_dir": folder, "workers": 1, "device": "cpu"} | variables
    with patch.dict(os.environ, environment(), clear=True):
        config = Config(**variables)
    # A service sets variables for its children, which later tests must not inherit.
    with (
        patch.dict(os.environ),
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(serving(config, "127.0.0.1", 0, with_demo=False)) as running,
        Service(running.url, None, None, variables) as service,
    ):
        yield service
