// The Letters view: mailings, the latest notices, and the way to the creditor and the wording.

import { addressOf } from "../address.js";
import { get } from "../api.js";
import { h } from "../dom.js";
import { time } from "../format.js";
import { callout, card, heading, note, statusBadge, table } from "../widgets.js";
import { letterTable } from "./list.js";
import { mailingStarter, mailingSummary } from "./mailings.js";

const LATEST = 20;

export async function lettersView({ model }) {
  const jobs = (kind) => get("jobs", { model_id: model.id, kind, limit: LATEST });
  const [batches, mailings, letters] = await Promise.all([
    jobs("batch"),
    jobs("mailing"),
    get("letters", { model_id: model.id, limit: LATEST }),
  ]);
  const wording = h("a.button", { href: addressOf("wording", { model: model.id }) }, "Creditor and wording");
  const notices = letters.items.length
    ? [
        note("Find an older one by its reference, under Applicants."),
        letterTable(letters.items, { withReference: true }),
      ]
    : note("No notice has been issued yet. Issue one from Explain, or many by a mailing.");
  return [
    heading("Letters", "The notices that declined applicants are sent.", wording),
    !model.creditor &&
      callout("warn", "No notice can be issued until you give your details under Creditor and wording."),
    h("div.halves.top", mailingStarter(model, batches.items), mailingsCard(model, mailings.items)),
    card("Latest notices", notices),
  ];
}

function mailingsCard(model, mailings) {
  const link = ({ id, file_name }) =>
    h("a", { href: addressOf("mailing", { model: model.id, id }) }, file_name ?? "Mailing");
  const columns = [
    ["Mailing", (job) => [link(job), note(time(job.created_at))]],
    ["Result", (job) => (job.result ? mailingSummary(job.result) : statusBadge(job.status))],
  ];
  return card(
    "Mailings",
    mailings.length ? table("Mailings", columns, mailings) : note("There has been none yet."),
  );
}
