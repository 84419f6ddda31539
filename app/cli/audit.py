"""The command `trex audit`, which replays stored advice against a variant."""

import math
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from app.audits.limits import broken_limit
from app.cli.arguments import ModelId, check_output, parse_settings
from app.cli.client import DEFAULT_URL, Client, Url, url_option
from app.cli.jobs import follow_job, save_rows
from app.cli.output import CommandFailed, percent, say, warn


def audit(
    model_id: ModelId,
    variant: Annotated[str, Argument(help="The variant to try the advice on.")],
    min_validity: Annotated[
        float | None, Option(min=0, max=1, help="Exit with status 1 below this, such as 0.95.")
    ] = None,
    max_unscorable: Annotated[
        float | None, Option(min=0, max=1, help="The share that may be unscorable, and not count as broken.")
    ] = None,
    since: Annotated[str | None, Option(help="Only advice from this date or time on: 2026-03-01.")] = None,
    advice_model: Annotated[str | None, Option(help="The model that gave the advice, if another.")] = None,
    fill: Annotated[
        list[str] | None, Option(metavar="FEATURE=VALUE", help="A value for a feature that the advice lacks.")
    ] = None,
    promised_only: Annotated[
        bool, Option("--promised-only", help="Count only the advice that carried a promise.")
    ] = False,
    output: Annotated[
        Path | None, Option("--output", "-o", dir_okay=False, help="Save the broken advice: .csv or .jsonl.")
    ] = None,
    url: Url = DEFAULT_URL,
) -> None:
    """Find the stored advice that a variant would break."""
    options = {"--min-validity": min_validity, "--max-unscorable": max_unscorable}
    limits = {option: limit for option, limit in options.items() if limit is not None}
    for option, limit in limits.items():
        if math.isnan(limit):
            raise CommandFailed(f"{option} must be a number from 0 to 1.")
    if output:
        check_output(output)
    client = Client(url)
    selection = {"since": since, "advice_model_id": advice_model, "fill": parse_settings(fill)}
    body = {"model_id": model_id, "variant": variant, "promised_only": promised_only, **selection}
    job = follow_job(client, client.request("POST", "/v1/audits", body))
    result = job["result"]
    _show(job["id"], result)
    if output:
        save_rows(client, f"/v1/audits/{job['id']}/rows", output)
        say(f"The broken advice is in {output}.")
    if not limits:
        return
    if result["validity"] is None:
        raise CommandFailed("The audit checked no advice, so it cannot pass.")
    if fault := broken_limit(result["checked"], result["broken"], result["unscorable"], *options.values()):
        raise CommandFailed(fault.message)
    gate = ["--audit", job["id"], *(str(word) for pair in limits.items() for word in pair)]
    gate += [*(["--since", since] if since else []), *["--promised-only"] * promised_only, *url_option(url)]
    say(f"Passed. Next: {shlex.join(['trex', 'variants', 'promote', model_id, variant, *gate])}")


def measure_exposure(client: Client, model: Mapping[str, Any], variant: str | None = None) -> None:
    """Audit a variant, by default the newest, and say what honoring the open plans would cost with it."""
    variants = client.request("GET", f"/v1/models/{model['id']}/variants?limit=500")["items"]
    variant = variant or max(variants, key=lambda each: each["created_at"])["name"]
    body = {"model_id": model["id"], "variant": variant}
    result = follow_job(client, client.request("POST", "/v1/audits", body))["result"]
    _show_exposure(result)
    if not result["exposure"]["open_plans"]:
        say("No plan is open yet, so there is no exposure to show. Run a batch, or issue letters.")
    elif variant == model["live_variant"]:
        warn(f"{variant} is live, so this says nothing of your next retrain. Add that as a variant.")


def _show_exposure(result: Mapping[str, Any]) -> None:
    """Say what honoring the open plans would cost with the audited variant."""
    if not (exposure := result["exposure"]) or not exposure["open_plans"]:
        return
    whose = "applicants with an open plan" if result["counts"] == "applicants" else "stored plans"
    say(
        f"Exposure: {result['variant']} would decline {exposure['declined']:,} of {exposure['open_plans']:,} "
        f"{whose}, whom a commitment would approve. Of them, {exposure['committed']:,} already had one."
    )
    if (chance := exposure["default_chance"]) is not None:
        say(
            f"Its chance of default for them is {chance:.1%}, against "
            f"{exposure['default_chance_at_cutoff']:.1%} at the cutoff: "
            f"{exposure['expected_defaults']:,.1f} defaults, if all came back."
        )
    elif exposure["declined"]:
        say("For their chance of default, give `trex outcomes` the points and outcomes of past loans.")


def _show(audit_id: str, result: Mapping[str, Any]) -> None:
    counts = ", ".join(f"{result[name]:,} {name}" for name in ("checked", "broken", "unscorable"))
    say(f"Audit {audit_id} of {result['variant']}: {counts}.")
    if result["validity"] is not None:
        say(f"Validity: {percent(result['validity'])}", "bold")
    _show_exposure(result)
    for cause in result["unscorable_causes"]:
        warn(f"{cause['field']}: {cause['message']}".removeprefix(": "), f"Unscorable ({cause['count']:,})")
