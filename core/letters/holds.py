"""Decide whether advice may go to an applicant.

`find_holds` is the only place where that is decided. An answer's `holds`, the letter and the sentences in a
batch's CSV file all come from it. To add a hold, write a function that returns it or None, and list it there.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from core.answers import DECISION_IN_DOUBT, FILE_NO_LONGER_ACCEPTED, UNREVIEWED_FEATURE
from core.explanation.protected import PROTECTED_REASON, REASONS_UNCHECKED, protected_inputs
from core.explanation.terms import OWN_LANGUAGE
from core.extremes import OUT_OF_RANGE, Extremes
from core.features.schema import Schema
from core.letters.omissions import find_omissions
from core.letters.particulars import Particulars
from core.letters.unworded import Unworded
from core.letters.wording import Record

# The lender's own paragraphs, by language and then by name, such as `closing`.
OwnWords = Mapping[str, Mapping[str, str | None]]

TIMED_OUT = "search_timed_out"
CLOSING_MISSING = "closing_missing"
WORDS_MISSING = "words_missing"
FONT_MISSING = "font_missing"
PLACEHOLDER_EMPTY = "placeholder_empty"
# With these holds the letter may be right as it stands, and only a person can tell. With any other, it is
# known to be wrong or incomplete.
MATTERS_OF_JUDGMENT = frozenset(
    {
        PROTECTED_REASON,
        REASONS_UNCHECKED,
        OUT_OF_RANGE,
        UNREVIEWED_FEATURE,
        FILE_NO_LONGER_ACCEPTED,
        DECISION_IN_DOUBT,
    }
)


@dataclass(frozen=True)
class Hold:
    """A cause for which advice must not go to the applicant. The `message` says what to do."""

    code: str
    message: str

    @property
    def is_matter_of_judgment(self) -> bool:
        return self.code in MATTERS_OF_JUDGMENT


def find_holds(
    record: Record,
    schema: Schema,
    own_words: OwnWords,
    language: str | None = None,
    notice: Particulars | None = None,
) -> list[Hold]:
    """Return every cause for holding a record's advice back. An empty list means that it may be sent.

    The record is the JSON of an answer from any release, and `schema` and `own_words` are those of its
    revision. The `language` is by default that of the request. With the particulars of a `notice`, the
    advice must also make a complete legal notice.
    """
    language = language or record["settings"].get("language", "en")
    # An earlier release has already shown this letter with these words, and its revision can get no others.
    was_shown = _is_from_before_holds(record) and not notice
    holds = (
        _protected_reason(record),
        _reasons_unchecked(record, schema),
        _out_of_range(record, schema),
        _doubtful_file(record),
        _doubtful_decision(record),
        _timed_out(record),
        _unreviewed_feature(record, schema),
        _closing_missing(own_words, language),
        None if was_shown else _words_missing(Unworded(record, schema, language), language),
    )
    omissions = [Hold(*omission) for omission in find_omissions(record, notice)] if notice else []
    return [*filter(None, holds), *omissions]


def placeholder_empty(name: str) -> Hold:
    """Return the hold for a gap in the lender's own wording, which shows only when the notice is written."""
    message = (
        f"Your wording has {{{name}}}, and this letter has no value for it. Give one, or change the block."
    )
    return Hold(PLACEHOLDER_EMPTY, message)


def font_missing(code_point: int) -> Hold:
    """Return the hold for a character that no font has, which shows only when the notice is set in type."""
    message = (
        f"No font here has the character U+{code_point:04X}. Spell the name and address in Latin "
        "letters, or install a font that has it, such as Noto Sans CJK, and restart the service."
    )
    return Hold(FONT_MISSING, message)


def _warning(record: Record, code: str) -> str | None:
    return next((warning["message"] for warning in record["warnings"] if warning["code"] == code), None)


def _is_from_before_holds(record: Record) -> bool:
    """True if an earlier release gave this advice, without the checks whose warnings are read here."""
    return "holds" not in record


def _protected_reason(record: Record) -> Hold | None:
    if cause := _warning(record, PROTECTED_REASON):
        remedy = "If it does not, correct the model or the policy, and decide the application again."
        return Hold(PROTECTED_REASON, f"{cause} {remedy}")
    return None


