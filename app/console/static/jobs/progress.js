// A job that is under way, or that ended without a result.

import { reload } from "../address.js";
import { get, post } from "../api.js";
import { fill, h } from "../dom.js";
import { amount, percent } from "../format.js";
import { action, empty, note, statusName } from "../widgets.js";
import { jobErrorText } from "../words.js";

const POLL_MS = 400;
// What `done` and `total` count. Other kinds of job count work, which is shown as a share.
const UNITS = { batch: "rows", mailing: "rows", audit: "pieces of advice", report: "applicants" };

export const isActive = (job) => job.status === "queued" || job.status === "running";

export const extent = ({ kind, done, total }) =>
  UNITS[kind] ? `${amount(done)} of ${amount(total)} ${UNITS[kind]}` : percent(done / (total || 1));

export function progress(job) {
  const { done, total, status } = job;
  const bar = h("progress", {
    "aria-label": "Progress",
    max: total || 1,
    value: total === null ? null : done,
  });
  const waiting = status === "queued" ? "Waiting for a worker…" : "Reading the input…";
  return [bar, note(total === null ? waiting : extent(job))];
}

/** Its progress. At its end, or on an error, the view is loaded again and says which. */
export function watch(job, signal) {
  const [place, errors] = [h("div.stack", progress(job)), h("div.errors")];
  async function poll() {
    const now = await get(`jobs/${job.id}`).catch(() => null);
    if (signal.aborted) return;
    if (!now || !isActive(now)) return reload();
    fill(place, progress(now));
    setTimeout(poll, POLL_MS);
  }
  setTimeout(poll, POLL_MS);
  return [
    place,
    errors,
    h(
      "div.actions",
      action("Cancel", errors, () => post(`jobs/${job.id}/cancel`)),
    ),
  ];
}

export const unfinished = (job) => empty(statusName(job.status), job.error && note(jobErrorText(job)));
