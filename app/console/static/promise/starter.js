// The form that gets a promise from a table of past loans.

import { addressOf, reload } from "../address.js";
import { post } from "../api.js";
import { USUAL_PROMISE } from "../calibration/choosing.js";
import { columnOptions, groupsField, numberField, selectField } from "../controls.js";
import { h } from "../dom.js";
import { percent, time } from "../format.js";
import { goodValueField } from "../good-value.js";
import { keptForm } from "../kept-form.js";
import { tableField } from "../table-field.js";
import { callout, card, form, note } from "../widgets.js";
import { NAMES, jobErrorText } from "../words.js";

const RETRAINS = [
  ["new_loans", "New loans only"],
  ["all_loans", "These loans and newer ones"],
];

/** `last` is the model's latest refit job, if it has had one. */
export function starterCard(model, last) {
  return card(
    model.defaults.target_validity ? "Get a new promise" : "Get a promise",
    note("The model is fitted anew on samples of your past loans, and these refits judge its advice."),
    last?.error && callout("bad", `The attempt of ${time(last.created_at)} failed. ${jobErrorText(last)}`),
    last?.result?.best_promise && offer(model, last.result),
    last?.status === "cancelled" && note(`The attempt of ${time(last.created_at)} was cancelled.`),
    keptForm(model, "promise", () => starterForm(model)),
  );
}

/** The last job could not reach its promise. Its calibration still gives a lower one. */
const offer = (model, { best_promise: best, calibration_id: id }) => [
  callout(
    "warn",
    `The best within reach was ${percent(best.validity)}, ` +
      `for ${percent(best.covered_share)} of the declined.`,
  ),
  h(
    "div.actions",
    h("a.button", { href: addressOf("calibration", { model: model.id, id }) }, "See the offer"),
  ),
];

function starterForm(model) {
  const body = { model_id: model.id, promise: model.defaults.target_validity ?? USUAL_PROMISE };
  let columns = {};
  function fieldsFor(names, fileId) {
    const isFeature = (name) => model.features.some((feature) => feature.name === name);
    const others = names.filter((name) => !isFeature(name) && name !== model.score_column);
    columns = {
      label: others.includes(model.label) ? model.label : others.length === 1 ? others[0] : undefined,
    };
    if (!others.length)
      return callout("warn", "This table has only features, and no column with the outcome.");
    const good = goodValueField(columns, fileId, model.favorable_value);
    const outcome = { label: NAMES.get("leave_out"), hint: "How each loan turned out." };
    return [
      h(
        "div",
        { oninput: good.refresh },
        selectField(columns, "label", columnOptions(others, "Choose…"), outcome),
      ),
      good.element,
      selectField(columns, "date_column", columnOptions(others), {
        hint: "With dates, the promise is also tested on your past.",
      }),
      h("details", h("summary", "Make it hold in every group"), groupsField(columns, names)),
    ];
  }
  const loans = tableField("Table of past loans", model, { fieldsFor });
  async function start() {
    const file_id = await loans.fileId();
    if (!columns.label) throw new Error("Choose the column that says how each loan turned out.");
    if (columns.favorable_value === undefined) throw new Error("Choose the value of a good loan.");
    await post("refits", { ...body, ...columns, file_id });
    reload();
  }
  const hint = "The share of retrains that are to approve the advice. A higher one asks more of applicants.";
  return form(
    "Get the promise",
    start,
    loans.elements,
    selectField(body, "retrain_on", RETRAINS),
    numberField(body, "promise", { factor: 100, min: 1, max: 99.9, required: true, hint }),
  );
}
