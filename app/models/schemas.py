from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field

from app.calibrations.notices import promise_notices
from app.http.fields import (
    MAX_LEVELS,
    WHOLE,
    Body,
    ByFeature,
    ByLanguage,
    FeatureNames,
    Level,
    Levels,
    Name,
    Paragraphs,
    Row,
    Text,
)
from app.models.creditor import Creditor, Honor, LetterWords
from app.settings.schemas import AdviceSettings
from core.answers import ApprovedWhen, Notice
from core.features.feature import MAX_WINDOW_MONTHS, Direction, Encoding, IfMissing, Kind, Period
from core.features.offer_terms import MAX_TERMS, OfferTerms
from core.features.schema import MAX_FEATURES
from core.models.formats import Format
from model_store import revisions
from model_store.models import StoredModel, Variant

MAX_RULES = 1000
MAX_CHECKS = 1000
MAX_TIERS = 100
# A stored definition without a `favorable_class` keeps the class that its file implies under this key.
OTHER_CLASS = "other_class"
# A revision that was saved with other defaults keeps their old and new values under this key.
CHANGED_DEFAULTS = "changed_defaults"


class Derived(Body):
    """How a derived feature is computed from other features. Give exactly one field."""

    ratio: FeatureNames | None = Field(None, description="The numerator and the denominator.")
    product: FeatureNames | None = None
    linear: ByFeature[float] | None = Field(None, description="A coefficient for each feature.")


ValueLabels = Annotated[dict[Text, Text], Field(max_length=MAX_LEVELS, fail_fast=True)]


class ReasonSentences(Body):
    """The lender's approved sentence for each direction of a reason. It replaces that of the `meaning`."""

    too_high: Paragraphs | None = None
    too_low: Paragraphs | None = None
    missing: Paragraphs | None = None
    level: Paragraphs | None = None


class FeatureTranslation(Body):
    """A feature's words in another language. What is left out stays as it is."""

    label: Text | None = None
    value_labels: ValueLabels | None = None
    unit: Text | None = None
    reasons: ReasonSentences | None = None


class Feature(Body):
    name: Text
    kind: Kind = "real"
    min: float | None = Field(None, description="With `max`, where advice may go.")
    max: float | None = None
    scale: float | None = Field(None, gt=0, description="The unit of cost. `max − min` by default.")
    noise: float | None = Field(None, ge=0, description="The unit that σ multiplies. `scale` by default.")
    step: float | None = Field(None, gt=0, description="A changed value is a multiple of this.")
    change: Direction = "any"
    weight: float = Field(1.0, gt=0, description="How hard the feature is to change.")
    values: Levels | None = Field(None, description="The levels of an ordinal, in order, or of a category.")
    encoding: Encoding | None = Field(None, description="How a level enters a matrix input.")
    nullable: bool = False
    special_values: Levels | None = Field(
        None, description="Codes that advice neither changes nor introduces."
    )
    derived: Derived | None = None
    model_input: bool = Field(True, description="False for a feature that only feeds derived ones or rules.")
    clip: bool = Field(False, description="Whether noise stays inside the range.")
    label: Text | None = Field(None, description="The name that an applicant reads.")
    reason_code: Text | None = Field(None, description="Features that share a code are one reason.")
    max_change: float | None = Field(None, ge=0, description="The most that it may move, in its own units.")
    max_change_share: float | None = Field(
        None, ge=0, description="The most that it may move, as a share of the applicant's own value."
    )
    per_month: float | None = Field(
        None, ge=0, description="The most that it can move in a month. It binds where a request has `months`."
    )
    ages_by: float | None = Field(None, description="What it gains in a month by itself, at no cost.")
    if_missing: IfMissing = Field("keep", description="With `ask`, advice may be to supply a missing value.")
    protected: bool = Field(False, description="True for the likes of age and sex. No plan rests on it.")
    reviewed: bool = Field(
        True, description="False in a draft. No letter is given for advice that changes it."
    )
    unit: Text | None = Field(
        None,
        description="A currency code, `percent`, `share` (0.43 reads as 43%), `months`, `years` or text. "
        "With `thousands`, a feature whose meaning is money counts thousands of the model's currency.",
    )
    value_labels: ValueLabels | None = Field(
        None, description="The words that an applicant reads for each level."
    )
    translations: ByLanguage[FeatureTranslation] | None = None
    meaning: Text | None = Field(
        None, description="An entry of `GET /v1/meanings`. It gives the feature's words in every language."
    )
    per: Period | None = Field(
        None, description="The period of an amount such as an income. It is a month by default."
    )
    follows: Paragraphs | None = Field(
        None,
        description="A formula for the value after a plan, such as `was(util) * balance / was(balance)`. "
        "A name is a feature's value after the plan, and `was(name)` the applicant's own. A name with spaces "
        "stands in quotation marks. It has `+ - * / **`, `min`, `max`, `payment(amount, apr, months)` and "
        "its inverse `apr(amount, payment, months)`, where an `apr` of 0.12 is 12%. The feature stays where "
        "the formula has no value, as after a division by zero or with a missing value.",
    )
    window_months: Annotated[int, Field(ge=1, le=MAX_WINDOW_MONTHS), WHOLE] | None = Field(
        None, description="It counts events in so many past months, and reaches 0 only by waiting that long."
    )
    min_change: float | None = Field(
        None, ge=0, description="The least that a step on it may be, in its own units."
    )
    reasons: ReasonSentences | None = None


