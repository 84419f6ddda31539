"""The blocks of a notice's text, each of which a lender can replace, and the placeholders in them.

The standard texts are in `texts/`, in a file for each language.
"""

import re
import tomllib
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

from core.errors import require
from core.letters.particulars import Jurisdiction

# `{name}`, or `{{ name }}` as other templates write it. Any other braces are plain text.
PLACEHOLDER = re.compile(r"\{\{? *([^\W\d][\w. -]*?) *\}\}?")
STANDARD_TEXT = "standard_text"
# A model without a creditor has a plain letter with these blocks. Braces are plain text in it.
PLAIN_BLOCKS = ("opening", "closing")

PLACEHOLDERS = {
    "recipient_name": "The recipient's name.",
    "reference": "Your reference for the applicant.",
    "date": "The letter's date.",
    "creditor_name": "The creditor's name.",
    "creditor_address": "The creditor's address, on one line.",
    "creditor_phone": "The creditor's phone number.",
    "creditor_contact": "The creditor's name, address and phone number, on one line.",
    "regulator_name": "The name of the agency that supervises the creditor.",
    "offer_deadline": "The last day on which a counteroffer can be accepted.",
    "honored_until": "The last day of your commitment, in a letter that makes one.",
    "agency_name": "The name of the agency whose credit report was used.",
    STANDARD_TEXT: "What the block would say if it were not replaced, so that you can add to it.",
}


class Block(NamedTuple):
    """A block `is_required` if the law asks for it, so it can be reworded and cannot be left empty."""

    description: str
    jurisdiction: Jurisdiction | None = None
    is_required: bool = False


# In the order of the letter. Facts such as addresses, reasons and steps stand beside the blocks, so that no
# rewording can lose one.
BLOCKS = {
    "title": Block("The subject line.", is_required=True),
    "salutation": Block("The greeting."),
    "opening": Block("The first paragraph."),
    "decision": Block("The action taken. Its standard text depends on the tier.", is_required=True),
    "offer_heading": Block("The heading of a counteroffer.", is_required=True),
    "offer": Block("What stands above its terms. The standard text has the amount and the deadline."),
    "offer_acceptance": Block("By when and where to accept it.", is_required=True),
    "offer_reasons_heading": Block("The heading of the reasons, after a counteroffer.", is_required=True),
    "reasons_heading": Block("The heading of the principal reasons.", is_required=True),
    "reasons": Block("A paragraph above the principal reasons."),
    "plan_heading": Block("The heading of the plan.", is_required=True),
    "plan": Block("What stands above the steps. Its standard text says how long they take."),
    "no_plan": Block("What stands in place of the steps where there is no plan."),
    "commitment_heading": Block("The heading of your commitment, with `honor`.", is_required=True),
    "commitment": Block("What you commit to, and until when.", is_required=True),
    "outlook_heading": Block("The heading of the outlook."),
    "outlook": Block("How far the plan can be relied on. Its standard text has the promise."),
    "no_offer": Block("That the letter is no offer of credit."),
    "no_other_offer": Block("What stands in its place in a letter with a counteroffer."),
    "credit_report_heading": Block("The heading of the credit report.", "us"),
    "credit_report": Block("The rights to the credit report, above the agency's address.", "us", True),
    "credit_score_heading": Block("The heading of the credit score.", "us"),
    "credit_score": Block("What a credit score is, above its figures and key factors.", "us", True),
    "ecoa_heading": Block("The heading of the statement on equal credit opportunity.", "us"),
    "ecoa": Block("That statement, above the regulator's address.", "us", True),
    "automated_decision_heading": Block("The heading of the rights after an automated assessment.", "eu"),
    "automated_decision": Block("Those rights, and how to use them.", "eu", True),
    "database_heading": Block("The heading of the database that was consulted.", "eu"),
    "database": Block("What was taken from that database, above its address.", "eu", True),
    "regulator": Block("Where to complain, above the regulator's address, if you name one.", "eu"),
    "debt_advice_heading": Block("The heading of the pointer to debt advice.", "eu"),
    "debt_advice": Block("That pointer.", "eu"),
    "contact": Block("Where to turn with questions."),
    "closing": Block("The last paragraph."),
    "signature": Block("The sign-off."),
}


@cache
def texts_of(language: str) -> dict[str, dict[str, str]]:
    """Return a language's standard `blocks`, its words for `offers`, and the `labels` of other facts.

    `beside_commitment` has the standard blocks that read differently in a letter with a commitment.
    """
    return tomllib.loads((Path(__file__).parent / "texts" / f"{language}.toml").read_text(encoding="utf-8"))


def check_block(name: str, text: str, field: str) -> None:
    """Refuse a lender's text that would print a placeholder as it is, or leave out what the law asks for."""
    for placeholder in PLACEHOLDER.findall(text):
        choices = ", ".join(f"{{{each}}}" for each in PLACEHOLDERS)
        require(placeholder in PLACEHOLDERS, field, f"{{{placeholder}}} is no placeholder. Use {choices}.")
    require(text.strip() or not BLOCKS[name].is_required, field, "A notice needs this block. Give it a text.")


def filled(text: str, values: Mapping[str, str]) -> str:
    """Replace the placeholders in one pass, so that a value is never read as one."""
    return PLACEHOLDER.sub(lambda found: values.get(found[1], found[0]), text)
