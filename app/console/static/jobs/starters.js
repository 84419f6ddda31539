// The forms that start jobs.

import { go } from "../address.js";
import { post, upload } from "../api.js";
import { h } from "../dom.js";
import { SOURCES } from "../format.js";
import { card, field, form, note, select } from "../widgets.js";

const checkbox = (checked) => h("input", { type: "checkbox", checked });
const choice = (box, text) => h("label.choice", box, text);

export function batchStarter(model, onStart) {
  const applicants = applicantsField(model);
  const [column, store] = [h("input", { autocomplete: "off" }), checkbox(model.defaults.store ?? true)];
  async function start() {
    const options = { reference_column: column.value.trim() || null, store: store.checked };
    await post("batches", { model_id: model.id, file_id: await applicants.fileId(), ...options });
    await onStart();
  }
  const fields = [
    applicants.elements,
    field("Column with your ids (optional)", column),
    choice(store, "Store the advice, for later audits"),
  ];
  return card(
    "Explain a file",
    note("Advice for every row, by the model's defaults."),
    form("Start batch", start, fields),
  );
}

export function calibrationStarter(model, variants, onStart) {
  const applicants = applicantsField(model);
  const variant = variantSelect(variants, model.live_variant);
  const usual = model.defaults.source ?? "neighborhood";
  const source = select(
    [...new Set(["neighborhood", "variants", usual])].map((name) => [name, SOURCES[name] ?? name]),
    usual,
  );
  async function start() {
    const options = { variant: variant.value, source: source.value };
    await post("calibrations", { model_id: model.id, file_id: await applicants.fileId(), ...options });
    await onStart();
  }
  const fields = [
    applicants.elements,
    h("div.pair", field("As if live", variant), field("Scores from", source)),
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
  if (!others.length)
    return card(
      "Audit",
      lead,
      note("There is only the live variant. Add one with ", h("code", "trex variants add"), "."),
    );
  const variant = variantSelect(others, named ?? others.find(({ weight }) => !weight)?.name);
  const since = h("input", { type: "date" });
  variant.toggleAttribute("data-focus", Boolean(named));
  async function start() {
    const audit = await post("audits", {
      model_id: model.id,
      variant: variant.value,
      since: since.valueAsDate,
    });
    go("audit", { model: model.id, id: audit.id });
  }
  return card(
    "Audit",
    lead,
    form("Start audit", start, field("Variant", variant), field("Only advice since (optional, UTC)", since)),
  );
}

function variantSelect(variants, chosen) {
  const role = ({ live, weight }) => (live ? " (live)" : weight ? "" : " (candidate)");
  return select(
    variants.map((variant) => [variant.name, variant.name + role(variant)]),
    chosen,
  );
}

/** A CSV to upload or, where the model has any, its reference data. */
function applicantsField(model) {
  const [file, useReference] = [
    h("input", { type: "file", accept: ".csv,.tsv,.txt,text/csv", required: true }),
    checkbox(false),
  ];
  useReference.addEventListener("change", () => (file.disabled = useReference.checked));
  return {
    elements: [
      field("CSV of applicants", file),
      model.reference_file_id && choice(useReference, "Use the model's reference data"),
    ],
    fileId: async () => (useReference.checked ? model.reference_file_id : (await upload(file.files[0])).id),
  };
}
