// The form for a model's definition, in which a draft is reviewed and a revision is made.

import { currencyField, numberField, planFields, write } from "../controls.js";
import { fill, h } from "../dom.js";
import { scoringOf } from "../scoring.js";
import { card, form, note } from "../widgets.js";
import { errorText } from "../words.js";
import { cutoffEditor, policyEditor } from "./decision.js";
import { featuresEditor } from "./features.js";
import { offersEditor } from "./offers.js";

/** It edits `definition` in place. `above`, `below` and `beside` are further cards, by where they stand. */
export function definitionForm(definition, { verb, save, levers = [], above, below, beside }) {
  const approved_when = definition.unfavorable_class ? "at_most" : "at_least";
  const decision = cutoffEditor(definition, scoringOf({ ...definition, approved_when }));
  const editors = [
    above,
    featuresEditor(definition, levers),
    decision,
    policyEditor(definition),
    plansEditor(definition, decision),
    offersEditor(definition),
    below,
  ];
  return editorForm(verb, save, definition, h("div.split", h("div.stack", editors), h("div.stack", beside)));
}

/** A long form that only its button submits, and whose errors name the parts of `definition`. */
export function editorForm(verb, save, definition, content) {
  const submit = () => save().catch((error) => Promise.reject(new Error(errorText(error, definition))));
  const element = form(verb, submit, content);
  element.classList.add("editor");
  element.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && event.target.matches("input:not([type=file]), select"))
      event.preventDefault();
  });
  // The browser can point at a faulty field only where it is in sight.
  element.addEventListener(
    "invalid",
    ({ target }) => target.closest("details")?.setAttribute("open", ""),
    true,
  );
  return element;
}

/** The tier that plans aim at follows the `decision` card, in which tiers are added, renamed and removed. */
function plansEditor(definition, decision) {
  const { defaults } = definition;
  const tiers = () => definition.tiers ?? [];
  const aim = () => tiers().find(({ name }) => name && name === defaults.tier);
  let aimed = aim();
  const place = h("div", { oninput: () => (aimed = aim()) });
  function show() {
    write(defaults, "tier", tiers().includes(aimed) ? aimed.name : undefined);
    return fill(
      place,
      planFields(
        defaults,
        tiers().filter(({ name }) => name),
      ),
    );
  }
  // A button announces its edit before it makes it, so this waits for that.
  decision.addEventListener("input", () => queueMicrotask(show));
  const budget = { factor: 100, min: 0, max: 100, placeholder: "No budget" };
  return card(
    "Plans",
    note("What every request gets, unless it asks for something else."),
    show(),
    h("div.fields.wide", numberField(definition, "monthly_budget_share", budget), currencyField(definition)),
  );
}
