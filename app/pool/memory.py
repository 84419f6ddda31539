"""The memory that a process may take for its models."""

import ctypes
import gc

import psutil

# An explainer usually holds at most EXPLAINER_BYTES beside its models, and a model at most
# BYTES_PER_FILE_BYTE for each byte of its file.
EXPLAINER_BYTES, BYTES_PER_FILE_BYTE = 32 * 2**20, 100


class MemoryBudget:
    """A budget that measures the process, since a file's size says little about its memory."""

    def __init__(self, size: int) -> None:
        """Allow `size` bytes beyond what the process has now."""
        self._process, self._size = psutil.Process(), size
        self._limit = self._process.memory_info().rss + size

    def is_exceeded_by(self, explainers: int, file_bytes: int) -> bool:
        """Return whether the loaded models have taken the process over its budget.

        A few small models are never the cause. The process has then grown in another way, as by loading
        CUDA's code.
        """
        could_be = explainers * EXPLAINER_BYTES + file_bytes * BYTES_PER_FILE_BYTE > self._size
        return could_be and self._process.memory_info().rss > self._limit


def release_memory() -> None:
    """Return unused memory to the system, since glibc would keep it."""
    gc.collect()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
