// Erase what is stored about an applicant, as they may demand.

import { go } from "../address.js";
import { change } from "../api.js";
import { textField } from "../controls.js";
import { fill, h } from "../dom.js";
import { forgetApplicants } from "../explain/kept.js";
import { action, callout, card, confirmed, note } from "../widgets.js";

const CAUTION = "This cannot be undone. Check first that no law obliges you to keep the application.";
const ERASED =
  "The applicant is erased. A table that was uploaded may still have their row. " +
  "That of a batch can be deleted under Jobs.";

/** Advice without a reference is tied to no other, so only it and its own `letters` are erased. */
export function erasingCard({ id, model_id, reference }, letters) {
  const [query, column, errors] = [{ reference }, h("div.stack"), h("div.errors")];
  const extent = reference
    ? "All advice, notices, returns and outcomes with this reference are deleted, in every model."
    : "This advice is deleted, with its notices and their returns.";
  const paths = () =>
    reference
      ? [`counterfactuals?${new URLSearchParams(query)}`]
      : [...letters.map((letter) => `letters/${letter.id}`), `counterfactuals/${id}`];
  function askForColumn(error) {
    if (error.code === "reference_ambiguous")
      fill(column, textField(query, "column", { label: "Column with your ids" }));
    throw error;
  }
  async function erase() {
    if (!(await confirmed(`Erase ${reference ?? "this applicant"}?`, [extent, CAUTION], "Erase"))) return;
    for (const path of paths()) await change("DELETE", path).catch(askForColumn);
    forgetApplicants();
    go("applicants", { model: model_id }, callout("good", ERASED));
  }
  const button = action("Erase the applicant", errors, erase);
  return card("Erasure", note(extent), errors, column, h("div.actions", button));
}
