"""Decide whether the counts of an audit pass. The promotion gate and `trex audit` both ask here."""

from core.errors import Fault

USUAL_MIN_VALIDITY = 0.95


def broken_limit(
    checked: int, broken: int, unscorable: int, min_validity: float | None, max_unscorable: float | None
) -> Fault | None:
    """Return the limit that the counts miss, or None if they pass. There must be at least one record.

    Advice that the variant cannot score counts as broken, unless `max_unscorable` allows a share of it.
    """
    records, least = checked + unscorable, USUAL_MIN_VALIDITY if min_validity is None else min_validity
    unscored = f"could not score {unscorable:,} of {records:,} pieces of advice"
    if max_unscorable is not None and unscorable / records > max_unscorable:
        share = f"That share of {unscorable / records:.6g} is above {max_unscorable:g}."
        return Fault("max_unscorable", f"The variant {unscored}. {share}")
    judged = records if max_unscorable is None else checked
    validity = (checked - broken) / judged if judged else 0.0
    if validity >= least:
        return None
    also = f" It {unscored}, which count as broken." if judged > checked else ""
    message = f"The variant breaks {broken:,} of {checked:,} pieces of advice.{also}"
    return Fault("min_validity", f"{message} Its validity of {validity:.6g} is below {least:g}.")
