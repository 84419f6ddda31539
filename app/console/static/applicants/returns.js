// The decisions on an applicant who came back after a letter, and the form that makes one.

import { reload } from "../address.js";
import { post } from "../api.js";
import { selectField } from "../controls.js";
import { h } from "../dom.js";
import { failedPolicy } from "../explain/advice.js";
import { RowForm } from "../explain/row-form.js";
import { day, time } from "../format.js";
import { scoringOf } from "../scoring.js";
import { badge, callout, card, form, note, sentences, warnings } from "../widgets.js";
import { plain } from "../words.js";

const DECISIONS = {
  approved: ["Approved", "good"],
  honored: ["Honored", "good"],
  declined: ["Declined", "bad"],
};

/** `letters` and `returns` are the applicant's, newest first. */
export function returnsCard(model, record, letters, returns) {
  if (!letters.length)
    return card("Returns", note("A return is decided against a notice, and they have none."));
  const start = returns[0]?.input ?? record.input;
  return card(
    "Returns",
    returns.length ? returns.map((each) => decision(model, each)) : note("They have not come back yet."),
    h("details", h("summary", "Record a return"), returnForm(model, letters, start)),
  );
}

function decision(model, found) {
  const { remaining, score_now, model_now } = found;
  const { name, write, rule } = scoringOf(model, model_now.cutoff);
  const plan = found.followed ? "They followed the plan." : "They did not complete the plan.";
  return h(
    "div.stack.return",
    h(
      "p.verdict",
      badge(...(DECISIONS[found.decision] ?? [found.decision])),
      h("span", plain(found.message)),
    ),
    note(
      `${time(found.created_at)} · ${plan} ${name} that day: ${write(score_now)}, where it needed ${rule}.`,
    ),
    failedPolicy(model, found.failed_policy, "They failed"),
    found.decision === "declined" &&
      remaining.length > 0 && [
        h("h3", "What is left of the plan"),
        sentences([...new Set(remaining.map(({ text }) => text))]),
      ],
    warnings(found.warnings, model),
  );
}

function returnForm(model, letters, start) {
  const body = { letter_id: letters[0].id };
  const row = new RowForm(model.features, "input", () => row.blame());
  row.write(start);
  async function decide() {
    try {
      const found = await post("returns", { ...body, input: row.read() });
      const [verdict, tone] = DECISIONS[found.decision] ?? [found.decision, "plain"];
      reload(callout(tone, `${verdict}. ${plain(found.message)}`));
    } catch (error) {
      throw row.blame(error.errors) ? new Error("Correct the marked values.") : error;
    }
  }
  const lead = note(
    "These are the last known values. Bring each one up to date, also those that only time changes.",
  );
  const option = ({ id, issued_at, honored_until }) => [
    id,
    time(issued_at) + (honored_until ? `, honored until ${day(honored_until)}` : ""),
  ];
  const which =
    letters.length > 1 && selectField(body, "letter_id", letters.map(option), { label: "Notice" });
  return form("Decide and store", decide, lead, h("div.narrow.stack", which, row.element));
}
