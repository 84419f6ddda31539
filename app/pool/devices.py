"""Which device each worker gets."""

import multiprocessing
import shutil
from concurrent.futures import ProcessPoolExecutor

from app.config import Config
from app.pool.errors import StartFailed


def worker_devices(config: Config) -> list[str]:
    """One worker for each core or each GPU, unless TREX_WORKERS gives their number."""
    # Asking torch takes seconds, so it is not asked where there is no driver.
    if config.device == "cpu" or (config.device == "auto" and not shutil.which("nvidia-smi")):
        return ["cpu"] * config.workers
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        gpus = [f"cuda:{index}" for index in range(process.submit(_count_gpus).result())]
    if config.device == "auto" and not gpus:
        return ["cpu"] * config.workers
    if not (chosen := [gpu for gpu in gpus if config.device in ("auto", "cuda", gpu)]):
        raise StartFailed(f"TREX_DEVICE is {config.device}, but this build of torch sees {len(gpus)} GPUs.")
    count = config.workers if "workers" in config.model_fields_set else len(chosen)
    return [chosen[number % len(chosen)] for number in range(count)]


def _count_gpus() -> int:
    import torch

    return torch.cuda.device_count()