def _reasons_unchecked(record: Record, schema: Schema) -> Hold | None:
    if cause := _warning(record, REASONS_UNCHECKED):
        return Hold(REASONS_UNCHECKED, cause)
    if not _is_from_before_holds(record) or record["status"] == "already_approved":
        return None
    failed = [rule for rule in schema.policy if rule.code in record.get("failed_policy", ())]
    in_policy = schema.underlying([column for rule in failed for column in rule.columns])
    has_score_reasons = any(reason.get("direction") != "policy" for reason in record["reasons"])
    if (protected_inputs(schema) and not has_score_reasons) or (
        schema.is_protected[in_policy].any() and not _warning(record, PROTECTED_REASON)
    ):
        message = (
            "An earlier release gave this advice, and did not check whether a protected feature is a "
            "principal reason for the decline. Ask for advice again."
        )
        return Hold(REASONS_UNCHECKED, message)
    return None


def _out_of_range(record: Record, schema: Schema) -> Hold | None:
    if _is_from_before_holds(record):
        notices = Extremes(schema).notices(schema.point(record["input"]))
        return Hold(OUT_OF_RANGE, notices[0].message) if notices else None
    cause = _warning(record, OUT_OF_RANGE)
    return Hold(OUT_OF_RANGE, cause) if cause else None


def _doubtful_file(record: Record) -> Hold | None:
    if cause := _warning(record, FILE_NO_LONGER_ACCEPTED):
        return Hold(FILE_NO_LONGER_ACCEPTED, f"{cause} Promote a corrected file, and ask for advice again.")
    return None


def _doubtful_decision(record: Record) -> Hold | None:
    if cause := _warning(record, DECISION_IN_DOUBT):
        return Hold(DECISION_IN_DOUBT, f"{cause} Check that your own system decided in the same way.")
    return None


def _timed_out(record: Record) -> Hold | None:
    if record["status"] == "not_found" and record.get("timed_out"):
        message = (
            "The search ran out of time before it found a plan, so it may be untrue that there is none. "
            "Ask for advice again with a higher timeout_ms, or in a batch, which has no time limit."
        )
        return Hold(TIMED_OUT, message)
    return None


def _unreviewed_feature(record: Record, schema: Schema) -> Hold | None:
    if schema.is_reviewed:
        return None
    changed = {change["feature"] for plan in (record, *record["alternatives"]) for change in plan["changes"]}
    for offer in record.get("counteroffers", ()):
        changed |= {name for name, value in offer["input"].items() if value != record["input"][name]}
    if names := [each.name for each in schema.features if each.name in changed and not each.reviewed]:
        message = (
            f"The advice changes {', '.join(names)}, whose limits were drafted and not reviewed. Check them, "
            "set reviewed to true in a new revision, and ask for advice again."
        )
        return Hold(UNREVIEWED_FEATURE, message)
    return None


def _closing_missing(own_words: OwnWords, language: str) -> Hold | None:
    written = [each for each, words in own_words.items() if (words.get("closing") or "").strip()]
    if written and language not in written:
        message = (
            f"Your own closing exists in {', '.join(written)} but not in {language}, so the letter would "
            f"lack it. Use a language that has it, or add letter.{language}.closing in a new revision and "
            "ask for advice again."
        )
        return Hold(CLOSING_MISSING, message)
    return None


def _words_missing(found: Unworded, language: str) -> Hold | None:
    lacks = {
        "Give a `meaning` or a `label` to": found.features,
        "Give `value_labels` to": found.levels,
        "Translate the `text` of the policy": found.policies,
    }
    remedies = [f"{remedy} {', '.join(dict.fromkeys(names))}." for remedy, names in lacks.items() if names]
    if not remedies:
        return None
    where = "" if language == OWN_LANGUAGE else f" Words in {language} go under `translations`."
    message = (
        f"The letter in {language} would have a column's name, a code or another language in it. "
        f"{' '.join(remedies)}{where} Do so in a new revision, and ask for advice again."
    )
    return Hold(WORDS_MISSING, message)
