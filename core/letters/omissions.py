"""Find what keeps advice from becoming a complete legal notice.

`find_holds` makes a hold of each omission.
"""

import re
from collections.abc import Iterator

from core.letters.particulars import Creditor, CreditReport, Particulars
from core.letters.wording import Record

NOT_DECLINED = "not_declined"

# A hold's code, and the message that says what to do.
Omission = tuple[str, str]


def find_omissions(record: Record, particulars: Particulars) -> Iterator[Omission]:
    if record["status"] == "already_approved":
        yield NOT_DECLINED, "The model approves this applicant, so no notice of a decline is due. Send none."
        return
    yield from _of_creditor(particulars.creditor)
    is_us = particulars.creditor and particulars.creditor.jurisdiction == "us"
    if is_us and particulars.credit_report:
        yield from _of_credit_report(particulars.credit_report)
    if not record["reasons"]:
        yield (
            "reasons_missing",
            "A notice must give the principal reasons, and finding them takes approved past applicants to "
            "compare with. Give the model a reference_file_id if it has none, and ask for advice again.",
        )
    if not particulars.has_parity:
        yield (
            "parity_missing",
            f"The variant {record['variant']}, which gave this advice, has not been shown to give your own "
            "scores. Name a score_column of the reference data in a new revision, or add the variant again "
            "with scores_file_id and score_column. If that changes the model's scoring, ask for "
            "advice again.",
        )


def _of_creditor(creditor: Creditor | None) -> Iterator[Omission]:
    if creditor is None:
        yield (
            "creditor_missing",
            "A notice must name its creditor. Add creditor to the model in a new revision.",
        )
        return
    if not creditor.address:
        yield (
            "creditor_missing",
            "A notice must give the creditor's address. Add creditor.address in a new revision.",
        )
    if creditor.jurisdiction == "us" and not (creditor.regulator and creditor.regulator.address):
        yield (
            "regulator_missing",
            "Regulation B asks for the name and address of the federal agency that supervises you. Add "
            "creditor.regulator in a new revision.",
        )


def _of_credit_report(report: CreditReport) -> Iterator[Omission]:
    """The Fair Credit Reporting Act asks for these. A score's provider is the agency, unless one is named."""
    given = {"agency.address": bool(report.agency.address), "agency.phone": bool(report.agency.phone)}
    if report.score is not None:
        given |= {
            name: getattr(report, name) is not None for name in ("score_date", "score_min", "score_max")
        }
        in_words = [re.search(r"[^\W\d_]{3}", factor) for factor in report.key_factors]
        given["key_factors (in words, not codes)"] = bool(in_words) and all(in_words)
    if missing := [name for name, is_given in given.items() if not is_given]:
        yield (
            "credit_report_incomplete",
            "The Fair Credit Reporting Act asks for more than this credit_report has. Add "
            f"{', '.join(missing)}.",
        )
