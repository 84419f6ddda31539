// The forms that start jobs.

import { addressOf, go } from "../address.js";
import { post } from "../api.js";
import { checkField, columnOptions, groupsField, numberField, selectField } from "../controls.js";
import { h } from "../dom.js";
import { SOURCES } from "../format.js";
import { goodValueField } from "../good-value.js";
import { keptForm } from "../kept-form.js";
import { isFrozen } from "../models/sentences.js";
import { tableField } from "../table-field.js";
import { card, field, form, note } from "../widgets.js";
import { NAMES } from "../words.js";

const APPLICANTS = "Table of applicants";
// The usual names of the column with a lender's own id for each applicant.
const ID_NAME =
  /^((app|application|applicant|customer|client|loan|case|member)\W?_?)?(id|ref|reference|no|nr|number)$/i;

export function batchStarter(model, onStart) {
  const body = { model_id: model.id, store: model.defaults.store ?? true };
  function fieldsFor(columns) {
    const others = columns.filter((name) => !model.features.some((feature) => feature.name === name));
    const usual = others.filter((name) => ID_NAME.test(name.trim()));
    body.reference_column = usual.find((name) => /ref/i.test(name)) ?? usual[0];
    const hint = "Applicants are found again by it, and their letters show it.";
    return selectField(body, "reference_column", columnOptions(others), { hint });
  }
  const applicants = tableField(APPLICANTS, model, { fieldsFor });
  async function start() {
    await post("batches", { ...body, file_id: await applicants.fileId() });
    await onStart();
  }
  const fields = [
    applicants.elements,
    checkField(body, "store", { label: "Store the advice, for letters and audits" }),
  ];
  return card(
    "Explain a file",
    note("Advice for every row, by the model's defaults."),
    form("Start batch", start, fields),
  );
}

export const reportStarter = (model) =>
  card(
    "Report",
    note("For the model's reviewers: who gets advice, at what cost, and how that differs by group."),
    keptForm(model, "report", () => reportForm(model)),
  );

function reportForm(model) {
  const body = { model_id: model.id };
  function fieldsFor(columns, fileId) {
    [body.groups, body.label] = [[], undefined];
    const others = columns.filter((name) => !model.features.some((feature) => feature.name === name));
    const good = goodValueField(body, fileId, model.favorable_value);
    const outcome = {
      label: NAMES.get("leave_out"),
      hint: "A challenger model is fitted on it, to test whether plans also make loans safer.",
    };
    const label = selectField(body, "label", columnOptions(others, "By its usual name"), outcome);
    return [groupsField(body, columns), h("div", { oninput: good.refresh }, label), good.element];
  }
  const applicants = tableField(APPLICANTS, model, { fieldsFor });
  async function start() {
    const { id } = await post("reports", { ...body, file_id: await applicants.fileId() });
    go("report", { model: model.id, id });
  }
  const sample = numberField(body, "sample", { step: 1, placeholder: "2,000" });
  return form("Start report", start, applicants.elements, sample);
}

/** It starts with the locks and the groups of the default promise, so that a new one covers them too. */
export function calibrationStarter(model, variants, named, calibrations, onStart) {
  const backing = calibrations.find(({ current, backs_default }) => current && backs_default)?.result;
  function fieldsFor(columns) {
    choices.groups = columns.filter((name) => backing?.groups?.some(({ column }) => column === name));
    const summary = h("summary", "Make it hold in every group");
    return h("details", { open: choices.groups.length > 0 }, summary, groupsField(choices, columns));
  }
  const applicants = tableField(APPLICANTS, model, { fieldsFor });
  const source = model.defaults.source ?? "neighborhood";
  const sources = [...new Set(["neighborhood", "variants", source])].map((name) => [
    name,
    SOURCES[name] ?? name,
  ]);
  const choices = {
    variant: variants.find(({ name }) => name === named)?.name ?? model.live_variant,
    source,
    withLocks: Object.keys(backing?.locks ?? {}).length > 0,
  };
  const changeable = model.features.filter((feature) => !isFrozen(feature) && !feature.derived);
  async function start() {
    const file_id = await applicants.fileId();
    const { withLocks, ...options } = choices;
    const locks = withLocks ? changeable.map(({ name }) => name) : [];
    await post("calibrations", { model_id: model.id, file_id, locks, ...options });
    await onStart();
  }
  const fields = [
    applicants.elements,
    h(
      "div.pair",
      selectField(choices, "variant", variants.map(variantOption), { label: "As if live" }),
      selectField(choices, "source", sources, { label: "Scores from" }),
    ),
    numberField(choices, "applicants", { label: NAMES.get("sample"), step: 1, min: 1, placeholder: 500 }),
    checkField(choices, "withLocks", { label: "Cover applicants who lock one feature (slower)" }),
  ];
  return card(
    "Calibrate",
    note("Measure the cost and validity of each τ."),
    form("Start calibration", start, fields),
  );
}

export function auditStarter(model, variants, named) {
  const lead = note("See what advice a variant would break.");
  const others = variants.filter(({ live }) => !live);
  if (!others.length) {
    const toModel = h("a", { href: addressOf("models", { model: model.id }) }, "Add a candidate");
    return card("Audit", lead, note("There is no other variant than the live one. ", toModel, " first."));
  }
  const first =
    others.find(({ name }) => name === named) ?? others.find(({ weight }) => !weight) ?? others[0];
  const [body, since] = [{ variant: first.name }, h("input", { type: "date" })];
  const variant = selectField(body, "variant", others.map(variantOption), { label: "Variant" });
  variant.querySelector("select").toggleAttribute("data-focus", Boolean(named));
  const fields = [
    h("div.pair", variant, field(NAMES.get("since"), since, "Optional. A day starts at 0:00 UTC.")),
    checkField(body, "promised_only", { label: "Only advice that carried a promise" }),
  ];
  const start = () => startAudit(model, { ...body, since: since.valueAsDate });
  return card("Audit", lead, form("Start audit", start, fields));
}

export async function startAudit(model, options) {
  const { id } = await post("audits", { model_id: model.id, ...options });
  go("audit", { model: model.id, id });
}

const variantOption = ({ name, live, weight }) => [
  name,
  name + (live ? " (live)" : weight ? "" : " (candidate)"),
];
