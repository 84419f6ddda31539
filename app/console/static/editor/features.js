// The features to review. Each is a line that opens to its limits and its words.

import {
  checkField,
  checklistField,
  numberField,
  numbersField,
  selectField,
  textField,
  write,
} from "../controls.js";
import { fill, h } from "../dom.js";
import { LANGUAGES, amount, capital, labelOf, percent, rangeOf, valueOf } from "../format.js";
import { MEANINGS, meaningLabel, worded } from "../meanings.js";
import { DIRECTIONS, howItMoves } from "../models/sentences.js";
import { badge, card, choice, field, note } from "../widgets.js";
import { nameOf } from "../words.js";

const UNITS = "A currency such as USD, percent, share (0.4 is 40%), months, years or any word.";
const FORMULA =
  "Such as was(use) * balance / was(balance), where was(name) is a column's value before the plan.";
const PERIODS = [
  [undefined, "Month"],
  ["year", "Year"],
  ["week", "Week"],
];
const WHEN_MISSING = [
  ["keep", "Leave it"],
  ["ask", "Ask for it"],
];

/** The features that sample advice leans on come first, in the order of the `levers`. */
export function featuresEditor(definition, levers) {
  const { features } = definition;
  const leverOf = ({ name }) => levers.find((lever) => lever.feature === name);
  const rank = (feature) => (leverOf(feature) ? levers.indexOf(leverOf(feature)) : levers.length);
  const ranked = features.toSorted((a, b) => rank(a) - rank(b));
  const lines = ranked.map((feature) => featureLine(definition, feature, leverOf(feature)));
  const tally = h("span");
  function recount() {
    const reviewed = features.filter((feature) => feature.reviewed !== false).length;
    const tone = reviewed < features.length ? "warn" : "good";
    fill(tally, badge(`${amount(reviewed)} of ${amount(features.length)} reviewed`, tone));
  }
  function markAll() {
    for (const box of list.querySelectorAll(".review > .choice > input:not(:checked)")) box.click();
  }
  const list = h("div.reviews", { oninput: recount }, lines);
  const markButton = h("button", { type: "button", onclick: markAll }, "Mark all as reviewed");
  recount();
  return card(
    ["Features", h("div.actions", tally, markButton)],
    note(
      "Open a feature to correct its meaning or its limits. " +
        "Advice that changes one gets a letter only once it is reviewed.",
    ),
    list,
  );
}

function featureLine(definition, feature, lever) {
  const words = h("span");
  const details = h("details", { ontoggle: open, oninput: describe }, h("summary", words));
  const mark = choice(
    { checked: feature.reviewed !== false, oninput: ({ target }) => (feature.reviewed = target.checked) },
    "Reviewed",
  );
  function describe() {
    const shown = worded(definition, feature);
    const isUnknown = !feature.meaning && !feature.label;
    mark.firstChild.ariaLabel = `Reviewed: ${labelOf(shown)}`;
    fill(
      words,
      h("strong", labelOf(shown)),
      isUnknown ? [" ", badge("No meaning", "warn")] : [" ", h("code", feature.name)],
      lever && [" ", badge(`In ${percent(lever.share)} of plans`)],
      note(`${howItMoves(definition, shown)} · ${rangeOf(shown)}`),
    );
  }
  // A model may have a thousand features, so the fields are made when they are first wanted.
  function open() {
    if (details.children.length === 1) details.append(fieldsOf(feature));
  }
  describe();
  return h("div.review", details, mark);
}

function fieldsOf(feature) {
  const hasAmounts = (feature.values ?? []).every((level) => typeof level === "number");
  const others = Object.entries(LANGUAGES).filter(([code]) => code !== "en");
  const translation = ([code, language]) =>
    textField(feature, ["translations", code, "label"], { label: `Label in ${language}` });
  const levelLabel = (level) =>
    textField(feature, ["value_labels", String(level)], { label: `Words for “${level}”` });
  return h(
    "div.stack",
    meaningField(feature),
    h("div.fields", limitFields(feature)),
    !feature.derived && [textField(feature, "follows", { hint: FORMULA }), specialsField(feature)],
    h("div.checklist", checkField(feature, "protected"), checkField(feature, "nullable")),
    h("div.fields.wide", textField(feature, "label"), others.map(translation)),
    hasAmounts && textField(feature, "unit", { hint: UNITS }),
    feature.values && h("div.fields.wide", feature.values.map(levelLabel)),
    h("details", h("summary", "Your own reasons for a decline"), reasonFields(feature)),
  );
}

function meaningField(feature) {
  const option = (meaning) =>
    h(
      "option",
      { value: meaning.name, selected: meaning.name === feature.meaning },
      capital(meaningLabel(meaning)),
    );
  const families = [...Map.groupBy(MEANINGS.values(), ({ family }) => family)].map(([family, meanings]) =>
    h("optgroup", { label: capital(family.replaceAll("_", " ")) }, meanings.map(option)),
  );
  const oninput = ({ target }) => write(feature, "meaning", target.value || undefined);
  const control = h("select", { oninput }, h("option", { value: "" }, "None of these"), families);
  return field("Meaning", control, "It gives the reasons and the steps in every language.");
}

function reasonFields(feature) {
  const directions = feature.kind === "category" ? ["level", "missing"] : ["too_high", "too_low", "missing"];
  const inLanguage = ([code, language]) =>
    directions.map((direction) =>
      code === "en"
        ? textField(feature, ["reasons", direction])
        : textField(feature, ["translations", code, "reasons", direction], {
            label: `${nameOf(direction)}, in ${language}`,
          }),
    );
  return h("div.stack", Object.entries(LANGUAGES).map(inLanguage));
}

function specialsField(feature) {
  if (feature.values) {
    const levels = feature.values.map((level) => [level, valueOf(feature, level)]);
    return checklistField(feature, "special_values", levels, { label: "Levels that advice leaves alone" });
  }
  return numbersField(feature, "special_values", { placeholder: "Such as -9, 98" });
}

function limitFields(feature) {
  const number = (name, options) => numberField(feature, name, options);
  const cap = (name, options) => number(name, { min: 0, placeholder: "No limit", ...options });
  if (feature.derived) return [number("min"), number("max")];
  const hasOrder = feature.kind !== "category";
  const directions = Object.entries(DIRECTIONS).filter(
    ([way]) => hasOrder || way === "any" || way === "none",
  );
  return [
    selectField(feature, "change", directions),
    !feature.values && [number("min", { required: true }), number("max", { required: true }), number("step")],
    hasOrder && [cap("max_change"), !feature.values && cap("max_change_share", { factor: 100 })],
    hasOrder && [cap("per_month"), !feature.values && number("ages_by")],
    hasOrder && [number("min_change", { min: 0 }), number("window_months", { min: 1, step: 1 })],
    !feature.values && selectField(feature, "per", PERIODS),
    number("weight", { placeholder: 1 }),
    selectField(feature, "if_missing", WHEN_MISSING),
  ];
}
