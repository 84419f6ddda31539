// An audit: the advice that a variant would break, and then the choice to promote it.

import { addressOf, reload } from "../address.js";
import { download, firstRows, get, getAll, post } from "../api.js";
import { fill, h } from "../dom.js";
import { amount, count, percent, score, time } from "../format.js";
import {
  attempt,
  callout,
  card,
  confirmed,
  empty,
  field,
  figures,
  form,
  heading,
  note,
  statusName,
  table,
} from "../widgets.js";
import { isActive, progress } from "./item.js";

const ROWS_SHOWN = 50;
const POLL_MS = 400;

export async function auditView({ model, query, signal }) {
  const audit = await get(`audits/${encodeURIComponent(query.id)}`);
  const back = h("a.button", { href: addressOf("jobs", { model: audit.model_id }) }, "All jobs");
  const title = heading(
    audit.result ? `Audit of ${audit.result.variant}` : "Audit",
    `Started ${time(audit.created_at)}.`,
    back,
  );
  if (audit.model_id !== model.id) return [title, empty("This audit is of another model")];
  if (isActive(audit)) return [title, card("Replaying the stored advice", watch(audit, signal))];
  if (!audit.result) return [title, empty(statusName(audit.status), note(audit.error))];
  const [rows, calibrations] = await Promise.all([
    firstRows(`audits/${audit.id}/rows`, ROWS_SHOWN),
    getAll(`models/${model.id}/calibrations`),
  ]);
  return [
    title,
    summary(audit.result),
    rows.length > 0 && brokenAdvice(model, audit, rows),
    promotion(model, audit, calibrations),
  ];
}

/** Its progress. At its end, or on an error, the view is loaded again and says which. */
function watch(audit, signal) {
  const place = h("div.stack", progress(audit));
  async function poll() {
    const now = await get(`audits/${audit.id}`).catch(() => null);
    if (signal.aborted) return;
    if (!now || !isActive(now)) return reload();
    fill(place, progress(now));
    setTimeout(poll, POLL_MS);
  }
  setTimeout(poll, POLL_MS);
  return place;
}

function summary({ checked, broken, unscorable, validity, unscorable_causes: causes }) {
  return card(
    "Result",
    figures(
      ["Validity", validity === null ? "–" : percent(validity), "Still approved"],
      ["Checked", amount(checked), "Pieces of stored advice"],
      ["Would break", amount(broken), "Declined by this variant"],
      ["Unscorable", amount(unscorable), "Not among those checked"],
    ),
    !checked &&
      callout("warn", "No stored advice was checked, so this audit shows nothing. A batch can store some."),
    checked > 0 && !broken && callout("good", "This variant approves all the advice that was checked."),
    causes.map((cause) =>
      callout("warn", `${count(cause.count, "record")}, ${cause.field}: ${cause.message}`),
    ),
  );
}

function brokenAdvice(model, audit, rows) {
  const errors = h("div.errors");
  const save = () => download(`audits/${audit.id}/rows?format=csv`, `audit-${audit.id}.csv`);
  const columns = [
    ["Reference", (row) => row.reference ?? h("code", row.id)],
    [
      "Advice",
      (row) =>
        h(
          "ul.sentences",
          row.changes.map(({ text }) => h("li", text)),
        ),
    ],
    ["Given", (row) => time(row.created_at), "number"],
    ["Score then", (row) => score(row.score, row.cutoff), "number"],
    ["New score", (row) => h("strong.declined", score(row.audit_score, model.cutoff)), "number"],
  ];
  const extent =
    rows.length < audit.result.broken ? ` These are the oldest ${rows.length}; the file has all.` : "";
  return card(
    ["Advice that would break", h("button", { onclick: attempt(errors, save) }, "Download CSV")],
    note(`An applicant who followed it would score below the cutoff of ${amount(model.cutoff)}.${extent}`),
    errors,
    table("Advice that would break", columns, rows),
  );
}

function promotion(model, audit, calibrations) {
  const { variant, file_id, broken, checked } = audit.result;
  if (model.live_variant === variant) return card("Promotion", callout("good", `${variant} is live.`));
  const least = h("input.short", {
    type: "number",
    min: 0,
    max: 100,
    step: "any",
    value: 95,
    required: true,
  });
  async function promote() {
    const effect = checked
      ? `It breaks ${amount(broken)} of ${amount(checked)} pieces of advice.`
      : "No advice was checked against it.";
    if (
      !(await confirmed(
        `Make ${variant} live?`,
        `It will decide every request to ${model.id} at once. ${effect}`,
        "Promote",
      ))
    )
      return;
    const gate = checked ? { audit_id: audit.id, min_validity: least.valueAsNumber / 100 } : {};
    await post(`models/${model.id}/variants/${variant}/promote`, gate);
    reload();
  }
  const losesPromise =
    calibrations.some(({ current }) => current) && !calibrations.some((each) => each.file_id === file_id);
  return card(
    "Promotion",
    note(`${variant} would take the place of ${model.live_variant}.`),
    losesPromise &&
      callout(
        "warn",
        "It has no calibration, so requests for a promise would be refused. Calibrate it first, under Jobs.",
      ),
    form(`Promote ${variant}`, promote, checked > 0 && field("Least validity to accept, in percent", least)),
  );
}
