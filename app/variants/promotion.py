"""Make a variant live, behind a gate that judges it on all the advice that an audit would select.

An audit may be old or filtered. So the gate replays whatever the audit did not, and judges the sum.
"""

import json
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from app.audits import tasks
from app.audits.limits import broken_limit
from app.audits.schemas import KIND, AuditResult
from app.audits.standing import MISMATCH, why_it_mismatches
from app.http.commits import commit
from app.services import Services
from app.variants.schemas import Promotion, Variant
from model_store.database import Connection
from model_store.encoding import decode
from model_store.errors import Conflict
from model_store.formats import AuditParams
from model_store.jobs import StoredJob, find_job
from model_store.models import StoredModel, find_model
from model_store.selection import count_advice, id_ranges, select_advice
from model_store.variants import promote_variant, variant_of

NOT_PASSED = "audit_not_passed"
# The gate catches up at most this often with advice that was stored while it replayed.
ROUNDS = 5
SECONDS_FOR_A_RANGE = 120


@dataclass
class Progress:
    """The gate's counts for one model's advice so far, up to the record `last_id`."""

    params: AuditParams
    last_id: str = ""
    checked: int = 0
    broken: int = 0
    unscorable: int = 0


class FellBehind(Exception):
    """Raised when advice that was stored during the replay could change the verdict."""


async def promote(services: Services, model_id: str, name: str, gate: Promotion) -> Variant:
    storage = services.storage
    before = await storage.read(find_model, model_id)

    def make_live(connection: Connection) -> Variant:
        return Variant.of(promote_variant(connection, model_id, name), name, before)

    if gate.audit_id is None:
        return await commit(storage, make_live)
    variant_of(before, name)
    audit = await storage.read(find_job, gate.audit_id, KIND, "audit_id")
    await storage.read(_require_usable, audit, before, name)
    parts = await storage.read(_progress_of, audit, gate)

    def make_live_if_passed(connection: Connection) -> Variant:
        variant = make_live(connection)
        _require_usable(connection, audit, find_model(connection, model_id), name)
        _require_pass(parts, gate, sum(map(partial(_count_unseen, connection), parts)))
        return variant

    for _ in range(ROUNDS):
        for part in parts:
            await _catch_up(services, part, len(before.revision.fields["features"]))
        with suppress(FellBehind):
            return await commit(storage, make_live_if_passed)
    message = "The variant is at the limit, and advice arrives faster than it is replayed. Try again."
    raise Conflict(NOT_PASSED, message, "min_validity")


def _require_usable(connection: Connection, audit: StoredJob, model: StoredModel, name: str) -> None:
    if message := why_it_mismatches(connection, audit, model, name):
        raise Conflict(MISMATCH, message, "audit_id")
    if audit.status != "succeeded":
        raise Conflict(NOT_PASSED, f"The audit has no result: its status is {audit.status}.", "audit_id")
    if decode(AuditResult, audit.result).validity is None:
        raise Conflict(NOT_PASSED, "The audit checked no advice, so it shows nothing.", "audit_id")


def _progress_of(connection: Connection, audit: StoredJob, gate: Promotion) -> list[Progress]:
    """Return where the replay starts, for the promoted model's advice and for that which the audit replayed.

    The audit's counts are taken over only if they are of the very records that the gate asks about. That
    cannot be told of letters, since one that closes can reopen an applicant's earlier letter.
    """
    audited, result = decode(AuditParams, audit.params), decode(AuditResult, audit.result)
    last_id, parts = json.loads(audit.facts or "null"), []
    for model_id in {audit.model_id, audited.selection.model_id}:
        selection = select_advice(connection, model_id, gate.since, gate.promised_only)
        part = Progress(replace(audited, selection=selection))
        if last_id and selection == audited.selection and not selection.open_on:
            seen = count_advice(connection, selection) - count_advice(connection, selection, last_id)
            if seen == result.checked + result.unscorable:
                part = Progress(audited, last_id, result.checked, result.broken, result.unscorable)
        parts.append(part)
    return parts


async def _catch_up(services: Services, part: Progress, features: int) -> None:
    storage = services.storage
    ranges = id_ranges(storage.database, part.params.selection, tasks.range_size(features), part.last_id)
    for ids in await storage.call(list, ranges):
        counts = await services.pool.run(tasks.count, part.params, ids, seconds=SECONDS_FOR_A_RANGE)
        part.checked += counts.checked
        part.broken += counts.broken
        part.unscorable += counts.unscorable
        part.last_id = ids.last


def _count_unseen(connection: Connection, part: Progress) -> int:
    return count_advice(connection, part.params.selection, part.last_id)


def _require_pass(parts: list[Progress], gate: Promotion, unseen: int) -> None:
    """Raise unless the variant passes, even if it broke all `unseen` records or could score none of them."""
    checked, broken = sum(part.checked for part in parts), sum(part.broken for part in parts)
    unscorable = sum(part.unscorable for part in parts)
    limits = gate.min_validity, gate.max_unscorable
    if not checked:
        raise Conflict(NOT_PASSED, "The gate checked no advice, so it shows nothing.", "audit_id")
    if fault := broken_limit(checked, broken, unscorable, *limits):
        raise Conflict(NOT_PASSED, fault.message, fault.field)
    worst_cases = (checked + unseen, broken + unseen, unscorable), (checked, broken, unscorable + unseen)
    if any(broken_limit(*counts, *limits) for counts in worst_cases):
        raise FellBehind