class Condition(Body):
    min: Level | None = None
    max: Level | None = None
    values: Levels | None = None


class Rule(Body):
    """A rule between features that advice must respect.

    `linear` bounds a sum of `terms`, and `linear_change` bounds the change of that sum. `implies` requires
    `then` wherever `when` holds.
    """

    kind: Literal["linear", "linear_change", "implies"]
    terms: ByFeature[float] | None = None
    min: float | None = None
    max: float | None = None
    when: ByFeature[Condition] | None = None
    then: ByFeature[Condition] | None = None


class PolicyTranslation(Body):
    text: Paragraphs


class PolicyRule(Body):
    """A condition that an applicant must meet, whatever their score.

    A missing or special value meets no condition.
    """

    code: Text
    text: Paragraphs | None = Field(None, description="What an applicant who fails it reads.")
    when: ByFeature[Condition] | None = Field(
        None, description="Whom the rule applies to. Everyone by default."
    )
    require: ByFeature[Condition]
    translations: ByLanguage[PolicyTranslation] | None = None


class Tier(Body):
    """A named cutoff. A request's setting `tier` aims the advice at it."""

    name: Text
    cutoff: float
    apr: float | None = Field(None, description="The rate of a counteroffer in this tier, if it has its own.")


class Offers(Body):
    """The loans that the setting `counteroffers` may offer in place of the one that was asked for."""

    apr: float | None = Field(
        None, description="The yearly rate: 0.12 is 12%. No offer is made until this or a tier has one."
    )
    terms: list[Annotated[int, WHOLE]] | None = Field(
        None,
        max_length=MAX_TERMS,
        description="In months. By default the levels of the model's term, or else the term asked for.",
    )
    step: float = Field(OfferTerms.step, description="An amount is a multiple of this, or that asked for.")
    min_amount_share: float = Field(
        OfferTerms.min_amount_share, description="The least amount, as a share of that asked for."
    )
    max_payment_to_income: float | None = Field(
        None, description="The highest monthly payment, as a share of monthly income. No cap by default."
    )
    valid_days: Annotated[int, WHOLE] = Field(
        OfferTerms.valid_days, description="For how many days after a letter's date its offer stands."
    )


class Check(Body):
    """A row with the lender's own score for it."""

    input: Row
    score: float


LevelCodes = Annotated[dict[Text, float], Field(max_length=MAX_LEVELS, fail_fast=True)]


class Scoring(Body):
    """What your own code does that the model's file does not record. A `score_column` finds each setting."""

    codes: ByFeature[LevelCodes] | None = Field(
        None, description="For a feature, the number that the model is given for each level."
    )
    missing_values: list[float] | None = Field(
        None,
        max_length=20,
        description="Numbers that count as missing: -999, say, or 0 for a sparse matrix. `[]` states none.",
    )
    fill_value: float | None = Field(None, description="What the model is given in place of a missing value.")
    offset: float | None = Field(
        None,
        description="Added to the log-odds of class 1, as an `init_score` is, or to a scorecard's points.",
    )
    best_iteration: bool | None = Field(
        None, description="Whether XGBoost's trees after the best round of early stopping are left out."
    )
    special_codes: list[float] | None = Field(
        None,
        max_length=20,
        description="Numbers that get the points of a scorecard's rows named `Special`. `[]` states none.",
    )
    inferred_codes: list[Text] | None = Field(
        None,
        max_length=MAX_FEATURES,
        description="The features whose `codes` were found from scores. A variant is refused if it tells "
        "apart codes that those scores could not. Remove a feature once you have stated its true codes.",
    )


class Decision(Body):
    """What a model's scores mean, who is approved, and what an applicant may change."""

    favorable_classes: list[Text] | None = Field(
        None,
        max_length=MAX_LEVELS,
        description="In place of `favorable_class`. Their probabilities are summed.",
    )
    unfavorable_class: Text | None = Field(
        None, description="In place of `favorable_class`. A probability of at most `cutoff` is then approved."
    )
    cutoff: float = Field(
        0.5, description="The worst score that is approved: a probability between 0 and 1, or points."
    )
    output: Literal["probability", "logit", "points"] = Field(
        "probability", description="What the file gives. It is `points` by default for a scorecard."
    )
    points_to_double_odds: float | None = Field(
        None, gt=0, description="Turns points into odds for the risk. 20 by default."
    )
    tiers: list[Tier] | None = Field(None, max_length=MAX_TIERS)
    policy: list[PolicyRule] | None = Field(None, max_length=MAX_RULES)
    features: list[Feature] = Field(min_length=1, max_length=MAX_FEATURES)
    rules: list[Rule] = Field([], max_length=MAX_RULES)
    currency: Text | None = Field(None, description="The code of the currency of the model's amounts.")
    monthly_budget_share: float | None = Field(
        None,
        gt=0,
        le=1,
        description="All steps that take money together take at most this share of the applicant's income "
        "in each month of the plan. A feature needs the `meaning` income for it.",
    )
    offers: Offers | None = None
    creditor: Creditor | None = None
    honor: Honor | None = None
    letter: ByLanguage[LetterWords] | None = None
    scoring: Scoring | None = None
    label: Text | None = Field(
        None,
        description="The column of the reference file with each loan's outcome. It shows a swapped class.",
    )
    favorable_value: Level | None = Field(
        None, description="The label's value for a good loan, where its name and values do not tell."
    )
    score_column: Text | None = Field(
        None, description="The column of the reference file with the lender's own scores, for `parity`."
    )


