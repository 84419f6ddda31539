// The loans that may be offered in place of the one that was asked for.

import { numberField, numbersField } from "../controls.js";
import { h } from "../dom.js";
import { card, note } from "../widgets.js";

export function offersEditor(definition) {
  const number = (name, options) => numberField(definition, ["offers", name], { min: 0, ...options });
  const share = (name, placeholder) => number(name, { factor: 100, max: 100, placeholder });
  return card(
    "Counteroffers",
    note(
      "Smaller or longer loans that the model approves today. They need a feature that means the " +
        "amount of the loan, a rate here or in a tier, and a number of offers.",
    ),
    h(
      "div.fields",
      share("apr", "No offers"),
      numberField(definition.defaults, "counteroffers", { min: 0, max: 5, step: 1, placeholder: "None" }),
      numbersField(definition, ["offers", "terms"], { placeholder: "Such as 36, 60" }),
      number("step", { label: "Amounts in steps of", placeholder: 100 }),
      share("min_amount_share", 50),
      share("max_payment_to_income", "No limit"),
      number("valid_days", { step: 1, placeholder: 30 }),
    ),
  );
}
