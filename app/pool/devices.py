"""Which device each worker gets."""

import shutil

from app.config import Config
from app.pool.errors import StartFailed
from app.pool.sandbox import Sandbox
from app.pool.tasks import count_gpus


async def worker_devices(config: Config, sandbox: Sandbox) -> list[str]:
    """One worker for each core or each GPU, unless TREX_WORKERS gives their number."""
    # Asking torch takes seconds, so it is not asked where there is no driver.
    if config.device == "cpu" or (config.device == "auto" and not shutil.which("nvidia-smi")):
        return ["cpu"] * config.workers
    gpus = [f"cuda:{index}" for index in range(await sandbox.run(count_gpus))]
    if config.device == "auto" and not gpus:
        return ["cpu"] * config.workers
    if not (chosen := [gpu for gpu in gpus if config.device in ("auto", "cuda", gpu)]):
        raise StartFailed(f"TREX_DEVICE is {config.device}, but this build of torch sees {len(gpus)} GPUs.")
    count = config.workers if "workers" in config.model_fields_set else len(chosen)
    return [chosen[number % len(chosen)] for number in range(count)]
