"""The fork server, from which workers, job processes and sandboxes start.

It is a process that imports the slow libraries once and then only forks. So each child starts without
importing them again, and all children share their memory. It never sees a request or a model.
"""

import multiprocessing.forkserver
import os


def start_fork_server() -> None:
    """Start the fork server unless it runs already. This does not wait for its imports."""
    # Numeric libraries read their thread counts when they are imported.
    for library in ("OMP", "MKL", "OPENBLAS"):
        os.environ[f"{library}_NUM_THREADS"] = "1"
    # Without this, a folder named `app` or `core` in the working directory would be imported in place of
    # ours.
    os.environ["PYTHONSAFEPATH"] = "1"
    multiprocessing.forkserver.set_forkserver_preload(["app.pool.preloading"])
    multiprocessing.forkserver.ensure_running()
