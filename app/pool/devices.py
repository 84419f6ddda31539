"""Decide which device each worker and job process gets."""

import logging
import multiprocessing
import shutil
from collections.abc import Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from typing import NamedTuple

from app.config import Config
from app.pool.errors import StartFailed

logger = logging.getLogger(__name__)

# A process that runs a network on a GPU holds a context of several hundred megabytes there.
JOB_PROCESSES_PER_GPU = 8


class Gpu(NamedTuple):
    """A GPU. `uuid` is the same in every container that sees it, and `fault` says why it cannot compute."""

    device: str
    uuid: str = ""
    fault: str | None = None


def usable_gpus(config: Config) -> list[Gpu]:
    """Return the working GPUs that TREX_DEVICE allows. If it asks for CUDA and there are none, raise."""
    # Asking torch takes seconds, so it is not asked where there is no driver.
    if config.device == "cpu" or (config.device == "auto" and not shutil.which("nvidia-smi")):
        return []
    found = _try_gpus_in_child()
    allowed = [gpu for gpu in found if config.device in ("auto", "cuda", gpu.device)]
    usable = [gpu for gpu in allowed if not gpu.fault]
    faults = [f"{gpu.device} cannot be used: {gpu.fault}" for gpu in allowed if gpu.fault]
    if not usable and config.device != "auto":
        cause = faults[0] if faults else f"this build of torch sees {len(found)} GPUs."
        raise StartFailed(f"TREX_DEVICE is {config.device}, but {cause}")
    for fault in faults:
        logger.warning("Running %s, since %s", "without a GPU" if usable else "on the CPU", fault)
    return usable


def gpu_workers(config: Config, gpus: Sequence[Gpu]) -> list[str]:
    """Return the device of each worker for networks. There is one per GPU, unless TREX_WORKERS is set."""
    count = config.workers if gpus and "workers" in config.model_fields_set else len(gpus)
    return [gpus[number % len(gpus)].device for number in range(count)]


def job_devices(config: Config, gpus: Sequence[Gpu], first: int = 0) -> list[str]:
    """Return the device of each job process. They take the GPUs in turn, beginning with number `first`.

    There is one for each core even with GPUs, since trees are searched on the CPU.
    """
    count = max(config.workers, len(gpu_workers(config, gpus)))
    on_gpus = min(count, JOB_PROCESSES_PER_GPU * len(gpus))
    devices = [gpus[(first + number) % len(gpus)].device for number in range(on_gpus)]
    return devices + ["cpu"] * (count - on_gpus)


def _try_gpus_in_child() -> list[Gpu]:
    """Run `try_gpus` in a child process.

    This process has to stay free of torch and CUDA, so that it can fork.
    """
    try:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            return process.submit(try_gpus).result()
    except BrokenExecutor:
        return [Gpu("cuda", fault="torch crashed when it tried the driver.")]


def try_gpus() -> list[Gpu]:
    """Try each GPU. torch also lists those whose driver is too old, or that it has no kernels for."""
    import torch

    gpus = []
    for device in (f"cuda:{index}" for index in range(torch.cuda.device_count())):
        try:
            torch.ones(1, device=device).sum().item()
            gpus.append(Gpu(device, str(torch.cuda.get_device_properties(device).uuid)))
        except Exception as error:
            gpus.append(Gpu(device, fault=str(error).partition("\n")[0] or type(error).__name__))
    return gpus
