"""The options of `trex register` that state what a model's file leaves out."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from typer import Option

from app.cli.output import CommandFailed
from app.cli.spec import given_options
from core.errors import Fault

Codes = Annotated[
    list[str] | None,
    Option(help="A feature's levels in the order of their codes, as home=rent,own or as home=rent:1,own:2."),
]
MissingValues = Annotated[
    list[str] | None,
    Option("--missing-value", help="A number that counts as missing, 0 for a sparse matrix, or none."),
]
SpecialCodes = Annotated[
    list[str] | None,
    Option("--special-code", help="A number that gets the points of a card's rows named Special, or none."),
]
FillValue = Annotated[float | None, Option(help="What the model is given in place of a missing value.")]
Offset = Annotated[float | None, Option(help="Added to the log-odds of class 1, or to the points.")]
BestIteration = Annotated[
    bool | None,
    Option("--best-iteration/--all-iterations", help="Which trees of an early-stopped XGBoost model count."),
]
USAGES = {
    "codes": "--codes {}=LEVEL,LEVEL,… with the levels in the order of their codes",
    "missing_values": "--missing-value NUMBER or --missing-value none",
    "fill_value": "--fill-value NUMBER or --missing-value none",
    "special_codes": "--special-code NUMBER or --special-code none",
    "offset": "--offset NUMBER",
    "best_iteration": "--best-iteration or --all-iterations",
}


def stated_scoring(
    codes: Sequence[str] | None,
    missing_values: Sequence[str] | None,
    special_codes: Sequence[str] | None,
    **others: object,
) -> dict[str, Any]:
    """Return the options as the `scoring` of a registration."""
    return given_options(
        codes=dict(map(_codes, codes)) if codes else None,
        missing_values=_numbers(missing_values, "--missing-value"),
        special_codes=_numbers(special_codes, "--special-code"),
        **others,
    )


def with_scoring(in_spec: object, stated: Mapping[str, Any]) -> dict[str, Any]:
    """Return the spec's `scoring`, overridden by the options. Features that those omit keep their codes."""
    before = in_spec if isinstance(in_spec, dict) else {}
    if inferred := before.get("inferred_codes"):
        before = before | {
            "inferred_codes": [name for name in inferred if name not in stated.get("codes", ())]
        }
    has_both = "codes" in stated and isinstance(before.get("codes"), dict)
    return {**before, **stated} | ({"codes": before["codes"] | stated["codes"]} if has_both else {})


def _codes(text: str) -> tuple[str, dict[str, float]]:
    name, _, listing = text.partition("=")
    levels = [level.strip() for level in listing.split(",")]
    if not all(levels):
        raise CommandFailed("--codes takes a feature and its levels, such as home=rent,mortgage,own.")
    if not all(":" in level for level in levels):
        return name.strip(), {level: code for code, level in enumerate(levels)}
    pairs = [level.rpartition(":") for level in levels]
    return name.strip(), {level.strip(): _number(code, "--codes") for level, _, code in pairs}


def _numbers(texts: Sequence[str] | None, option: str) -> list[float] | None:
    return [_number(text, option) for text in texts if text.casefold() != "none"] if texts else None


def _number(text: str, option: str) -> float:
    try:
        return float(text.replace("−", "-"))
    except ValueError:
        raise CommandFailed(f"{option} needs a number, and '{text}' is none.") from None


def what_to_state(omissions: Sequence[Fault]) -> str:
    """Say what the file leaves out, with the option that states each thing."""
    lines = ["Nothing is registered, because the model's file leaves something out."]
    for field, message in omissions:
        _, setting, *feature = field.split(".", 2)
        lines.append(f"- {message} Give {USAGES[setting].format(*feature)}.")
    return "\n".join([*lines, "With your own scores in the table, --score-column can find this for you."])
