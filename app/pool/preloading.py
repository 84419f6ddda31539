"""What the fork server does at its start. No other process may import this module."""

import gc
import signal
from importlib import import_module

PRELOADED = [
    "scipy.stats",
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

# Imports make many objects and little garbage, so not collecting saves most of a second. The objects are then
# frozen, since a child that collected them would have to copy their memory.
gc.disable()
try:
    for name in PRELOADED:
        import_module(name)
finally:
    gc.freeze()
    gc.enable()
# A supervisor may send this signal to all processes. The fork server ends by itself, after the service.
signal.signal(signal.SIGTERM, signal.SIG_IGN)
