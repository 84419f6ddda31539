// The fields for what a model's file leaves out. Each appears once the service has asked for it.

import { numberField, numbersField, parsedField, selectField } from "../controls.js";
import { fill, h } from "../dom.js";
import { note } from "../widgets.js";

const TREES = [
  [undefined, "Choose…"],
  [true, "Those up to the best round"],
  [false, "All of them"],
];
const CODES_HINT =
  "The levels in the order of their codes, as “rent, own”, or with them, as “rent: 1, own: 2”.";

/** Return `{element, ask(errors), stated(), clear()}`, where `stated()` is the `scoring` of a request. */
export function omissionFields() {
  const [element, asked] = [h("div.stack"), new Set()];
  let scoring = {};

  function fieldFor(path) {
    const [, setting, feature] = path.match(/^scoring\.(\w+)\.?(.*)$/s);
    if (setting === "codes")
      return parsedField(scoring, ["codes", feature], codesIn, () => "", {
        label: `Codes of ${feature}`,
        hint: CODES_HINT,
      });
    if (setting === "best_iteration") return selectField(scoring, setting, TREES);
    if (setting === "offset" || setting === "fill_value") return numberField(scoring, setting);
    return numbersField(scoring, setting, { hint: "Numbers such as -999, or “none”." });
  }

  function ask(errors = []) {
    const paths = errors.map(({ field }) => field).filter((field) => /^scoring\.(?!codes$)/.test(field));
    // The other answer to a question about filled gaps is that no number counts as missing.
    if (paths.includes("scoring.fill_value")) paths.push("scoring.missing_values");
    for (const path of new Set(paths).difference(asked)) {
      if (!asked.size)
        element.append(h("h3", "What the file leaves out"), note("Say what your own code does."));
      asked.add(path);
      element.append(fieldFor(path));
    }
  }

  function clear() {
    scoring = {};
    asked.clear();
    fill(element);
  }
  return {
    element,
    ask,
    clear,
    stated: () => (Object.keys(scoring).length ? structuredClone(scoring) : undefined),
  };
}

function codesIn(text) {
  const levels = text
    .split(",")
    .map((level) => level.trim())
    .filter(Boolean);
  const pairs = levels.map((level) => level.match(/^(.*?) *: *(-?[\d.]+)$/));
  const hasCodes = pairs.every(Boolean);
  return Object.fromEntries(
    levels.map((level, index) => (hasCodes ? [pairs[index][1], Number(pairs[index][2])] : [level, index])),
  );
}
