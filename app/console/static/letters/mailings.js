// A mailing issues the notices of a whole batch. This has the form that starts one, and its page.

import { addressOf, go } from "../address.js";
import { download, firstRows, get, post } from "../api.js";
import { checkField, selectField } from "../controls.js";
import { fill, h } from "../dom.js";
import { LANGUAGES, amount, count, time } from "../format.js";
import { isActive, unfinished, watch } from "../jobs/progress.js";
import { keptForm } from "../kept-form.js";
import { latest } from "../latest.js";
import {
  action,
  card,
  confirmed,
  failure,
  figures,
  form,
  heading,
  note,
  sentences,
  table,
} from "../widgets.js";
import { nameOf, warningText } from "../words.js";
import { columnFields } from "./columns.js";
import { creditReportFields } from "./fields.js";

const ROWS_SHOWN = 50;
const NO_REPORT =
  "The notices name no credit report, unless the file has a column for the agency. " +
  "If your decision used one, the law asks for it.";

export const mailingSummary = ({ issued, already_issued, held }) =>
  `${amount(issued)} issued, ${amount(already_issued)} issued before, ${amount(held)} held`;

/** `batches` are the model's latest, newest first. */
export function mailingStarter(model, batches) {
  const usable = batches.filter(({ status }) => status === "succeeded");
  const toJobs = h("a", { href: addressOf("jobs", { model: model.id }) }, "Explain a file");
  const lead = note(
    toJobs,
    " that has the applicants' names and addresses. Each decline in it then gets its notice.",
  );
  const ids = usable.map(({ id }) => id);
  const make = () => mailingForm(model, usable);
  return card("Mail a batch", lead, ids.length > 0 && keptForm(model, "mailing", make, ids));
}

function mailingForm(model, usable) {
  const [body, columns] = [{ batch_id: usable[0].id }, h("div.fields.wide")];
  const showColumns = latest(async () => {
    delete body.columns;
    const [row] = await firstRows(`batches/${body.batch_id}/rows`, 1).catch((error) => [{ error }]);
    if (row?.error) return void fill(columns, failure(row.error, showColumns));
    const names = [...Object.keys(row?.columns ?? {}), ...model.features.map(({ name }) => name)];
    fill(columns, columnFields(body, names));
  });
  async function start() {
    const effects = [
      "Each notice is stored, and counts as sent. An applicant who already has one gets no second.",
      !body.credit_report?.agency && !body.columns?.agency_name && NO_REPORT,
    ];
    if (!(await confirmed("Issue the notices of this batch?", effects, "Issue them"))) return;
    go("mailing", { model: model.id, id: (await post("mailings", body)).id });
  }
  showColumns();
  const option = (job) => [
    job.id,
    `${job.file_name ?? "Batch"}, ${count(job.total, "row")}, ${time(job.created_at)}`,
  ];
  const languages = [[undefined, "That of the advice"], ...Object.entries(LANGUAGES)];
  const fields = [
    h("div", { oninput: showColumns }, selectField(body, "batch_id", usable.map(option))),
    selectField(body, "language", languages, { hint: "A row's own language comes first." }),
    h("details", h("summary", "Choose the columns"), columns),
    creditReportFields(
      body,
      note("Each row's score, its date and its key factors come from the file's columns."),
    ),
  ];
  return form("Start mailing", start, fields);
}

export async function mailingView({ models, query, signal }) {
  const job = await get(`mailings/${encodeURIComponent(query.id)}`);
  const back = h("a.button", { href: addressOf("letters", { model: job.model_id }) }, "All letters");
  const title = heading(
    "Mailing",
    `Started ${time(job.created_at)}${job.file_name ? `, on ${job.file_name}` : ""}.`,
    back,
  );
  if (isActive(job)) return [title, card("Issuing the notices", watch(job, signal))];
  if (!job.result && !job.done) return [title, unfinished(job)];
  const held = await firstRows(`mailings/${job.id}/rows?status=held`, ROWS_SHOWN);
  const model = models.find(({ id }) => id === job.model_id);
  return [title, !job.result && unfinished(job), resultCard(job), held.length > 0 && heldCard(model, held)];
}

/** A mailing that was stopped has no result, but the notices that it issued still have to be sent. */
function resultCard({ id, result }) {
  const errors = h("div.errors");
  const printing = { duplex: true };
  const save = (text, part, query, name) =>
    action(text, errors, () => {
      const search = new URLSearchParams({ ...query, ...(part === "document" && printing) });
      return download(`mailings/${id}/${part}?${search}`, `mailing-${id}${name}`);
    });
  const source = ([detail, names]) => `${nameOf(detail)}: ${names.join(" + ")}`;
  return card(
    "Result",
    result && [
      figures(
        ["Issued", amount(result.issued), "New notices"],
        ["Issued before", amount(result.already_issued), "Not among the new ones"],
        ["Held", amount(result.held), "They got no notice"],
        ["Approved", amount(result.approved), "No notice is due"],
      ),
      note(`These columns were read. ${Object.entries(result.columns).map(source).join("; ")}.`),
    ],
    checkField(printing, "duplex", { label: "For two-sided printing, begin each notice on a new sheet" }),
    errors,
    h(
      "div.actions",
      result?.issued !== 0 && [
        save("New notices as one PDF", "document", { only_new: true }, ".pdf"),
        save("New notices as a ZIP", "document", { only_new: true, format: "zip" }, ".zip"),
      ],
      result?.already_issued > 0 && save("All notices as one PDF", "document", {}, "-all.pdf"),
      save("Every row as CSV", "rows", { format: "csv" }, ".csv"),
    ),
  );
}

function heldCard(model, rows) {
  const who = ({ reference, name, row }) => [reference, name].filter(Boolean).join(", ") || `Row ${row + 1}`;
  const link = (row) =>
    h("a", { href: addressOf("letter", { model: model.id, id: row.counterfactual_id }) }, who(row));
  const columns = [
    ["Applicant", (row) => (row.counterfactual_id ? link(row) : who(row))],
    ["Why it is held", ({ holds }) => sentences(holds.map((hold) => warningText(hold, model)))],
  ];
  const extent =
    rows.length === ROWS_SHOWN ? ` These are the first ${ROWS_SHOWN}; the CSV file has all.` : "";
  return card(
    "Held",
    note(`Each of these is still owed a notice. Open one to issue or release it.${extent}`),
    table("Held", columns, rows),
  );
}
