"""Read a table of outcomes in the sandbox, and match its rows with the model's applicants."""

import math
import re
from collections.abc import Sequence

from app.pool.workspace import Workspace
from app.results.schemas import Outcomes, OutcomesRequest
from app.tables.sheet import Sheet
from app.tables.spelling import Mark, read_number
from app.tables.survey import Survey
from core.answers import Notice
from core.columns import MISSING, find_name, fold
from core.errors import InputError, inside, require
from core.features.feature import yes_or_no
from model_store.files import open_file
from model_store.results import LoanOutcome, find_applicants
from model_store.tables import plain_reference

# All of a table is stored in one transaction, for which other writers wait.
MAX_ROWS = 200_000
# What each detail's column may be called, in lower case and with spaces. The first pattern that fits decides.
NAMES = {
    "reference": (
        "ref(erence)?( ?(id|no|number))?",
        "(applica(nt|tion)|customer|loan)? ?(id|no|number|ref.*)",
    ),
    "made": ("(is |was )?(loan)? ?(was )?(made|funded|originated|disbursed|booked|granted|issued)", "loan"),
    "defaulted": ("(is |has )?(loan)? ?(default(ed)?|charged ?off|written ?off|bad)( ?(flag|loan))?",),
}
USUAL_NAMES = ("reference", "made", "loan_made", "defaulted", "default")
# Words for yes and no beyond those of a yes/no feature, as spreadsheets in other languages write them.
WORDS = dict.fromkeys(("ja", "wahr", "sí", "si", "verdadero"), True) | dict.fromkeys(
    ("nein", "falsch", "falso"), False
)


def read_outcomes(
    workspace: Workspace, request: OutcomesRequest, is_points: bool
) -> tuple[list[LoanOutcome], Outcomes]:
    """Return the outcomes to store, and the response. `is_points` says that scores are no probabilities."""
    named = {detail: getattr(request, f"{detail}_column") for detail in (*NAMES, "score")}
    with open_file(workspace.database, request.file_id) as stream:
        with inside("file_id"):
            survey = Survey(sheet := Sheet(stream, [*filter(None, named.values()), *USUAL_NAMES]))
            require(survey.rows, "", f"The file has no rows below its header on line {sheet.header_line}.")
            require(survey.rows <= MAX_ROWS, "", f"A table has at most {MAX_ROWS:,} outcomes. Split it.")
        columns = _find_columns(list(filter(None, sheet.names)), named)
        places = {detail: sheet.names.index(name) for detail, name in columns.items()}
        with inside("file_id"):
            mark = survey.decimal_mark([places["score"]] if "score" in places else [])
            loans = _read_loans(sheet, places, mark, is_points)
    with_letter, scores = workspace.database.read(find_applicants, request.model_id, list(loans))
    kept = [each for each in loans.values() if each.reference in with_letter]
    for each in loans.values():
        score = scores.get(each.reference, each.score)
        if each.reference not in with_letter and score is not None:
            kept.append(each._replace(score=score))
    unmatched, warnings = len(loans) - len(kept), []
    if unmatched:
        message = (
            f"{unmatched:,} of {len(loans):,} references have no letter and no approving answer of this "
            "model, and were left out. For loans that were approved at once, give a score_column."
        )
        warnings.append(Notice("unmatched_references", message))
    summary = Outcomes(
        model_id=request.model_id,
        rows=len(loans),
        with_letter=len(with_letter),
        approved_at_once=len(kept) - len(with_letter),
        unmatched=unmatched,
        columns=columns,
        warnings=warnings,
    )
    return kept, summary


def _find_columns(names: Sequence[str], named: dict[str, str | None]) -> dict[str, str]:
    columns = {detail: find_name(name, names, f"{detail}_column") for detail, name in named.items() if name}
    for detail, patterns in NAMES.items():
        free = {name: fold(re.sub(r"[^\w ]", " ", name)) for name in names if name not in columns.values()}
        fitting = ([name for name in free if re.fullmatch(pattern, free[name])] for pattern in patterns)
        if detail not in columns and (found := next(filter(None, fitting), None)):
            require(len(found) == 1, f"{detail}_column", f"It could be any of {', '.join(found)}. Name one.")
            columns[detail] = found[0]
    for detail in ("reference", "defaulted"):
        message = f"No column is named '{detail}'. Name one of: {', '.join(names)}."
        require(detail in columns, f"{detail}_column", message)
    others = [name for name in names if name not in columns.values()]
    message = f"No column is named 'made'. Name one of {', '.join(others)}, or add one with yes in every row."
    require("made" in columns or not others, "made_column", message)
    return columns


def _read_loans(sheet: Sheet, places: dict[str, int], mark: Mark, is_points: bool) -> dict[str, LoanOutcome]:
    loans: dict[str, LoanOutcome] = {}
    for block in sheet.blocks():
        block.refuse_nul(places["reference"])
        for index, line in enumerate(block.lines):
            cells = {detail: block.columns[place][index].strip() for detail, place in places.items()}
            try:
                require(index not in block.faults, "", block.faults.get(index, ""))
                loan = _loan(cells, mark, is_points)
                is_consistent = loans.setdefault(loan.reference, loan) == loan
                require(is_consistent, "", "An earlier row has the same reference, and another outcome.")
            except InputError as error:
                raise InputError("", f"Line {line}: {error}") from None
    outcomes = {each.defaulted for each in loans.values() if each.is_made}
    message = (
        "Loans are marked as defaulted or left blank, which means not yet known. Write no for the others."
    )
    require(outcomes != {True, None}, "", message)
    return loans


def _loan(cells: dict[str, str], mark: Mark, is_points: bool) -> LoanOutcome:
    require(cells["reference"], "", "The reference is blank.")
    is_made = _yes_or_no(cells.get("made", "yes"), "was made")
    defaulted = _yes_or_no(cells["defaulted"], "defaulted")
    require(is_made is not None, "", "It does not say whether the loan was made. Write yes or no.")
    require(is_made or not defaulted, "", "A loan that was not made cannot have defaulted.")
    score = read_number(cells.get("score", ""), mark)
    is_score = math.isnan(score) or (math.isfinite(score) if is_points else 0 <= score <= 1)
    require(is_score, "", f"The score must be {'a number of points' if is_points else 'a probability'}.")
    return LoanOutcome(
        plain_reference(cells["reference"]),
        bool(is_made),
        defaulted if is_made else None,
        None if math.isnan(score) else score,
    )


def _yes_or_no(cell: str, verb: str) -> bool | None:
    if (word := fold(cell)) in MISSING:
        return None
    answer = WORDS.get(word, yes_or_no(word.replace(",", ".")))
    require(answer is not None, "", f"Write yes or no, or 1 or 0, for whether the loan {verb}.")
    return answer
