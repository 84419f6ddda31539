// One job in the history.

import { addressOf } from "../address.js";
import { change, discard, download, firstRows, post } from "../api.js";
import { fill, h } from "../dom.js";
import { amount, capital, count, percent, time } from "../format.js";
import { mailingSummary } from "../letters/mailings.js";
import { action, badge, callout, confirmed, note, statusBadge, statusName } from "../widgets.js";
import { jobErrorText } from "../words.js";
import { auditedNoun, filterSentence } from "./scope.js";
import { extent, isActive, progress } from "./progress.js";

/** `{element, update(job)}`. Its buttons are made anew only when the status changes. */
export function jobItem(onChange) {
  const [title, state, outcome, actions, errors] = [
    h("div"),
    h("div"),
    h("div.result"),
    h("div.actions"),
    h("div.errors"),
  ];
  let status;
  function update(job) {
    if (isActive(job)) fill(outcome, progress(job));
    if (job.status === status) return;
    status = job.status;
    fill(title, h("strong", titleOf(job)), note(`${job.model_id} · ${time(job.created_at)}`));
    fill(state, badgeOf(job));
    if (!isActive(job)) fill(outcome, outcomeOf(job));
    if (hasNoValidRow(job)) showFirstFault(job, outcome);
    fill(actions, actionsFor(job, errors, onChange), deleteButton(job, errors, onChange));
  }
  return { update, element: h("li", title, state, outcome, actions, errors) };
}

const titleOf = ({ kind, file_name }) => capital(kind) + (file_name ? ` of ${file_name}` : "");
const invalidRows = ({ kind, result }) => (kind === "batch" && result?.invalid) || 0;
const hasNoValidRow = (job) => invalidRows(job) > 0 && invalidRows(job) === job.total;

function badgeOf(job) {
  if (hasNoValidRow(job)) return badge("No valid rows", "bad");
  return invalidRows(job) ? badge("Some invalid", "warn") : statusBadge(job.status);
}

const SUMMARIES = {
  batch: (counts) =>
    Object.entries(counts)
      .filter(([, rows]) => rows)
      .map(([status, rows]) => `${status === "held" ? "Held of these" : statusName(status)}: ${amount(rows)}`)
      .join(" · "),
  calibration: ({ points, applicants }) =>
    `${count(points.length, "point")}, from ${count(applicants, "declined applicant")}`,
  audit: (result) => [
    `${result.variant} would break ${amount(result.broken)} of ` +
      `${amount(result.checked)} ${auditedNoun(result)}`,
    note(filterSentence(result)),
  ],
  mailing: mailingSummary,
  refit: ({ variants, agreement }) =>
    `${count(variants.length, "refit")}, agreeing with the live model on ${percent(agreement)} of loans`,
  report: ({ overall }) =>
    `${count(overall.applicants, "applicant")}, ${amount(overall.declined)} of them declined`,
};

function outcomeOf(job) {
  if (job.result) return SUMMARIES[job.kind]?.(job.result);
  const partial = isPartial(job) && note(`The downloads have only these ${count(job.done, "row")}.`);
  const stop = job.done ? `Stopped after ${extent(job)}.` : "Stopped before it had any result.";
  return [job.error && h("p", jobErrorText(job)), (!job.error || partial) && h("p", stop), partial];
}

const isPartial = (job) => job.kind === "batch" && job.done > 0 && job.status !== "succeeded";

async function showFirstFault(job, place) {
  const [row] = await firstRows(`batches/${job.id}/rows`, 1).catch(() => []);
  if (row) place.append(note(row.message));
}

function actionsFor(job, errors, onChange) {
  const link = (text, view) =>
    h("a.button", { href: addressOf(view, { model: job.model_id, id: job.id }) }, text);
  const name = `batch-${job.id}${isPartial(job) ? "-partial" : ""}`;
  const save = (text, format) =>
    action(text, errors, () => download(`batches/${job.id}/rows?format=${format}`, `${name}.${format}`));
  if (isActive(job)) return action("Cancel", errors, () => post(`jobs/${job.id}/cancel`).then(onChange));
  if (job.kind === "batch")
    return [
      job.done > 0 && [save("Download CSV", "csv"), save("JSON Lines", "jsonl")],
      action("Delete the upload", errors, () => deleteUpload(job, errors)),
    ];
  if (job.kind === "mailing") return link("Open the mailing", "mailing");
  if (job.status !== "succeeded") return null;
  return {
    audit: link("Review", "audit"),
    calibration: link("See the curve", "calibration"),
    refit: link("See the promise", "promise"),
    report: link("Open the report", "report"),
  }[job.kind];
}

/** A table of applicants has their names and addresses, and neither erasure nor retention reaches it. */
async function deleteUpload({ file_id, file_name }, place) {
  const effect = "The service's copy of the table is deleted. The batch's rows and its advice stay.";
  if (!(await confirmed(`Delete the upload ${file_name ?? ""}?`, effect, "Delete it"))) return;
  await discard(file_id);
  fill(place, callout("good", "The service no longer has this table."));
}

const LOSSES = {
  batch: "Its rows are deleted. Its stored advice stays, and so does an upload that you have not deleted.",
  calibration: "No promise can rest on it afterwards, the model's default promise included.",
  mailing: "The notices that it issued stay.",
  refit: "Its refits and its calibration stay.",
};

function deleteButton(job, errors, onChange) {
  async function remove() {
    const which = `${titleOf(job)}, for ${job.model_id}, started ${time(job.created_at)}.`;
    const effect = isActive(job) ? "It is stopped first." : LOSSES[job.kind];
    if (!(await confirmed("Delete this job?", [which, effect], "Delete the job"))) return;
    await change("DELETE", `jobs/${job.id}`);
    await onChange();
  }
  return action("Delete", errors, remove);
}
