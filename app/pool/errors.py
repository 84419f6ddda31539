"""The errors of the worker pool, which are those that bad input does not cause."""


class PoolError(Exception):
    code: str


class Overloaded(PoolError):
    code = "overloaded"

    def __str__(self) -> str:
        return "Every worker is busy and the line is full. Try again soon."


class WorkerLost(PoolError):
    code = "worker_lost"

    def __str__(self) -> str:
        return "The worker stopped while it computed this. Nothing was stored. Try again."


class WorkerTimedOut(PoolError):
    code = "worker_timed_out"

    def __str__(self) -> str:
        return "The worker overran its time and was stopped. Try again, perhaps with fewer samples."


class TaskFailed(RuntimeError):
    """Raised when a task fails by a fault of ours. The worker has logged where it happened."""


class StartFailed(RuntimeError):
    """Raised when the workers cannot start. The message is for the operator."""
