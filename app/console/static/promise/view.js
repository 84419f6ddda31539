// What a model promises by default, and the job that gets a promise from a table of past loans.

import { addressOf, reload } from "../address.js";
import { get, getAll, ifAllowed, post } from "../api.js";
import { USUAL_PROMISE, pointFor } from "../calibration/choosing.js";
import { numberField, selectField, textField } from "../controls.js";
import { h } from "../dom.js";
import { amount, count, labelsOf, percent, time } from "../format.js";
import { isActive, watch } from "../jobs/progress.js";
import { tableField } from "../table-field.js";
import { action, callout, card, figures, form, heading, note, sentences } from "../widgets.js";
import { NAMES, jobErrorText, plain } from "../words.js";
import { promiseWarnings, switchOff, undoOffer } from "./defaults.js";

const RENEWAL_POLL_MS = 2000;
const KINDS = {
  new_loans: "It was measured as if your next retrain had new loans.",
  all_loans: "It is for a retrain on these loans and the newer ones together. One on new loans keeps less.",
};

export async function promiseView({ model, signal }) {
  const [calibrations, jobs] = await Promise.all([
    getAll(`models/${model.id}/calibrations`),
    ifAllowed(get("jobs", { model_id: model.id })),
  ]);
  const refit = jobs?.items.find(({ kind }) => kind === "refit");
  const isPending = model.warnings.some(({ code }) => code === "promise_pending");
  const running = jobs?.items.find(
    (job) => isActive(job) && (job === refit || (isPending && job.kind === "calibration")),
  );
  if (isPending && !running) setTimeout(() => signal.aborted || reload(), RENEWAL_POLL_MS);
  const work = running
    ? card(
        isPending ? "Renewing the promise" : "Getting a promise",
        note("It takes a minute or so, and goes on if you close this page."),
        watch(running, signal),
      )
    : jobs && !isPending && starter(model, refit);
  return [
    heading("Promise", "How often advice still holds after the model is retrained."),
    undoOffer(model),
    h("div.split", presentPromise(model, calibrations, refit, jobs !== null), work),
  ];
}

function presentPromise(model, calibrations, refit, mayManage) {
  const title = "This model's promise";
  const link = (text, query) =>
    h("a.button", { href: addressOf("calibration", { model: model.id, ...query }) }, text);
  if (!model.defaults.target_validity)
    return card(
      title,
      h("p", "By default, its advice carries no promise about retraining."),
      calibrations.some(({ current }) => current) && [
        note("It has a calibration, from which you can pick one at once."),
        h("div.actions", link("Pick a promise")),
      ],
    );
  const calibration = calibrations.find(({ current, backs_default }) => current && backs_default);
  const errors = h("div.errors");
  return card(
    title,
    calibration
      ? findings(model, calibration)
      : h("p", `Its promise of ${percent(model.defaults.target_validity)} is not in force.`),
    calibration && calibration.id === refit?.result?.calibration_id && refitNotes(model, refit.result),
    promiseWarnings(model),
    errors,
    h(
      "div.actions",
      calibration && link("See the curve", { id: calibration.id }),
      mayManage && action("Switch the promise off", errors, () => switchOff(model)),
    ),
  );
}

function findings(model, { basis, result }) {
  const { defaults } = model;
  const validity = defaults.target_validity;
  const [point, closest] = [pointFor(result.points, validity), result.points[0]];
  const judges = basis === "refits" ? "refits on your past loans" : "of your retrains";
  const covered = Object.keys(result.locks).filter((name) => pointFor(result.locks[name], validity));
  const locks = labelsOf(model, covered).join(", ");
  const ratio = closest.cost ? `${(point.cost / closest.cost).toFixed(1)} times` : "more than";
  return [
    h("p.lead", `On average, at least ${percent(validity)} of retrained models approve the advice.`),
    figures(
      ["Promised", percent(validity), "Of retrains"],
      ["Measured", percent(point.validity), `At τ = ${amount(point.tau)}`],
      ["Who gets it", percent(point.robust_share), "Of declined applicants"],
    ),
    sentences(
      [
        `It was measured on advice for ${count(result.applicants, "declined applicant")}, judged by ` +
          `${amount(result.retrains)} ${judges} that its search did not see.`,
        KINDS[result.retrain_on],
        `The advice asks for ${ratio} the change of advice that only just passes today, which holds in ` +
          `${percent(closest.validity)} of retrains.`,
        locks && `It also holds for an applicant who refuses to change any one of these: ${locks}.`,
        defaults.keep_promise
          ? "After a change of the model, the service renews it by itself."
          : "After a change of the model, requests are refused until you calibrate again.",
      ].filter(Boolean),
    ),
  ];
}

const refitNotes = (model, { family, agreement, notes }) => [
  note(`The refits (${family}) decide ${percent(agreement)} of the past loans as the live model does.`),
  notes.map((text) => note(plain(text, model))),
];

/** The last job could not reach its promise. Its calibration still gives a lower one. */
const offer = (model, { best_promise: best, calibration_id: id }) => [
  callout("warn", `The best within reach was ${percent(best.validity)}, for ${percent(best.covered_share)} of the declined.`),
  h("div.actions", h("a.button", { href: addressOf("calibration", { model: model.id, id }) }, "See the offer")),
];

function starter(model, last) {
  const body = {
    promise: model.defaults.target_validity ?? USUAL_PROMISE,
    favorable_value: model.favorable_class,
  };
  const fieldsFor = (columns) => {
    const others = columns.filter((name) => !model.features.some((feature) => feature.name === name));
    [body.label] = others;
    if (!others.length)
      return callout("warn", "This table has only features, and no column with the outcome.");
    const options = others.map((name) => [name, name]);
    return [
      selectField(body, "label", options, {
        label: NAMES.get("leave_out"),
        hint: "How each loan turned out.",
      }),
      textField(body, "favorable_value", { required: true, hint: "As that column writes it." }),
    ];
  };
  const loans = tableField("Table of past loans", model, { fieldsFor });
  async function start() {
    const file_id = await loans.fileId();
    if (!body.label) throw new Error("Choose a table that says how each loan turned out.");
    await post("refits", { ...body, model_id: model.id, file_id });
    reload();
  }
  const hint = "The share of retrains that are to approve the advice. A higher one asks more of applicants.";
  const share = numberField(body, "promise", { factor: 100, min: 1, max: 99.9, required: true, hint });
  return card(
    model.defaults.target_validity ? "Get a new promise" : "Get a promise",
    note("The model is fitted anew on samples of your past loans, and these refits judge its advice."),
    last?.error && callout("bad", `The attempt of ${time(last.created_at)} failed. ${jobErrorText(last)}`),
    last?.result?.best_promise && offer(model, last.result),
    last?.status === "cancelled" && note(`The attempt of ${time(last.created_at)} was cancelled.`),
    form("Get the promise", start, loans.elements, share),
  );
}
