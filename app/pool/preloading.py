"""What the fork server does at its start. No other process may import this module."""

import signal
from importlib import import_module

from app.imports import without_collecting

PRELOADED = [
    "core.explainer",
    "core.drafting.model_files",
    "core.drafting.registration",
    "core.models.diagnostics",
    "core.models.parity",
    "app.cli",
    "app.drafts.tasks",
    "app.models.reference",
    "app.models.tasks",
    "app.pool.sandbox",
    "app.variants.tasks",
]


def _preload() -> None:
    from app.config import usable_cores
    from app.pool.compilers import compile_in_children
    from core.compiling import postponing

    with postponing() as not_on_disk:
        for name in PRELOADED:
            import_module(name)
    if not_on_disk and (cores := usable_cores()) > 1:
        from core.warming import USUAL, WARM_UPS

        # The warm-ups call the other code, and the last of them takes longest.
        compile_in_children([*not_on_disk, *(WARM_UPS[name] for name in reversed(USUAL))], cores)
    for compile_it in not_on_disk:
        compile_it()


with without_collecting():
    _preload()
# A supervisor may send this signal to all processes. The fork server ends by itself, after the service.
signal.signal(signal.SIGTERM, signal.SIG_IGN)
