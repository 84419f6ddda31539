"""The command `trex register`, which drafts a model's spec and registers the model."""

import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from app.cli.arguments import name_from
from app.cli.client import DEFAULT_URL, Client, Url, url_option
from app.cli.converting import AllowPickle, Trust, converted
from app.cli.converting.result import SCORE_COLUMN, Converted
from app.cli.output import CommandFailed, say, warn
from app.cli.promise import DateColumn, FavorableValue, Groups, Promise, RetrainOn, run_refit
from app.cli.scoring import (
    BestIteration,
    Codes,
    FillValue,
    MissingValues,
    Offset,
    SpecialCodes,
    stated_scoring,
    with_scoring,
)
from app.cli.spec import (
    CLASS_FIELDS,
    Reviewed,
    as_reviewed,
    format_of_file,
    given_options,
    overridden,
    read_spec,
    spec_beside,
    write_spec,
)
from app.cli.suggestions import find_outcome, how_to_promise
from app.imports import without_collecting
from core.models.formats import Format

NO_DEFAULTS = (
    "Without reference data, requests get the paper's σ = 0.1 and τ = 0.2, which may ask too much of your "
    "applicants. Give --data applicants.csv to derive values for this model, or set `defaults` in the spec."
)
WHICH_CLASS = (
    "Say which class is approved with --favorable-class, such as 0 if the model predicts default, or give "
    "--unfavorable-class with the highest probability of it that is approved as --cutoff"
)
WHICH_CUTOFF = "Give the least points that are approved with --cutoff"


