// One applicant's page: their advice, offers, letters and returns.

import { addressOf } from "../address.js";
import { get, getAll } from "../api.js";
import { h } from "../dom.js";
import { advice, reasons } from "../explain/advice.js";
import { offersCard } from "../explain/offers.js";
import { featureOf, labelOf, time, valueOf } from "../format.js";
import { holdList } from "../letters/holds.js";
import { letterTable } from "../letters/list.js";
import { card, heading, note, table } from "../widgets.js";
import { erasingCard } from "./erasing.js";
import { returnsCard } from "./returns.js";
import { adviceTable } from "./view.js";

// Advice from an earlier release lacks these fields.
const LATER_FIELDS = { holds: [], failed_policy: [], months: null };

export async function applicantView({ models, query }) {
  const record = { ...LATER_FIELDS, ...(await get(`counterfactuals/${encodeURIComponent(query.id)}`)) };
  const model = models.find(({ id }) => id === record.model_id);
  const { records, letters, returns } = await historyOf(record);
  const button = (kind, view, query, text) =>
    h(kind, { href: addressOf(view, { model: model.id, ...query }) }, text);
  const tools = h(
    "div.actions",
    button("a.button", "explain", { advice: record.id }, "Explain them again"),
    record.status !== "already_approved" &&
      button("a.button.primary", "letter", { id: record.id }, "Write the letter"),
  );
  const main = [
    card("Advice", advice(model, record), holdList(model, record.holds)),
    offersCard(model, record),
    card("Letters", letters.length ? letterTable(letters) : note("No notice has been issued.")),
    returnsCard(model, record, letters, returns),
    records.length > 1 && card("All their advice", adviceTable(records, record.id)),
  ];
  const side = [
    record.reasons.length > 0 && card("Reasons for the decline", reasons(model, record)),
    applicationCard(model, record),
    erasingCard(record, letters),
  ];
  return [
    heading(
      `Applicant ${record.reference ?? "without a reference"}`,
      `This advice was given on ${time(record.created_at)}.`,
      tools,
    ),
    h("div.split.top", h("div.stack", main), h("div.stack", side)),
  ];
}

/** Without a reference, only the letters of this very advice are known to be the same person's. */
async function historyOf(record) {
  const { id, model_id, reference } = record;
  if (reference) {
    const lists = ["counterfactuals", "letters", "returns"].map((path) =>
      getAll(path, { model_id, reference }),
    );
    const [records, letters, returns] = await Promise.all(lists);
    return { records, letters, returns };
  }
  const letters = await getAll("letters", { counterfactual_id: id });
  const returns = await Promise.all(letters.map((letter) => getAll("returns", { letter_id: letter.id })));
  return { records: [record], letters, returns: returns.flat() };
}

function applicationCard(model, { input }) {
  const columns = [
    ["Feature", labelOf],
    ["Value", (feature) => valueOf(feature, input[feature.name]), "number"],
  ];
  const features = Object.keys(input).map((name) => featureOf(model, name));
  return h("div.compact", card("Application", table("Application", columns, features)));
}
