// One job in the history.

import { addressOf } from "../address.js";
import { download, post } from "../api.js";
import { fill, h } from "../dom.js";
import { amount, capital, count, time } from "../format.js";
import { attempt, note, statusBadge, statusName } from "../widgets.js";

export const isActive = (job) => job.status === "queued" || job.status === "running";

export function progress({ done, total }) {
  const bar = h("progress", {
    "aria-label": "Progress",
    max: total || 1,
    value: total === null ? null : done,
  });
  return [bar, note(total === null ? "Reading the input…" : `${amount(done)} of ${amount(total)}`)];
}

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
    fill(title, h("strong", capital(job.kind)), note(time(job.created_at)));
    fill(state, statusBadge(status));
    if (!isActive(job)) fill(outcome, job.error ?? (job.result && SUMMARIES[job.kind]?.(job.result)));
    fill(actions, actionsFor(job, errors, onChange));
  }
  return { update, element: h("li", title, state, outcome, actions, errors) };
}

const SUMMARIES = {
  batch: (counts) =>
    Object.entries(counts)
      .filter(([, rows]) => rows)
      .map(([status, rows]) => `${statusName(status)}: ${amount(rows)}`)
      .join(" · "),
  calibration: ({ points, applicants }) =>
    `${count(points.length, "point")}, from ${count(applicants, "declined applicant")}`,
  audit: ({ variant, broken, checked }) =>
    `${variant} would break ${amount(broken)} of ${amount(checked)} pieces of advice`,
};

function actionsFor(job, errors, onChange) {
  const button = (text, work) => h("button", { onclick: attempt(errors, work) }, text);
  const link = (text, view) =>
    h("a.button", { href: addressOf(view, { model: job.model_id, id: job.id }) }, text);
  const save = (format) => () =>
    download(`batches/${job.id}/rows?format=${format}`, `batch-${job.id}.${format}`);
  if (isActive(job)) return button("Cancel", () => post(`jobs/${job.id}/cancel`).then(onChange));
  if (job.kind === "batch" && job.done)
    return [button("Download CSV", save("csv")), button("JSON Lines", save("jsonl"))];
  if (job.status !== "succeeded") return null;
  return { audit: link("Review", "audit"), calibration: link("See the curve", "calibration") }[job.kind];
}
