"""Print an answer for the lender, with its scores in the lender's own terms."""

from collections.abc import Mapping, Sequence
from decimal import ROUND_FLOOR, Context
from typing import Any

from rich.table import Column, Table

from app.cli.output import console, percent, say, warn

Json = Mapping[str, Any]

# The kind of retrain that a promise from refits is for.
KINDS = {
    "new_loans": "It was measured as if your next retrain had new loans.",
    "all_loans": "It is for a retrain on these loans and newer ones together. One on new loans keeps less.",
}


def show_answer(answer: Json, model: Json) -> None:
    """Print an answer. `model` is the model's definition, which says what its scores mean."""
    _show_applicant(answer, model)
    if answer["counteroffers"]:
        say("Approved today:", "bold")
        console().print(_offer_table(answer["counteroffers"]))
    say(f"{answer['status']}: {answer['message']}", "bold")
    if answer["counterfactual"]:
        _show_plan(answer, answer["settings"]["tau"], model)
    if optimality := answer.get("optimality"):
        say(_proof(optimality))
    if promise := answer["promise"]:
        share, calibration = percent(promise["validity"]), promise["calibration_id"]
        say(f"On average, at least {share} of retrains approve such advice (calibration {calibration}).")
        if covered := promise.get("covered_share"):
            say(f"This promise covers {percent(covered)} of the declined.")
        if promise.get("retrain_on"):
            say(KINDS[promise["retrain_on"]])
    for number, plan in enumerate(answer["alternatives"], 1):
        say(f"\nAlternative {number} ({plan['status']})", "bold")
        _show_plan(plan, answer["settings"]["tau"], model)
    if answer["reasons"]:
        say("\nReasons for the decline", "bold")
    for number, reason in enumerate(answer["reasons"], 1):
        say(f"{number}. {reason['text']} [{_effect(reason, model)}]")
    show_warnings(answer)
    if answer["holds"]:
        say("\nHeld: this advice must not go to the applicant", "bold")
    for hold in answer["holds"]:
        say(f"{hold['code']}: {hold['message']}")


def show_warnings(answer: Json) -> None:
    """Print the answer's warnings, except those that are shown as holds."""
    held = {hold["code"] for hold in answer["holds"]}
    for warning in answer["warnings"]:
        if warning["code"] not in held:
            warn(warning["message"])


def _show_applicant(answer: Json, model: Json) -> None:
    score, tier = _score(answer["input_score"], model), answer["settings"].get("tier")
    meaning = f", the probability of class {name}" if (name := model.get("unfavorable_class")) else ""
    needed = f"{answer['approved_when'].replace('_', ' ')} {answer['cutoff']:g}"
    aim = f"the tier {tier}" if tier else "approval"
    say(f"The applicant scores {score}{meaning}, and {aim} takes {needed}.")
    if model.get("tiers"):
        say(f"Tier of this score: {answer['input_tier'] or 'none'}.")
    if answer["failed_policy"]:
        say(f"Failed policy: {', '.join(answer['failed_policy'])}.")


def _show_plan(plan: Json, tau: float, model: Json) -> None:
    if plan["changes"]:
        console().print(_table(plan))
    facts = [f"Score {_score(plan['score'], model)}"]
    if plan["tier"]:
        facts.append(f"tier {plan['tier']}")
    facts += [f"risk {plan['risk']:.4g} against τ = {tau:g}", f"cost {plan['cost'] or 0:.3g}"]
    if months := plan["months"]:
        facts.append(f"after {months} month{'s' * (months != 1)}")
    say(f"{', '.join(facts)}.")


def _proof(optimality: Json) -> str:
    if optimality["proved"]:
        return "Proved: no cheaper advice exists."
    # A lower bound is rounded down, or it would claim more than was proved.
    bound = Context(3, ROUND_FLOOR).create_decimal(optimality["lower_bound"])
    return f"Not proved to be the cheapest. No advice can cost less than {bound:g}."


def _table(plan: Json) -> Table:
    has_ranges = any(change["range"] for change in plan["changes"])
    ranges = ["Range" if plan["ranges_proved"] else "Range (sampled)"] * has_ranges
    numbers = (Column(heading, justify="right", overflow="fold") for heading in ("Now", "Goal", *ranges))
    table = Table(Column("Feature", overflow="fold"), *numbers, Column("Advice", overflow="fold"))
    for change in plan["changes"]:
        cells = [change["feature"], _cell(change["before"]), _cell(change["after"])]
        table.add_row(*cells, *[_range(change["range"])] * has_ranges, change["text"])
    return table


def _offer_table(offers: Sequence[Json]) -> Table:
    """Return the counteroffers as a table, without the columns that none of them has."""
    columns = {
        "Amount": [_cell(offer["amount"]) for offer in offers],
        "Months": [_cell(offer["term_months"]) for offer in offers],
        "Down": [_cell(offer["down_payment"]) if offer["down_payment"] else "" for offer in offers],
        "Rate": [f"{100 * offer['apr']:g}%" for offer in offers],
        "A month": [f"{offer['monthly_payment']:,.2f}" for offer in offers],
        "In all": [f"{offer['total_repayment']:,.2f}" for offer in offers],
        "Tier": [offer["tier"] or "" for offer in offers],
    }
    columns = {heading: cells for heading, cells in columns.items() if any(cells)}
    table = Table(*(Column(heading, justify="right", overflow="fold") for heading in columns))
    for cells in zip(*columns.values(), strict=True):
        table.add_row(*cells)
    return table


def _effect(reason: Json, model: Json) -> str:
    if reason["direction"] == "policy":
        return f"policy {reason['code']}"
    features = ", ".join(reason["features"])
    name = features if reason["code"] == features else f"{reason['code']} ({features})"
    verb = "raises" if model.get("unfavorable_class") else "lowers"
    return f"{name} {verb} the score by {_score(reason['impact'], model)}"


def _score(score: float, model: Json) -> str:
    return f"{round(score, 2):g} points" if model["output"] == "points" else f"{score:.3f}"


def _range(ends: Json | None) -> str:
    return f"{_cell(ends['min'])} to {_cell(ends['max'])}" if ends else ""


def _cell(value: object) -> str:
    if value is None:
        return "missing"
    return f"{value:,.10g}" if isinstance(value, int | float) else str(value)