def register(
    model: Annotated[
        Path,
        Argument(
            exists=True, help="An XGBoost, LightGBM, PMML, points, ONNX or skops file, or MLflow folder."
        ),
    ],
    spec: Annotated[
        Path | None,
        Option(help="The registration body. By default NAME.json, or NAME.spec.json if that is the model."),
    ] = None,
    data: Annotated[
        Path | None, Option(exists=True, dir_okay=False, help="Past applicants, as CSV, .xlsx or Parquet.")
    ] = None,
    dictionary: Annotated[
        Path | None,
        Option(exists=True, dir_okay=False, help="A table of column names and descriptions, for the draft."),
    ] = None,
    currency: Annotated[str | None, Option(help="The code of the amounts' currency, such as USD.")] = None,
    model_id: Annotated[str | None, Option("--id", help="The model's id.")] = None,
    format: Annotated[Format | None, Option(help="By default, the file's content or suffix tells.")] = None,
    favorable: Annotated[
        list[str] | None,
        Option("--favorable-class", "--favorable", help="The class that is approved. Repeat it for several."),
    ] = None,
    unfavorable_class: Annotated[
        str | None, Option(help="The class whose probability must be at most --cutoff, such as default.")
    ] = None,
    cutoff: Annotated[float | None, Option(help="The worst probability or points that are approved.")] = None,
    output: Annotated[
        Literal["probability", "logit", "points"] | None, Option(help="What an ONNX file gives.")
    ] = None,
    points_to_double_odds: Annotated[float | None, Option(help="Of a scorecard. 20 by default.")] = None,
    score_column: Annotated[
        str | None, Option(help="The column of --data with your own scores, to compare the file with.")
    ] = None,
    label: Annotated[
        str | None, Option(help="The column of --data with the outcome. It is no feature.")
    ] = None,
    favorable_value: FavorableValue = None,
    codes: Codes = None,
    missing_values: MissingValues = None,
    special_codes: SpecialCodes = None,
    fill_value: FillValue = None,
    offset: Offset = None,
    best_iteration: BestIteration = None,
    promise: Promise = None,
    retrain_on: RetrainOn = None,
    date_column: DateColumn = None,
    group: Groups = None,
    leave_out: Annotated[list[str] | None, Option(help="Another column to keep out of the draft.")] = None,
    yes: Annotated[bool, Option("--yes", "-y", help="Register a draft at once, unreviewed.")] = False,
    reviewed: Reviewed = False,
    trust: Trust = None,
    allow_pickle: AllowPickle = False,
    url: Url = DEFAULT_URL,
) -> None:
    """Register a model. Where its spec does not exist yet, draft one for you to review."""
    spec = spec or spec_beside(model)
    decision = given_options(
        favorable_class=favorable[0] if favorable and len(favorable) == 1 else None,
        favorable_classes=favorable if favorable and len(favorable) > 1 else None,
        unfavorable_class=unfavorable_class,
        cutoff=cutoff,
        output=output,
        points_to_double_odds=points_to_double_odds,
        currency=currency and currency.upper(),
    )
    given = given_options(id=model_id, format=format, score_column=score_column) | decision
    scoring = stated_scoring(
        codes,
        missing_values,
        special_codes,
        fill_value=fill_value,
        offset=offset,
        best_iteration=best_iteration,
    )
    outcome = given_options(label=label, favorable_value=favorable_value) if data and label else {}
    if score_column and not data:
        raise CommandFailed("--score-column is a column of --data. Give that file too.")
    if promise is not None and not (data and label):
        raise CommandFailed("--promise needs past loans as --data, and the column of outcomes as --label.")
    terms = given_options(retrain_on=retrain_on, date_column=date_column, groups=group)
    if terms and promise is None:
        raise CommandFailed("--retrain-on, --date-column and --group are for a promise. Give --promise too.")
    if promise is not None and not 0 < promise < 1:
        raise CommandFailed(f"--promise is a share between 0 and 1, such as 0.95, and not {promise:g}.")
    with converted(model, trust, allow_pickle) as source:
        if not spec.exists():
            if reviewed:
                raise CommandFailed(
                    f"{spec} does not exist, so nothing was reviewed. Draft it without --reviewed."
                )
            known = (
                decision
                | outcome
                | given_options(score_column=score_column, scoring=scoring or None, dictionary=dictionary)
            )
            _draft(
                spec,
                source.file,
                data,
                [("--leave-out", name) for name in leave_out or ()],
                known,
                given | outcome,
            )
            if not yes:
                again = "run this command again with --reviewed. Without it, advice gets no letter"
                say(f"Nothing is registered yet. Review {spec}, then {again}.", "bold")
                return
        elif leave_out or (dictionary and not reviewed):
            unused = "--leave-out" if leave_out else "--dictionary"
            warn(f"{spec} exists, so nothing is drafted and {unused} has no effect.")
        fields = as_reviewed(read_spec(spec)) if reviewed else read_spec(spec)
        # `trex update` notes a revision in the spec, which says nothing about a new model.
        fields.pop("revision", None)
        if scoring:
            fields = fields | {"scoring": with_scoring(fields.get("scoring"), scoring)}
        client = Client(url)
        registered = _send(client, _body(source.file, spec, fields, given | outcome), source, data)
    fields = overridden(fields, decision)
    if fields != read_spec(spec):
        write_spec(spec, fields)
    _show_model(registered, spec, is_promising=promise is not None)
    if not promise and any(warning["code"] == "no_promise" for warning in registered["warnings"]):
        say(how_to_promise(registered, data, url))
    if promise and label:
        favorable_value = favorable_value or find_outcome(registered, data)[1]
        loans = registered["reference_file_id"]
        run_refit(client, registered, loans, label, favorable_value, promise=promise, **terms)
    _show_next_steps(registered, spec, data, url)


def _identity(model: Path) -> dict[str, Any]:
    format = format_of_file(model)
    return {"id": name_from(model)} | ({} if format == "onnx" else {"format": format})


