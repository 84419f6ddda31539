import { addressOf, go } from "../address.js";
import { change, get, getAll } from "../api.js";
import { calibrationBadge, usualCalibration } from "../calibration/choosing.js";
import { h } from "../dom.js";
import { amount, count, formatter, listed, percent, settingsInWords, time } from "../format.js";
import { isStopped } from "../promise/defaults.js";
import { scoringOf } from "../scoring.js";
import { action, callout, card, confirmed, figures, heading, note, table, warnings } from "../widgets.js";
import { featuresCard, policyCard, rulesCard } from "./definition.js";
import { revisionsCard } from "./revisions.js";
import { variantsCard } from "./variants.js";

const REVISIONS_READ = 11;

export async function modelsView({ model, models, mayManage }) {
  const [variants, calibrations, revisions] = await Promise.all([
    mayManage && getAll(`models/${model.id}/variants`),
    getAll(`models/${model.id}/calibrations`),
    model.revision > 1 && get(`models/${model.id}/revisions`, { limit: REVISIONS_READ }),
  ]);
  return [
    heading(
      "Models",
      "What each model takes, which of its variants decides, and what it can promise.",
      mayManage && h("a.button", { href: addressOf("add", { model: model.id }) }, "Add a model"),
    ),
    summaryCard(model, calibrations, mayManage),
    featuresCard(model),
    model.policy?.length > 0 && policyCard(model),
    model.rules?.length > 0 && rulesCard(model),
    variantsCard(model, variants),
    revisions && revisionsCard(model, revisions),
    models.length > 1 && listCard(models, model),
  ];
}

function listCard(models, shown) {
  const link = ({ id }) =>
    h("a", { href: addressOf("models", { model: id }), "aria-current": id === shown.id && "true" }, id);
  const columns = [
    ["Model", link],
    ["Live variant", (model) => model.live_variant],
    ["Approves", (model) => `${scoringOf(model).name} ${scoringOf(model).rule}`],
    ["Features", (model) => amount(model.features.length), "number"],
    ["Registered", (model) => time(model.created_at), "number"],
  ];
  return card("All models", table("All models", columns, models));
}

function summaryCard(model, calibrations, mayManage) {
  const link = (view, text, kind = "a") => h(kind, { href: addressOf(view, { model: model.id }) }, text);
  const { name, rule } = scoringOf(model);
  const { target_validity: validity } = model.defaults;
  const isHeld =
    !isStopped(model) && calibrations.some(({ current, backs_default }) => current && backs_default);
  const defaults = settingsInWords(model.defaults).map((words) => h("span", words));
  const tiers = model.tiers?.map((tier) => `${tier.name} (${scoringOf(model, tier.cutoff).rule})`) ?? [];
  const unreviewed = model.features.filter(({ reviewed }) => reviewed === false).length;
  const errors = h("div.errors");
  const tools = [
    mayManage && action("Remove", errors, () => remove(model), { "aria-label": `Remove ${model.id}` }),
    mayManage && link("edit", "Edit", "a.button"),
    link("explain", "Explain an applicant", "a.button"),
  ];
  return card(
    [model.id, h("div.actions", tools)],
    errors,
    figures(
      ["Live variant", model.live_variant, `Revision ${model.revision}, file ${model.file_id.slice(0, 12)}`],
      [name, rule, meaning(model)],
      [
        "Promise",
        isHeld ? percent(validity) : validity ? "Not in force" : "None",
        validity ? link("promise", "See the promise") : mayManage && link("promise", "Get a promise"),
      ],
      mayManage && [
        "Calibration",
        calibrationBadge(usualCalibration(model, calibrations) ?? calibrations[0]),
        calibrations.length > 0 && link("calibration", "See the curve"),
      ],
    ),
    tiers.length > 0 && note(`Tiers: ${listed(tiers)}.`),
    model.parity && note(paritySentence(model.parity)),
    mayManage && defaults.length > 0 && h("p.chips", h("span.note", "Defaults"), defaults),
    unreviewed > 0 &&
      callout(
        "warn",
        `${count(unreviewed, "feature")} not reviewed. Advice that changes one gets no letter.`,
      ),
    warnings(model.warnings.filter(({ code }) => code !== "no_promise")),
  );
}

async function remove({ id }) {
  const effect =
    "Its revisions, variants and promise go with it. A model that has stored advice cannot be removed.";
  if (!(await confirmed(`Remove ${id}?`, effect, "Remove the model"))) return;
  await change("DELETE", `models/${id}`);
  go("models", {}, callout("good", `Removed ${id}.`));
}

function meaning({ output, unfavorable_class, favorable_classes, favorable_class }) {
  if (output === "points") return "To be approved";
  return `Probability of class ${unfavorable_class ?? favorable_classes?.join(" or ") ?? favorable_class}`;
}

const upTo = formatter({ maximumSignificantDigits: 1, roundingMode: "ceil" });

function paritySentence({ rows, max_difference: most, decisions_changed: changed }) {
  const difference = `differ by at most ${upTo(most)}, which changes ${count(changed, "decision")}`;
  return `On ${count(rows, "row")}, its scores and yours ${most ? difference : "are the same"}.`;
}
