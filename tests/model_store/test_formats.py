"""The keys of stored JSON. Old rows have them, so a class may gain optional ones but never lose one."""

import pytest
from pydantic import TypeAdapter, ValidationError

from core.reports.summary import ReportResult
from core.settings import Settings
from model_store import formats
from model_store.encoding import decode, encode

SETTINGS = """theta tau source spread sigma samples seed norm method start constraints max_changes max_cost
    alternatives include_reasons timeout_ms change min max values weight"""
KEYS = {
    formats.BatchParams: f"""search file_id reference_column snapshot cutoff settings store target validity
        calibration_id caveat engine_version code message {SETTINGS}""",
    formats.BatchLayout: "features extras",
    formats.MailingParams: "batch_id columns language credit_report",
    formats.MailingLayout: "columns is_day_first",
    formats.CalibrationParams: f"snapshot settings file_id applicants engine_version {SETTINGS}",
    formats.CalibrationState: "rows taus waiting trials tallies code message",
    formats.Findings: """points applicants retrains tau cost validity validity_lower_bound robust_share
        column value measured code message""",
    formats.AuditParams: "snapshot selection fill",
    formats.TrainingParams: """file_id label favorable_class leave_out recipe numbers fingerprint live
        features rules cutoff
        objective variation hidden epochs batch_size learning_rate seed loss_weights search searches
        burn_in divergence adversarial ridge generator steps step_size threshold distance_weight
        energy_weight radius""",
    formats.ReportParams: f"""search basis file_id groups sample definition parity engine_version
        snapshot cutoff settings store target validity calibration_id caveat code message {SETTINGS}""",
    formats.ReportFacts: "census judges warnings applicants declined columns code message",
    ReportResult: """overall groups promise findings unconfirmed comparisons warnings applicants declined
        searched advised too_small declined_share declined_share_interval robust_share robust_share_interval
        cost cost_interval validity validity_interval statuses levers reasons reasons_without_advice column
        value min max feature share direction code message ratio interval reference label kind loans auc
        plans model_fall challenger_fall challenger_fall_interval steps confirmed""",
    formats.TrainingStep: "part numbers epoch twin",
}
OLD_ROW = '{"snapshot":["m","f","base","x",[["x",1.0]]],"settings":{"tau":0.3},"file_id":"y","applicants":5}'


@pytest.mark.parametrize("kind", KEYS)
def test_no_stored_key_is_lost_and_a_new_one_is_optional(kind):
    schema = TypeAdapter(kind).json_schema()
    objects = [schema, *schema.get("$defs", {}).values()]
    required, known = (
        {key for each in objects for key in each.get(part, ())} for part in ("required", "properties")
    )
    assert required <= set(KEYS[kind].split()) <= known


def test_an_old_row_gets_the_defaults_and_keeps_its_keys():
    params = decode(formats.CalibrationParams, OLD_ROW)
    assert (params.settings, params.version, params.snapshot.variant) == (Settings(tau=0.3), 1, "base")
    assert encode(params).startswith(b'{"version":1,"snapshot":["m",')
    assert decode(formats.CalibrationParams, encode(params)) == params


def test_a_row_of_an_unknown_version_is_refused():
    with pytest.raises(ValidationError, match="version"):
        decode(formats.CalibrationParams, OLD_ROW.replace("{", '{"version":2,', 1))
