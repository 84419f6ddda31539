"""How a long-running command is told to stop."""

import asyncio
import signal


async def until_stopped(announcement: str) -> None:
    """Print the announcement, and wait for Ctrl-C or SIGTERM.

    From then on, either ends the command cleanly.
    """
    stopped = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stopped.set)
    print(announcement, flush=True)
    await stopped.wait()
