// Issued notices as a table.

import { addressOf } from "../address.js";
import { h } from "../dom.js";
import { LANGUAGES, day } from "../format.js";
import { badge, table } from "../widgets.js";

export function letterTable(letters, { withReference = false } = {}) {
  const link = (view, letter, id, text) =>
    h("a", { href: addressOf(view, { model: letter.model_id, id }) }, text);
  const columns = [
    [
      "Notice",
      (letter) => [
        link("notice", letter, letter.id, `Notice of ${day(letter.issued_on)}`),
        letter.release && [" ", badge("Released", "warn")],
      ],
    ],
    withReference && [
      "Applicant",
      (letter) => link("applicant", letter, letter.counterfactual_id, letter.reference ?? "No reference"),
    ],
    ["Language", ({ language }) => LANGUAGES[language] ?? language],
    ["Honored until", ({ honored_until }) => (honored_until ? day(honored_until) : "No commitment")],
  ];
  return table("Notices", columns.filter(Boolean), letters);
}
