// The choice to make an audited variant live, with all that would follow from it.

import { addressOf, reload } from "../address.js";
import { get, getAll, post } from "../api.js";
import { numberField } from "../controls.js";
import { h } from "../dom.js";
import { amount, percent } from "../format.js";
import { whileOutdated } from "../promise/defaults.js";
import { callout, card, confirmed, form, note } from "../widgets.js";
import { warningText } from "../words.js";
import { auditedNoun } from "./scope.js";

const USUAL_LEAST = 0.95;

export const isMismatched = (audit) => audit.warnings.some(({ code }) => code === "audit_mismatch");

export async function promotionCard(model, audit) {
  const { variant, checked } = audit.result;
  if (isMismatched(audit))
    return card("Promotion", note("This audit cannot support a promotion. Audit again."));
  if (model.live_variant === variant) return card("Promotion", callout("good", `${variant} is live.`));
  const gate = checked ? { audit_id: audit.id, min_validity: USUAL_LEAST } : {};
  const least = {
    label: "Least validity to accept, %",
    factor: 100,
    min: 0,
    max: 100,
    required: true,
    class: "short",
  };
  const calibrate = h("a", { href: addressOf("jobs", { model: model.id, variant }) }, "Calibrate it first");
  const { text, isLost } = await effectOnPromise(model, variant);
  return card(
    "Promotion",
    note(`${variant} would take the place of ${model.live_variant}.`),
    text && (isLost ? callout("warn", text, " ", calibrate, " to leave no gap.") : callout("good", text)),
    form(
      `Promote ${variant}`,
      () => promote(audit, gate),
      checked > 0 && numberField(gate, "min_validity", least),
    ),
  );
}

async function effectOnPromise(model, variant) {
  const calibrations = await getAll(`models/${model.id}/calibrations`);
  const own = calibrations.filter((calibration) => calibration.variant === variant);
  const validity = model.defaults.target_validity;
  if (validity && own.some(({ backs_default }) => backs_default))
    return { text: `${variant} is calibrated, so the default promise of ${percent(validity)} carries on.` };
  if (validity) {
    const loss = `The promise of ${percent(validity)} was not measured for ${variant}, and would stop.`;
    return { text: `${loss} ${whileOutdated(model)}`, isLost: true };
  }
  if (own.length || !calibrations.some(({ current }) => current)) return {};
  return { text: `${variant} has no calibration, so requests for a promise would be refused.`, isLost: true };
}

/** The page may be old, so the audit and the promise are read again before the question. */
async function promote({ id, model_id }, gate) {
  const [audit, model] = await Promise.all([get(`audits/${id}`), get(`models/${model_id}`)]);
  if (isMismatched(audit)) return reload();
  const { variant, broken, checked, validity } = audit.result;
  if (checked && validity < gate.min_validity)
    throw new Error(
      `Its validity of ${percent(validity)} is below the ${percent(gate.min_validity)} that you accept.`,
    );
  const effects = [
    `It will decide every request to ${model.id} at once.`,
    checked
      ? `It breaks ${amount(broken)} of ${amount(checked)} ${auditedNoun(audit.result)}.`
      : "No advice was checked against it.",
    checked > 0 && "Advice that the audit left out is checked first, and can still stop this.",
    ...audit.warnings.map((warning) => warningText(warning)),
    (await effectOnPromise(model, variant)).text,
  ];
  if (!(await confirmed(`Make ${variant} live?`, effects, "Promote"))) return;
  await post(`models/${model.id}/variants/${variant}/promote`, gate);
  reload();
}
