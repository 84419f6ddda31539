import { addressOf } from "../address.js";
import { getAll, ifAllowed } from "../api.js";
import { bestPromise, calibrationBadge, usualCalibration } from "../calibration/choosing.js";
import { h } from "../dom.js";
import { amount, percent, time } from "../format.js";
import { badge, card, figures, heading, note, table } from "../widgets.js";
import { featuresCard, rulesCard } from "./features.js";

export async function modelsView({ model, models }) {
  const [variants, calibrations] = await Promise.all([
    ifAllowed(getAll(`models/${model.id}/variants`)),
    getAll(`models/${model.id}/calibrations`),
  ]);
  return [
    heading("Models", "What each model takes, which of its variants decides, and what it can promise."),
    models.length > 1 && listCard(models, model),
    summaryCard(model, calibrations),
    featuresCard(model),
    model.rules?.length > 0 && rulesCard(model),
    variantsCard(model, variants),
  ];
}

function listCard(models, shown) {
  const link = ({ id }) =>
    h("a", { href: addressOf("models", { model: id }), "aria-current": id === shown.id && "true" }, id);
  const columns = [
    ["Model", link],
    ["Live variant", (model) => model.live_variant],
    ["Features", (model) => amount(model.features.length), "number"],
    ["Cutoff", (model) => amount(model.cutoff), "number"],
    ["Registered", (model) => time(model.created_at), "number"],
  ];
  return card("All models", table("All models", columns, models));
}

function summaryCard(model, calibrations) {
  const usual = usualCalibration(model, calibrations);
  const most = usual && bestPromise(usual);
  const defaults = Object.entries(model.defaults).map(([name, value]) =>
    h("code", `${name} = ${JSON.stringify(value)}`),
  );
  const toCurve = h(
    "a",
    { href: addressOf("calibration", { model: model.id }) },
    most ? `Promises up to ${percent(most)}` : "No promise yet",
  );
  return card(
    [model.id, h("a.button", { href: addressOf("explain", { model: model.id }) }, "Explain an applicant")],
    figures(
      ["Live variant", model.live_variant, `File ${model.file_id.slice(0, 12)}`],
      ["Cutoff", amount(model.cutoff), `Probability of class ${model.favorable_class}`],
      [
        "Search",
        model.search === "gradient" ? "Gradient" : "Gradient-free",
        model.reference_file_id ? "With reference data" : "No reference data",
      ],
      ["Calibration", calibrationBadge(usual ?? calibrations[0]), toCurve],
    ),
    defaults.length > 0 && h("p.chips", h("span.note", "Defaults"), defaults),
  );
}

function variantsCard(model, variants) {
  if (!variants) return card("Variants", note("Variants are shown to a manage key only."));
  const role = ({ live, weight }) =>
    live ? badge("Live", "good") : weight ? badge("Retrain") : badge("Candidate", "warn");
  const audit = ({ name }) =>
    h(
      "a",
      { href: addressOf("jobs", { model: model.id, variant: name }), "aria-label": `Audit ${name}` },
      "Audit",
    );
  const columns = [
    ["Name", (variant) => h("strong", variant.name)],
    ["Role", role],
    ["File", (variant) => h("code", { title: variant.file_id }, variant.file_id.slice(0, 12))],
    ["Weight", (variant) => amount(variant.weight), "number"],
    ["Added", (variant) => time(variant.created_at), "number"],
    ["Before promotion", (variant) => !variant.live && audit(variant), "number"],
  ];
  const ranked = variants.toSorted((a, b) => b.live - a.live || !b.weight - !a.weight);
  return card(
    ["Variants", badge(amount(variants.length))],
    note("Retrains judge the advice. A candidate has no weight, and waits for an audit and a promotion."),
    table("Variants", columns, ranked),
  );
}
