from typing import Literal

from pydantic import BaseModel, Field

from core.meanings.meaning import Changes, LoanPart, Unit


class Meaning(BaseModel):
    """An attribute that consumer lenders use. A feature names it as its `meaning`."""

    name: str
    label: str = Field(description="Its name in English, as an applicant reads it.")
    family: str
    unit: Unit
    better: Literal["higher", "lower"] | None = Field(description="The direction that lenders expect.")
    changes: Changes = Field(description="How it changes in a drafted model's plans.")
    loan: LoanPart | None = Field(description="The part of the loan that it is.")
    words: dict[str, dict[str, str]] = Field(description="Its label and sentences, by language.")


class MeaningList(BaseModel):
    items: list[Meaning]