def _draft(
    spec: Path,
    model: Path,
    data: Path | None,
    leave_out: Sequence[tuple[str, str]],
    decision: Mapping[str, Any],
    given: Mapping[str, Any],
) -> None:
    """Draft the spec and write it. A field that only the user can fill in is left null."""
    head = _identity(model) | dict(given)
    if data is None and "format" not in head:
        raise CommandFailed(f"{spec} does not exist. Give --spec, or --data applicants.csv to draft it.")
    with without_collecting():
        from app.cli.drafting import draft_for, show_draft

    draft, is_points = draft_for(model, head.get("format", "onnx"), data, leave_out, **decision)
    if not is_points and head.keys().isdisjoint(CLASS_FIELDS):
        head["favorable_class"] = None
    if draft.scoring:
        head["scoring"] = draft.scoring
    if draft.monthly_budget_share:
        head["monthly_budget_share"] = draft.monthly_budget_share
    if draft.offers:
        head["offers"] = draft.offers
    head.setdefault("cutoff", None if is_points else 0.5)
    write_spec(spec, head | {"defaults": draft.defaults, "features": draft.features, "rules": draft.rules})
    show_draft(draft, spec)
    if None in head.values():
        say(f"- {WHICH_CUTOFF if is_points else WHICH_CLASS}. Delete {spec} first, to draft it anew.")


def _body(model: Path, spec: Path, fields: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    body = _identity(model) | overridden(fields, given)
    if "cutoff" in body and body["cutoff"] is None:
        raise CommandFailed(f"{WHICH_CUTOFF}, or in {spec}.")
    may_be_points = body.get("output") == "points" or body.get("format") in ("points", "pmml")
    if not may_be_points and all(body.get(name) is None for name in CLASS_FIELDS):
        raise CommandFailed(f"{WHICH_CLASS}. Either can stand in {spec} too.")
    return body


def _send(client: Client, body: Mapping[str, Any], source: Converted, data: Path | None) -> dict[str, Any]:
    """Register the model. A converted one is held to the real model's scores, unless the user has others."""
    if source.predict and not data:
        warn("Without --data, the converted file is not compared with the real model.")
    elif source.predict and data and not body.get("score_column"):
        from app.cli.converting.scores import with_real_scores

        if scored := with_real_scores(source, body, data):
            data, body = scored, {**body, "score_column": SCORE_COLUMN}
    files = {"file_id": client.upload(source.file)} | (
        {"reference_file_id": client.upload(data)} if data else {}
    )
    return client.request("POST", "/v1/models", {**body, **files})


def _show_model(model: Mapping[str, Any], spec: Path, is_promising: bool) -> None:
    search = model["search"].replace("_", "-")
    say(f"Registered {model['id']} from {spec}: {len(model['features'])} features, {search} search.", "bold")
    say(f"It approves {_approval(model)}.")
    if parity := model["parity"]:
        differences = f"differ by at most {parity['max_difference']:.2g}"
        changed = f"{parity['decisions_changed']:,} decisions change"
        say(f"On {parity['rows']:,} rows its scores and yours {differences}, and {changed}.")
    if model["defaults"] and not is_promising:
        say("Defaults: " + ", ".join(f"{name} = {value}" for name, value in model["defaults"].items()) + ".")
    if not model["defaults"].keys() & {"sigma", "tau", "target_validity"}:
        warn(NO_DEFAULTS)
    for warning in model["warnings"]:
        if warning["code"] == "scoring_found":
            say(warning["message"])
        elif warning["code"] != "no_promise":
            warn(warning["message"])


def _show_next_steps(model: Mapping[str, Any], spec: Path, data: Path | None, url: str) -> None:
    if count := sum(not feature.get("reviewed", True) for feature in model["features"]):
        command = shlex.join(
            ["trex", "update", model["id"], "--spec", str(spec), "--reviewed", *url_option(url)]
        )
        say(f"{count} features are unreviewed, and advice that changes one gets no letter.")
        say(f"When you have checked them in {spec}: {command}")
    explain = ["trex", "explain", model["id"], str(data or "applicants.csv"), "--row", "0", *url_option(url)]
    say(f"Next: {shlex.join(explain)}")


def _approval(model: Mapping[str, Any]) -> str:
    cutoff = f"{model['cutoff']:g}"
    if model["output"] == "points":
        return f"{cutoff} points or more"
    if model.get("unfavorable_class"):
        return f"a probability of class {model['unfavorable_class']} of {cutoff} or less"
    classes = " or ".join(model.get("favorable_classes") or [model["favorable_class"]])
    return f"class {classes} at a probability of {cutoff} or more"
