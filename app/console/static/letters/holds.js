// Why a letter must not go out, with the way to the place where each cause is corrected.

import { addressOf } from "../address.js";
import { h } from "../dom.js";
import { callout, note } from "../widgets.js";
import { warningText } from "../words.js";

// The service lets a manager release a letter that has only these holds.
const MATTERS_OF_JUDGMENT = new Set(
  "protected_reason reasons_unchecked value_out_of_range unreviewed_feature file_no_longer_accepted".split(
    " ",
  ),
);
const WORDING = ["wording", "Edit the creditor and wording"];
const REMEDIES = {
  unreviewed_feature: ["edit", "Review the features"],
  words_missing: ["edit", "Edit the features"],
  parity_missing: ["edit", "Edit the model"],
  reasons_missing: ["edit", "Edit the model"],
  creditor_missing: WORDING,
  regulator_missing: WORDING,
  closing_missing: WORDING,
  placeholder_empty: WORDING,
};

export const canBeReleased = (holds) => holds.every(({ code }) => MATTERS_OF_JUDGMENT.has(code));

export function holdList(
  model,
  holds,
  lead = "The letter is held: this advice must not go to the applicant.",
) {
  if (!holds.length) return null;
  function item(hold) {
    const [view, text] = REMEDIES[hold.code] ?? [];
    const href = addressOf(view, { model: model.id });
    return callout(
      "warn",
      warningText(hold, model),
      view && !location.hash.startsWith(href) && [" ", h("a", { href }, text)],
    );
  }
  return [note(lead), holds.map(item)];
}
