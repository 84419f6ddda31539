// The lender's commitment to its letters, beside what it would cost.

import { addressOf } from "../address.js";
import { numberField, write } from "../controls.js";
import { fill, h } from "../dom.js";
import { time } from "../format.js";
import { exposureSentence } from "../jobs/exposure.js";
import { callout, card, choice, note } from "../widgets.js";

const USUAL_GRACE_MONTHS = 3;

/** `audits` are the model's, newest first. */
export function honorEditor(model, definition, audits) {
  const grace = h("div.fields");
  function show() {
    const months = { min: 0, max: 120, step: 1, required: true };
    return fill(grace, definition.honor && numberField(definition.honor, "grace_months", months));
  }
  function oninput({ target }) {
    write(definition, "honor", target.checked ? { grace_months: USUAL_GRACE_MONTHS } : undefined);
    show();
  }
  const audit = audits.find(({ result }) => result?.exposure?.open_plans);
  const link = (view, query, text) => h("a", { href: addressOf(view, { model: model.id, ...query }) }, text);
  return card(
    "Commitment",
    note(
      "An applicant who follows a letter's plan and returns in time is then also assessed by the model " +
        "that gave it. Today's policy still applies. A letter that says so binds you, " +
        "even if you switch this off later.",
    ),
    choice({ checked: Boolean(definition.honor), oninput }, "Honor the plans in new letters"),
    show(),
    audit
      ? callout(
          "plain",
          exposureSentence(audit.result),
          " ",
          link("audit", { id: audit.id }, `Audit of ${time(audit.created_at)}`),
        )
      : note(
          "To see what this could cost, ",
          link("jobs", {}, "audit a retrained model"),
          " against the letters that you have issued.",
        ),
  );
}
