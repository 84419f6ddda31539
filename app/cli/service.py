"""The commands that run the service or work on its database."""

import asyncio
import io
import json
import shlex
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated
from urllib.request import getproxies

from rich.panel import Panel
from typer import Argument, Option

from app.cli.answers import show_answer
from app.cli.client import DEFAULT_URL, Client
from app.cli.output import CommandFailed, console, say
from app.cli.starting import serving
from app.logs import configure_logging, configure_service_logging
from app.pool.errors import StartFailed
from app.signals import until_stopped
from model_store.errors import StoreError

if TYPE_CHECKING:
    from app.config import Config


def serve(
    host: Annotated[
        str, Option(help="The address to listen on. Any but loopback needs a key.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    demo: Annotated[bool, Option("--demo", help="Register a synthetic lender as the model 'demo'.")] = False,
) -> None:
    """Run the service, with the settings in the TREX_ variables."""
    import uvloop

    with operating() as config:
        configure_service_logging(config.log_level)
        uvloop.run(_serve(config, host, port, demo))


async def _serve(config: "Config", host: str, port: int, demo: bool) -> None:
    async with serving(config, host, port, with_demo=demo) as service:
        pages = f"the console is at {service.url}/console, and the API's pages at {service.url}/docs"
        await until_stopped(f"Serving at {service.url} ({pages}).")


def demo() -> None:
    """Start the service with a synthetic lender, write to one declined applicant, and exit."""
    say("Starting the service with a synthetic lender…")
    with operating() as config, TemporaryDirectory() as folder:
        own = {"data_dir": Path(folder), "database_url": None, "redis_url": None, "workers": 1}
        asyncio.run(_demo(config.model_copy(update=own)))


async def _demo(config: "Config") -> None:
    async with serving(config, "127.0.0.1", 0, with_demo=True) as service:
        from app.demo import lender, registration

        request = {"model_id": lender.MODEL_ID, "input": registration.APPLICANT}
        client, notice = Client(service.url), io.BytesIO()
        answer = await asyncio.to_thread(client.request, "POST", "/v1/counterfactuals", request)
        addressed = {"counterfactual_id": answer["id"], "recipient": registration.RECIPIENT}
        letter = await asyncio.to_thread(client.request, "POST", "/v1/letters", addressed)
        await asyncio.to_thread(client.download, f"/v1/letters/{letter['id']}/document?format=text", notice)
    say("\n" + ", ".join(f"{name} {value:,}" for name, value in registration.APPLICANT.items()))
    show_answer(answer, registration.BODY)
    console().print(
        Panel(notice.getvalue().decode().strip(), title="The notice", width=min(110, console().width))
    )
    say("\nTo ask for yourself, start `trex serve --demo` and run:", "bold")
    options = ' -H "Authorization: Bearer $TREX_API_KEY"' if config.api_key else ""
    options += " --noproxy 127.0.0.1" if getproxies() else ""
    body = shlex.quote(json.dumps(request))
    say(f"curl {DEFAULT_URL}/v1/counterfactuals{options} -H 'Content-Type: application/json' -d {body}")


def migrate() -> None:
    """Bring the database up to date. `trex serve` does this too, at its start."""
    from model_store.database import Database
    from model_store.migrate import migrate as apply_migrations

    with operating() as config, closing(Database(config.prepare_database_url())) as database:
        apply_migrations(database)
    say("The database is up to date.")


def backup(file: Annotated[Path, Argument(help="Where to write the copy. It must not exist yet.")]) -> None:
    """Copy the database to a file. The service may go on running."""
    from model_store.backup import back_up
    from model_store.database import Database

    with operating() as config, closing(Database(config.prepare_database_url())) as database:
        back_up(database, file)
    say(f"Saved the backup as {file}.")


@contextmanager
def operating() -> Iterator["Config"]:
    """Yield the operator's settings, and turn any failure to start into a plain message."""
    from pydantic import ValidationError

    from app.config import Config
    from model_store.database import DatabaseError

    configure_logging()
    try:
        config = Config()
    except ValidationError as error:
        faults = (f"TREX_{str(fault['loc'][0]).upper()}: {fault['msg']}" for fault in error.errors())
        raise CommandFailed("\n".join(faults)) from None
    try:
        yield config
    except StartFailed as error:
        raise CommandFailed(str(error)) from None
    except (StoreError, DatabaseError) as error:
        driver = getattr(error.__cause__ if isinstance(error, StoreError) else error, "orig", None)
        message = f"The database cannot be used. Check TREX_DATABASE_URL. {driver}" if driver else str(error)
        raise CommandFailed(message) from None
