from datetime import date, datetime
from typing import Annotated, Self

from pydantic import AfterValidator, BaseModel, Field, model_validator

from app.http.fields import Body, ByLanguage, Name, Paragraphs, Text
from app.models.creditor import Address, Creditor, Institution, LetterWords, Line
from core.letters.holds import Hold
from core.letters.particulars import Jurisdiction
from model_store.letters import StoredLetter

# The Fair Credit Reporting Act allows four, and the number of inquiries as a fifth.
MAX_KEY_FACTORS = 5


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("Must not be blank")
    return text


Score = Annotated[float, Field(ge=-1e9, le=1e9)]
LanguageField = Annotated[
    Text | None, Field(description="`en`, `es` or `de`. By default, that of the advice.")
]


class Recipient(Body):
    name: Line
    address: Annotated[Address, Field(min_length=1)]


class CreditReport(Body):
    """The credit report that the decision used.

    With a `score`, a US notice needs all but `score_provider`.
    """

    agency: Institution
    score: Score | None = None
    score_date: date | None = Field(None, strict=False)
    score_min: Score | None = None
    score_max: Score | None = None
    score_provider: Line | None = Field(None, description="The agency by default.")
    key_factors: list[Text] = Field(
        [], max_length=MAX_KEY_FACTORS, description="What lowered the score most, in the agency's words."
    )

    @model_validator(mode="after")
    def _score_within_its_range(self) -> Self:
        given = [each for each in (self.score_min, self.score, self.score_max) if each is not None]
        if given != sorted(given):
            raise ValueError("The score must lie between score_min and score_max")
        return self


class Release(Body):
    """Sends a letter whose holds are all matters of judgment. It needs a `manage` key."""

    note: Annotated[Paragraphs, AfterValidator(_not_blank)] = Field(
        description="Why the letter may go out. It enters the change log, so leave the "
        "applicant's details out."
    )


class Addressee(Body):
    """Whom a letter goes to, in which language, and which of their credit reports was used."""

    recipient: Recipient
    language: LanguageField = None
    credit_report: CreditReport | None = None


class LetterRequest(Addressee):
    """Stored advice, and whom it goes to."""

    counterfactual_id: Text
    release: Release | None = None


class Released(BaseModel):
    note: str
    client: str = Field(description="Whose key released the letter.")
    holds: list[Hold]


class Letter(BaseModel):
    """A notice that was issued, and counts as sent."""

    id: str
    counterfactual_id: str
    model_id: str
    reference: str | None
    language: str
    issued_at: datetime
    issued_on: date = Field(description="The date that it bears, in the creditor's time zone.")
    honored_until: date | None
    release: Released | None

    @classmethod
    def of(cls, letter: StoredLetter) -> Self:
        renamed = {"counterfactual_id": letter.advice_id, "issued_at": letter.created_at}
        return cls.model_validate(vars(letter) | renamed | {"release": letter.fields.get("release")})


class LetterPage(BaseModel):
    items: list[Letter]
    next_cursor: str | None


class PreviewRequest(Addressee):
    """`creditor` and `letter` stand in for the model's own. Without a `recipient`, a sample is shown."""

    model_id: Name | None = Field(None, description="In place of `counterfactual_id`: a synthetic applicant.")
    counterfactual_id: Text | None = None
    creditor: Creditor | None = None
    letter: ByLanguage[LetterWords] | None = None
    # A factory keeps the sample out of the schema, where it breaks the generated Java client.
    recipient: Recipient = Field(
        default_factory=lambda: Recipient(
            name="Jane Doe", address=["Street and number", "Town and postal code"]
        )
    )

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.model_id is None) == (self.counterfactual_id is None):
            raise ValueError("Give either model_id or counterfactual_id")
        return self


class Preview(BaseModel):
    """A notice that is marked as a preview. There are no documents without a creditor, or without a font."""

    holds: list[Hold] = Field(description="What would keep this letter from being issued.")
    text: str | None = None
    html: str | None = None
    pdf: str | None = Field(None, description="In base64.")


class Block(BaseModel):
    """A piece of the notice's text, which the model's `letter` can replace."""

    name: str
    description: str
    jurisdiction: Jurisdiction | None = Field(description="Null for a block of both.")
    required: bool = Field(description="False if a blank text removes the block.")
    texts: dict[str, str] = Field(description="The standard text in each language.")


class Wording(BaseModel):
    blocks: list[Block] = Field(description="In the order of the letter.")
    placeholders: dict[str, str] = Field(description="What each stands for. A text has one as `{name}`.")
