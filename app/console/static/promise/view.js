// What a model promises by default, and the job that gets a promise from a table of past loans.

import { reload } from "../address.js";
import { get, getAll } from "../api.js";
import { pointFor } from "../calibration/choosing.js";
import { h } from "../dom.js";
import { amount, count, labelsOf, percent } from "../format.js";
import { isActive, watch } from "../jobs/progress.js";
import { linkIfOpen } from "../access.js";
import { action, card, figures, heading, note, sentences } from "../widgets.js";
import { plain } from "../words.js";
import { isStopped, promiseWarnings, resumeOffer, switchOff, undoOffer } from "./defaults.js";
import { backtestCard, groupsCard } from "./evidence.js";
import { starterCard } from "./starter.js";

const RENEWAL_POLL_MS = 2000;
const KINDS = {
  new_loans: "It was measured as if your next retrain had new loans.",
  all_loans: "It is for a retrain on these loans and the newer ones together. One on new loans keeps less.",
};

export async function promiseView({ model, signal, mayManage }) {
  const jobs = async (kind) => (mayManage ? (await get("jobs", { model_id: model.id, kind })).items : []);
  const [calibrations, refits, [renewal]] = await Promise.all([
    getAll(`models/${model.id}/calibrations`),
    jobs("refit"),
    jobs("calibration"),
  ]);
  // An attempt that failed leaves the evidence of the last one that did not.
  const [refit, finished] = [refits[0], refits.find(({ status }) => status === "succeeded")];
  const isPending = model.warnings.some(({ code }) => code === "promise_pending");
  const running = [refit, isPending && renewal].find((job) => job && isActive(job));
  if (isPending && !running) setTimeout(() => signal.aborted || reload(), RENEWAL_POLL_MS);
  const work = running
    ? card(
        isPending ? "Renewing the promise" : "Getting a promise",
        note("It takes a minute or so, and goes on if you close this page."),
        watch(running, signal),
      )
    : mayManage && !isPending && starterCard(model, refit);
  const backing = calibrations.find(({ current, backs_default }) => current && backs_default);
  const curve = linkIfOpen("calibration", { model: model.id }, "Calibration", "a.button");
  return [
    heading("Promise", "How often advice still holds after the model is retrained.", curve),
    undoOffer(model),
    h(
      "div.split.top",
      h(
        "div.stack",
        presentPromise(model, calibrations, finished, mayManage),
        backing &&
          groupsCard(backing.result, pointFor(backing.result.points, model.defaults.target_validity)),
        backtestCard(finished?.result.backtest),
      ),
      work,
    ),
  ];
}

function presentPromise(model, calibrations, refit, mayManage) {
  const title = "This model's promise";
  const link = (text, query) => linkIfOpen("calibration", { model: model.id, ...query }, text, "a.button");
  const canPick = mayManage && calibrations.some(({ current }) => current);
  if (!model.defaults.target_validity)
    return card(
      title,
      h("p", "By default, its advice carries no promise about retraining."),
      canPick && [
        note("It has a calibration, from which you can pick one at once."),
        h("div.actions", link("Pick a promise")),
      ],
    );
  const calibration = calibrations.find(({ current, backs_default }) => current && backs_default);
  const errors = h("div.errors");
  return card(
    title,
    calibration && !isStopped(model)
      ? findings(model, calibration)
      : h("p", `Its promise of ${percent(model.defaults.target_validity)} is not in force.`),
    calibration && calibration.id === refit?.result?.calibration_id && refitNotes(model, refit.result),
    promiseWarnings(model),
    mayManage && resumeOffer(model),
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
      ["Measured", percent(point.validity), "The promise is its lower bound"],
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
