"""The command `trex update`, which sends an edited spec as a model's next revision."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

from typer import Option

from app.cli.arguments import ModelId
from app.cli.audit import measure_exposure
from app.cli.client import DEFAULT_URL, Client, Url
from app.cli.converting.result import SCORE_COLUMN
from app.cli.output import CommandFailed, say, warn
from app.cli.spec import CLASS_FIELDS, Reviewed, as_reviewed, given_options, overridden, read_spec, write_spec

# These fields of the spec are not sent. A revision cannot change them, or does so only on request.
NOT_SENT = ("id", "file_id", "format", "defaults", "revision")
# These fields keep the model's value if the spec lacks them, since `trex register` takes them as options too.
KEPT = ("cutoff", "points_to_double_odds", "score_column")
# The service keeps or fills in these fields where a revision leaves them out.
KEPT_BY_SERVICE = (
    "reference_file_id",
    "output",
    "favorable_class",
    "approved_when",
    "scoring",
    "label",
    "favorable_value",
)
NOT_COMPARED = ("revision", "created_at", "parity", "warnings")

Fields = Mapping[str, Any]
# The names that lead to a value, such as `("features", "income", "max")`.
Place = tuple[str, ...]


def update(
    model_id: ModelId,
    spec: Annotated[
        Path | None,
        Option(exists=True, dir_okay=False, help="By default MODEL_ID.spec.json, or else MODEL_ID.json."),
    ] = None,
    data: Annotated[
        Path | None, Option(exists=True, dir_okay=False, help="A table to replace the reference data.")
    ] = None,
    logo: Annotated[
        Path | None,
        Option(exists=True, dir_okay=False, help="A PNG, JPEG or SVG file for the creditor's letters."),
    ] = None,
    defaults: Annotated[
        bool, Option("--defaults", help="Also set the defaults that the spec names. The others stay.")
    ] = False,
    reviewed: Reviewed = False,
    overwrite: Annotated[
        bool,
        Option("--overwrite", help="Send the spec even if that undoes changes which it does not know of."),
    ] = False,
    url: Url = DEFAULT_URL,
) -> None:
    """Send an edited spec as the model's next revision. Its variants, advice and defaults are kept."""
    spec = spec or _find_spec(model_id)
    fields = as_reviewed(read_spec(spec)) if reviewed else read_spec(spec)
    client, path = Client(url), f"/v1/models/{quote(model_id, safe='')}"
    before = client.request("GET", path)
    had_calibrations = any(each["current"] for each in client.request("GET", f"{path}/calibrations")["items"])
    if fields.get("revision") != before["revision"]:
        fields = _with_reviews_of(before, fields)
    if logo:
        if not isinstance(fields.get("creditor"), dict):
            raise CommandFailed(f"A logo belongs to a creditor. Add creditor to {spec}.")
        fields = fields | {"creditor": fields["creditor"] | {"logo_file_id": client.upload(logo)}}
    body = _body(fields, before, defaults)
    if data and body.get("score_column") == SCORE_COLUMN:
        # `trex register` added that column to its copy of the table, so a new table does not have it.
        del body["score_column"]
    if not overwrite and (lost := _lost_changes(client, path, body, before, fields.get("revision"))):
        raise CommandFailed(
            f"{spec} is older than revision {before['revision']} of {model_id}, and would undo this:\n"
            + "".join(f"- {change}\n" for change in lost)
            + "Nothing was sent. Copy these values into the spec, or give --overwrite to undo them."
        )
    if body.get("honor") is not None and not before.get("honor"):
        measure_exposure(client, before)
    after = client.request("PUT", path, body | ({"reference_file_id": client.upload(data)} if data else {}))
    try:
        write_spec(spec, {**fields, "revision": after["revision"]})
    except OSError as error:
        warn(f"The revision could not be noted in {spec}: {error.strerror}.")
    say(f"{model_id} is at revision {after['revision']}.", "bold")
    changes = [
        f"{'.'.join(at)}: {_shown(old)} → {_shown(new)}" for at, old, new in _differences(before, after)
    ]
    for change in changes or ["Nothing changed."]:
        say(f"- {change}")
    if not defaults:
        _report_kept_defaults(_defaults_of(fields), after["defaults"])
    for warning in after["warnings"]:
        warn(warning["message"])
    if had_calibrations and not any(warning["code"] == "promise_outdated" for warning in after["warnings"]):
        say("Every calibration still holds.")


def _find_spec(model_id: str) -> Path:
    names = [f"{model_id}.spec.json", f"{model_id}.json"]
    found = [path for path in map(Path, names) if path.is_file()]
    if not found:
        raise CommandFailed(f"Neither {' nor '.join(names)} is here. Name the spec with --spec.")
    return found[0]


