// The upload of a table that says which loans were made, and which of them defaulted.

import { reload } from "../address.js";
import { TRYING_A_FILE_MS, discard, post } from "../api.js";
import { columnOptions, selectField } from "../controls.js";
import { h } from "../dom.js";
import { amount, count } from "../format.js";
import { tableField } from "../table-field.js";
import { callout, card, form, note, warnings } from "../widgets.js";

const COLUMNS = ["reference_column", "made_column", "defaulted_column", "score_column"];

export function outcomesCard(model) {
  let columns = {};
  function fieldsFor(names) {
    columns = {};
    return h(
      "div.pair",
      COLUMNS.map((name) => selectField(columns, name, columnOptions(names, "By its usual name"))),
    );
  }
  const outcomes = tableField("Table of outcomes", null, { fieldsFor });
  async function store() {
    const file_id = await outcomes.fileId();
    const found = await post("outcomes", { model_id: model.id, file_id, ...columns }, TRYING_A_FILE_MS);
    // Erasure does not reach an upload. One that something else relies on has to stay.
    await discard(file_id).catch(() => null);
    const summary =
      `Of ${count(found.rows, "row")}, ${amount(found.with_letter)} had a letter and ` +
      `${amount(found.approved_at_once)} were approved at once. ${amount(found.unmatched)} matched nobody.`;
    reload(callout(found.unmatched === found.rows ? "warn" : "good", summary), warnings(found.warnings));
  }
  const lead = note(
    "A row for each reference, with whether the loan was made and defaulted. It replaces an earlier one.",
  );
  return card("Outcomes", lead, form("Store the outcomes", store, outcomes.elements));
}
