"""The `trex` command. Slow modules are imported inside each command, so that the others start quickly."""

import sys

import typer

from app.cli import (
    audit,
    batch,
    calibrate,
    explain,
    history,
    jobs,
    keys,
    letter,
    mail,
    promise,
    register,
    report,
    returns,
    service,
    train,
    update,
    variants,
)
from app.cli.output import CommandFailed, warn
from app.pool.limits import forbid_core_dumps
from core.errors import InputError

COMMANDS = (
    service.serve,
    jobs.worker,
    service.demo,
    service.migrate,
    service.backup,
    register.register,
    update.update,
    explain.explain,
    letter.letter,
    batch.batch,
    mail.mail,
    promise.refit,
    calibrate.calibrate,
    promise.promise,
    audit.audit,
    report.report,
    returns.honor,
    returns.return_,
    returns.outcomes,
    returns.results,
    train.train,
)


def create_cli() -> typer.Typer:
    cli = typer.Typer(
        help="Entropic T-Rex: advice for declined applicants that still holds after the model is retrained.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
    )
    for command in COMMANDS:
        cli.command(command.__name__.rstrip("_"))(command)
    cli.add_typer(variants.variant_commands())
    cli.add_typer(history.job_commands())
    cli.add_typer(keys.key_commands())
    return cli


def main() -> None:
    try:
        forbid_core_dumps()
        create_cli()(prog_name="trex")
    except (CommandFailed, InputError, OSError) as error:
        warn(str(error), "Error")
        sys.exit(1)