def _defaults_of(fields: Fields) -> Fields:
    defaults = fields.get("defaults") or {}
    if not isinstance(defaults, dict):
        raise CommandFailed("defaults: Must be a JSON object.")
    return defaults


def _body(fields: Fields, model: Fields, with_defaults: bool) -> dict[str, Any]:
    from app.settings.defaults import overlay

    stated = next((name for name in reversed(CLASS_FIELDS) if model.get(name)), None)
    present = given_options(**{name: model.get(name) for name in (*KEPT, stated) if name})
    # In a draft, a null class or cutoff means that it is still open. For any other field, null removes it.
    is_open = [name for name in (*CLASS_FIELDS, "cutoff") if fields.get(name) is None]
    own = {name: value for name, value in fields.items() if name not in (*NOT_SENT, *is_open)}
    defaults = overlay(model["defaults"], _defaults_of(fields))
    body = {"revision": model["revision"], **overridden(present, own)}
    return body | ({"defaults": defaults} if with_defaults else {})


def _with_reviews_of(model: Fields, fields: Fields) -> dict[str, Any]:
    """Mark the spec's features as reviewed where the service has reviewed ones with the same definition."""
    if (stored := _as_stored({"features": fields.get("features")})) is None:
        return dict(fields)
    reviewed = [
        feature | {"reviewed": False} for feature in model["features"] if feature.get("reviewed", True)
    ]
    pairs = zip(fields["features"], stored["features"], strict=True)
    return {
        **fields,
        "features": [own | {"reviewed": True} if full in reviewed else own for own, full in pairs],
    }


def _as_stored(body: Fields) -> Fields | None:
    """Return the definition with its defaults filled in, or None if it is malformed."""
    from app.models.schemas import NewRevision

    try:
        return NewRevision.model_validate(body).stored()
    except ValueError:
        return None


def _lost_changes(client: Client, path: str, body: Fields, model: Fields, known: object) -> list[str]:
    """Describe the service's values that `body` would replace, and that its author may not know.

    `known` is the revision that this spec last made, and any change since then counts. Where the spec names
    none, a change counts if the spec would take it back to the value of an earlier revision.
    """
    if model["revision"] in (known, 1) or (stored := _as_stored(body)) is None:
        return []
    present, *earlier = _revisions(client, path)
    base = next((each for each in earlier if each["revision"] == known), None)
    sent = {name: present.get(name) for name in KEPT_BY_SERVICE} | dict(stored)
    lost = []
    for place, value, wanted in _differences(present, sent):
        is_lost = _at(base, place) != value if base else any(_at(each, place) == wanted for each in earlier)
        if is_lost:
            lost.append(f"{'.'.join(place)} is {_shown(value)}, and in the spec {_shown(wanted)}")
    return lost


def _revisions(client: Client, path: str) -> Iterator[Fields]:
    """Yield all of the model's revisions, newest first."""
    page = client.request("GET", f"{path}/revisions")
    yield from page["items"]
    while page["next_cursor"]:
        page = client.request("GET", f"{path}/revisions?cursor={page['next_cursor']}")
        yield from page["items"]


def _at(value: Any, place: Place) -> Any:
    for name in place:
        named = _by_name(value)
        value = named.get(name) if isinstance(named, dict) else None
    return None if value in ([], {}) else value


def _differences(before: Fields, after: Fields, place: Place = ()) -> Iterator[tuple[Place, Any, Any]]:
    """Yield each place where the two differ, with both values. Lists of objects are compared item by item."""
    for name in {**before, **after}:
        old, new = (_by_name(_at(fields, (name,))) for fields in (before, after))
        if old == new or (not place and name in NOT_COMPARED):
            continue
        if isinstance(old, dict) and isinstance(new, dict):
            yield from _differences(old, new, (*place, name))
        else:
            yield (*place, name), _at(before, (name,)), _at(after, (name,))


def _by_name(value: Any) -> Any:
    if isinstance(value, list) and value and all(isinstance(item, dict) for item in value):
        return {str(item.get("name") or item.get("code") or index): item for index, item in enumerate(value)}
    return value


def _shown(value: object) -> str:
    return "not set" if value is None else json.dumps(value, ensure_ascii=False)


def _report_kept_defaults(in_spec: Fields, in_service: Fields) -> None:
    if names := [name for name, value in in_spec.items() if in_service.get(name) != value]:
        kept = ", ".join(f"{name} is {_shown(in_service.get(name))}" for name in names)
        warn(f"The service's defaults were kept, in which {kept}. Give --defaults to take the spec's.")
