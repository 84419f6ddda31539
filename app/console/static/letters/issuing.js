// The form that issues a notice for stored advice, and releases one that is held.

import { addressOf, go } from "../address.js";
import { post } from "../api.js";
import { linesField, numberField, textField } from "../controls.js";
import { fill, h } from "../dom.js";
import { day } from "../format.js";
import { callout, card, form, note } from "../widgets.js";
import { creditReportFields } from "./fields.js";
import { holdList } from "./holds.js";

// The request that was last typed. It outlasts a change of language, and a visit to correct a hold.
let typed = {};

/** `issued` are the notices that this advice already has. With a `refusal`, its letter is held. */
export function issuingCard(model, record, { language, issued, refusal, mayManage }) {
  if (typed.counterfactual_id !== record.id) typed = { counterfactual_id: record.id };
  const [body, held, release] = [typed, h("div.stack"), {}];
  function showHolds({ holds, releasable }) {
    delete release.note;
    const hint = "Say why it may go out. This is logged, so leave the applicant's details out.";
    const releasing = mayManage
      ? textField(release, "note", {
          label: "Note to release the letter",
          hint,
          tag: "textarea",
          required: true,
        })
      : note("Someone with a manage key can release it.");
    fill(held, holdList(model, holds), releasable && releasing);
  }
  async function issue() {
    const request = { ...body, language, release: release.note ? release : undefined };
    const letter = await post("letters", request).catch((error) => {
      if (error.code !== "letter_held") throw error;
      showHolds(error);
      throw new Error("Nothing was issued.");
    });
    typed = {};
    go(
      "notice",
      { model: model.id, id: letter.id },
      callout("good", "The notice is issued, and counts as sent."),
    );
  }
  if (refusal) showHolds(refusal);
  const report = (name) => ["credit_report", name];
  const ownReport = [
    h(
      "div.pair",
      numberField(body, report("score"), { label: "Credit score" }),
      textField(body, report("score_date"), { type: "date" }),
    ),
    linesField(body, report("key_factors"), { hint: "One on each line, in the agency's words." }),
  ];
  const earlier = ({ id, issued_on }) =>
    callout(
      "warn",
      h(
        "a",
        { href: addressOf("notice", { model: model.id, id }) },
        `A notice was issued on ${day(issued_on)}`,
      ),
      ".",
    );
  return card(
    "Issue the notice",
    note("The notice adds your details and the applicant's legal rights. It is stored, and counts as sent."),
    issued.map(earlier),
    form(
      "Issue the notice",
      issue,
      textField(body, ["recipient", "name"], { label: "Applicant's name", required: true }),
      linesField(body, ["recipient", "address"], { label: "Applicant's address", required: true, rows: 3 }),
      creditReportFields(body, ownReport),
      held,
    ),
  );
}
