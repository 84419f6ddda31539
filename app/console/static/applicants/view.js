// Find an applicant by the lender's reference. The reference itself never enters the address.

import { addressOf, go } from "../address.js";
import { get } from "../api.js";
import { fill, h } from "../dom.js";
import { time } from "../format.js";
import { badge, card, field, form, heading, note, statusBadge, table } from "../widgets.js";

const LATEST = 20;
const OWN_RECORDS =
  "Your key finds the advice that its own client asked for. That of a batch or of others needs a manage key.";

export async function applicantsView({ model, mayManage }) {
  const { items } = await get("counterfactuals", { model_id: model.id, limit: LATEST });
  const [input, matches] = [
    h("input", { type: "search", required: true, autocomplete: "off", "data-focus": true }),
    h("div"),
  ];
  async function find() {
    fill(matches);
    const found = (await get("counterfactuals", { reference: input.value.trim() })).items;
    if (!found.length)
      throw new Error("No advice was found with this reference. Check its spelling and its capital letters.");
    if (found.every(({ model_id }) => model_id === found[0].model_id))
      go("applicant", { model: found[0].model_id, id: found[0].id });
    else fill(matches, note("Several models have this reference."), adviceTable(found));
  }
  const search = form("Find", find, field("Reference", input, !mayManage && OWN_RECORDS));
  const explain = h(
    "a.button",
    { href: addressOf("explain", { model: model.id }) },
    "Explain a new applicant",
  );
  return [
    heading("Applicants", "Each applicant's advice, offers, letters and returns.", explain),
    h("div.narrow", card("Find an applicant", search, matches)),
    card("Latest advice", items.length ? adviceTable(items) : note("There is none yet.")),
  ];
}

/** Stored advice as a table. `shownId` is that of the advice which the page shows. */
export function adviceTable(records, shownId) {
  const link = ({ id, model_id, reference }) =>
    h(
      "a",
      { href: addressOf("applicant", { model: model_id, id }), "aria-current": id === shownId && "true" },
      reference ?? "No reference",
    );
  const columns = [
    ["Reference", link],
    [
      "Advice",
      ({ status, holds }) => [statusBadge(status), holds?.length > 0 && [" ", badge("Held", "warn")]],
    ],
    ["Model", (record) => record.model_id],
    ["Given", (record) => time(record.created_at), "number"],
  ];
  return table("Stored advice", columns, records);
}