class Definition(Decision):
    """What a revision of a model consists of."""

    favorable_class: Text | None = Field(
        None, description="A class label in the file or, where it has none, a column. Points have no class."
    )

    def stored(self) -> dict[str, Any]:
        """Return the definition as JSON data. `cutoff` and `output` are left out unless they were given."""
        names = set(Definition.model_fields) - ({"cutoff", "output"} - self.model_fields_set)
        return self.model_dump(mode="json", include=names, exclude_none=True)


class Submission(Definition):
    """A definition with what it is checked against, and the defaults of its requests."""

    defaults: AdviceSettings | None = None
    reference_file_id: Text | None = Field(None, description="An uploaded table of past applicants.")
    checks: list[Check] = Field([], max_length=MAX_CHECKS)


class Registration(Submission):
    """An uploaded model file, and what its inputs and output mean."""

    id: Name
    file_id: Text
    format: Format = "onnx"


class NewRevision(Submission):
    """A model's next definition. `defaults` and `reference_file_id` are kept where they are left out."""

    revision: Annotated[int, Field(ge=1, le=2**31), WHOLE] | None = Field(
        None,
        description="The revision that was edited. The request fails unless it is still the present one.",
    )


class ModelChange(Body):
    """A change of the model's defaults.

    The named settings are replaced, null removes one, and the others stay.
    """

    defaults: AdviceSettings


class Parity(BaseModel):
    """How the file's scores compare with the lender's own, on the rows of the reference data."""

    rows: int
    max_difference: float
    decisions_changed: int

    @classmethod
    def of(cls, variant: Variant) -> Self | None:
        """Return the comparison with the scores that a variant brought, if it brought any."""
        return cls.model_validate(variant.parity) if "rows" in (variant.parity or {}) else None


def definition_of(revision: revisions.Revision) -> dict[str, Any]:
    return {name: value for name, value in revision.fields.items() if name != CHANGED_DEFAULTS}


class Revision(Decision):
    """One of the definitions that a model has had. Revisions are numbered from 1."""

    revision: int = 1
    created_at: datetime
    favorable_class: str = Field(
        description="The class that is approved, or empty where there is no single one."
    )
    approved_when: ApprovedWhen = "at_least"
    reference_file_id: str | None = None

    @classmethod
    def fields_of(cls, revision: revisions.Revision) -> dict[str, Any]:
        definition = definition_of(revision)
        favorable_class = definition.get("favorable_class") or definition.pop(OTHER_CLASS, "")
        return definition | {
            "revision": revision.number,
            "created_at": revision.created_at,
            "favorable_class": favorable_class,
            "approved_when": "at_most" if "unfavorable_class" in definition else "at_least",
            "reference_file_id": revision.reference_file_id,
        }


class ChangedDefaults(BaseModel):
    """The defaults that were changed together with a revision. The change log has those of a PATCH."""

    revision: int
    before: AdviceSettings
    after: AdviceSettings


class RevisionPage(BaseModel):
    items: list[Revision]
    changed_defaults: list[ChangedDefaults] = []
    next_cursor: str | None


class Model(Revision):
    """A registered model at its present revision. `file_id`, `format` and `search` are its live variant's."""

    id: str
    live_variant: str
    file_id: str
    format: Format = "onnx"
    search: Literal["gradient", "gradient_free"]
    defaults: AdviceSettings
    parity: Parity | None = Field(None, description="Null unless the live file was held to a `score_column`.")
    warnings: list[Notice] = Field([], description="About the live file, and the model's promise.")

    @classmethod
    def of(cls, model: StoredModel, before: StoredModel | None = None) -> Self:
        """Show a stored model.

        Given the model `before` a change, also warn of the promises that it outdated.
        """
        own = {name: getattr(model, name) for name in ("id", "created_at", "live_variant", "defaults")}
        live = {name: getattr(model.live, name) for name in ("file_id", "format", "search")}
        parity, own_parity = model.revision.parity, Parity.of(model.live)
        found = {
            "parity": parity if parity and parity["file_id"] == model.live.file_id else own_parity,
            "warnings": [*(Notice(**each) for each in model.live.warnings), *promise_notices(model, before)],
        }
        return cls.model_validate(cls.fields_of(model.revision) | own | live | found)


class ModelPage(BaseModel):
    items: list[Model]
    next_cursor: str | None


class Example(BaseModel):
    input: Row
    synthetic: bool = Field(description="False for a row of the reference data, which needs a `manage` key.")
