"""Read a lender's policy: the conditions that an applicant must meet for approval, whatever their score."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from core.errors import inside, require
from core.features.feature import FeatureList
from core.features.labels import check_text, translated_fields
from core.features.rules import Condition, PolicyRule, conditions_from_json


def policy_from_json(entries: Sequence[Mapping[str, Any]], features: FeatureList) -> list[PolicyRule]:
    """Return the rules in the `policy` of a registration body."""
    policy: list[PolicyRule] = []
    for number, fields in enumerate(entries):
        with inside(f"policy.{number}"):
            code = fields.get("code")
            require(isinstance(code, str) and code.strip(), "code", "Give a code, such as DTI.")
            require(all(rule.code != code for rule in policy), "code", f"'{code}' is listed twice.")
            when = _conditions(fields, "when", features) if fields.get("when") else []
            then, translations = _conditions(fields, "require", features), fields.get("translations") or {}
            for field, _, text in translated_fields(translations, ("text",)):
                check_text(text, field)
            policy.append(PolicyRule(when, then, str(code), fields.get("text"), translations))
    return policy


def _conditions(fields: Mapping[str, Any], side: str, features: FeatureList) -> list[Condition]:
    """Read one side of a policy rule.

    A special value is a code and not an amount, so like a missing value it meets no condition.
    """
    return [
        replace(condition, excluded=features.features[condition.column].special_positions)
        for condition in conditions_from_json(fields, side, features)
    ]
