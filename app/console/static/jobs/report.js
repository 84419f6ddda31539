// A report for the model's reviewers.

import { addressOf } from "../address.js";
import { get } from "../api.js";
import { h } from "../dom.js";
import { time } from "../format.js";
import { printable } from "../printable.js";
import { card, heading } from "../widgets.js";
import { isActive, unfinished, watch } from "./progress.js";

export async function reportView({ query, signal }) {
  const job = await get(`reports/${encodeURIComponent(query.id)}`);
  const lead = `Started ${time(job.created_at)}${job.file_name ? `, on ${job.file_name}` : ""}.`;
  const back = h("a.button", { href: addressOf("jobs", { model: job.model_id }) }, "All jobs");
  if (!job.result) {
    const state = isActive(job) ? card("Trying the applicants", watch(job, signal)) : unfinished(job);
    return [heading("Report", lead, back), state];
  }
  const path = `reports/${job.id}/html`;
  const page = await printable("Report", path, [path, `report-${job.id}.html`], signal);
  return [heading("Report", lead, h("div.actions", back, page.buttons)), page.elements];
}
