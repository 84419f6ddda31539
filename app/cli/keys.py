"""The command `trex keys`. It works on the database itself, so it needs no key and no running service."""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer
from rich.table import Column, Table

from app.cli.output import CommandFailed, console, say
from app.cli.service import operating

if TYPE_CHECKING:
    from model_store.database import Database


class Scope(StrEnum):
    explain = "explain"
    manage = "manage"


def create(
    client: Annotated[str, typer.Argument(help="Who holds the key. Keys of one client share its records.")],
    scope: Annotated[Scope, typer.Option(help="`manage` may do everything.")] = Scope.explain,
    rate: Annotated[
        int | None, typer.Option(min=1, max=10**6, help="Requests a second, in place of TREX_RATE_LIMIT.")
    ] = None,
) -> None:
    """Make a key, and print it alone on the standard output. It is never shown again."""
    from model_store.keys import issue_key, new_key

    if not re.fullmatch(r"\w[\w .@-]{0,99}", client):
        raise CommandFailed("A client's name has up to 100 letters, digits, spaces and any of . _ @ -")
    key, secret = new_key(client, scope.value, rate)
    with _database() as database:
        database.transact(issue_key, key)
    console(stderr=True).print(f"Made the {scope} key {key.id} for {client}. It is shown only this once:")
    say(secret)


def show() -> None:
    """List the keys, without their secrets."""
    from model_store.keys import list_keys

    headings = ("Client", "Scope", "Rate", "Made", "Revoked")
    table = Table(Column("Id", no_wrap=True), *(Column(name, overflow="fold") for name in headings), box=None)
    with _database() as database:
        for key in database.read(list_keys):
            days = (f"{moment:%Y-%m-%d}" if moment else "" for moment in (key.created_at, key.revoked_at))
            table.add_row(key.id, key.client, key.scope, str(key.rate or ""), *days)
    console().print(table)


def revoke(key_id: Annotated[str, typer.Argument(help="As `trex keys list` shows it.")]) -> None:
    """Revoke a key. Every replica refuses it within a second."""
    from model_store.keys import revoke_key

    with _database() as database:
        database.transact(revoke_key, key_id)
    say(f"Revoked the key {key_id}.")


def key_commands() -> typer.Typer:
    commands = typer.Typer(name="keys", help="Make, list and revoke API keys.", no_args_is_help=True)
    for name, command in (("create", create), ("list", show), ("revoke", revoke)):
        commands.command(name)(command)
    return commands


@contextmanager
def _database() -> Iterator["Database"]:
    from model_store.database import Database
    from model_store.migrate import migrate

    with operating() as config, closing(Database(config.prepare_database_url())) as database:
        migrate(database)
        yield database
