// Why a letter must not go out, with the way to the place where each cause is corrected.

import { addressOf } from "../address.js";
import { linkIfOpen } from "../access.js";
import { callout, note } from "../widgets.js";
import { warningText } from "../words.js";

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

export function holdList(
  model,
  holds,
  lead = "The letter is held: this advice must not go to the applicant.",
) {
  if (!holds.length) return null;
  function item(hold) {
    const [view, text] = REMEDIES[hold.code] ?? [];
    const query = { model: model.id };
    const isElsewhere = view && !location.hash.startsWith(addressOf(view, query));
    return callout("warn", warningText(hold, model), isElsewhere && [" ", linkIfOpen(view, query, text)]);
  }
  return [note(lead), holds.map(item)];
}
