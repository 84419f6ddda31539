// What differs between two of a model's definitions, in the words of the screen.

import { differences, keyedByName } from "../comparing.js";
import { exact, featureOf, labelOf, tidy } from "../format.js";
import { nameOf } from "../words.js";
import { DIRECTIONS } from "./sentences.js";

// What the service shows of a model beside its definition.
const NOT_DEFINING =
  "id created_at approved_when live_variant file_id format search parity warnings changedDefaults".split(" ");
const ENTRIES = { tiers: "Tier", policy: "Policy rule", rules: "Rule" };

/** Return a copy of all that a revision consists of, so that saving it loses no field. */
export function definitionOf(model) {
  const definition = structuredClone(model);
  for (const name of NOT_DEFINING) delete definition[name];
  // A model is shown with the class that its file implies, which is not part of its definition.
  if (model.unfavorable_class || model.favorable_classes || !model.favorable_class)
    delete definition.favorable_class;
  return definition;
}

/** Return the revisions of a page of the API, each with the `changedDefaults` that were saved with it. */
export const revisionsIn = ({ items, changed_defaults: changes }) =>
  items.map((each) => ({
    ...each,
    changedDefaults: changes.find(({ revision }) => revision === each.revision),
  }));

function between(older, newer) {
  const comparable = (each, defaults) => keyedByName({ ...definitionOf(each), revision: null, defaults });
  const { before, after } = newer.changedDefaults ?? {};
  return differences(comparable(older, before), comparable(newer, after));
}

/** Return the names of the features and the other parts that differ. */
export function changedParts(older, newer) {
  const part = ({ path: [head, name] }) =>
    head === "features" ? labelOf(featureOf(newer, name)) : nameOf(head);
  return [...new Set(between(older, newer).map(part))];
}

/** Return `{place, before, after}` in words for each value that differs. */
export function changedValues(older, newer) {
  return between(older, newer).map(({ path, before, after }) => ({
    place: placeOf(newer, path),
    before: written(path, before),
    after: written(path, after),
  }));
}

function placeOf(model, [head, ...rest]) {
  const label = (name) => labelOf(featureOf(model, name));
  if (head === "features") return [label(rest[0]), ...rest.slice(1).map(nameOf)].join(", ");
  if (!ENTRIES[head]) return [head, ...rest].map(nameOf).join(", ");
  const inner = rest
    .slice(1)
    .map((key, index) => (index === 1 && rest[1] !== "translations" ? label(key) : nameOf(key)));
  return [`${ENTRIES[head]} ${Number(rest[0]) + 1}`, ...inner].join(", ");
}

function written(path, value) {
  const key = path.at(-1);
  if (value == null) return "–";
  if (Array.isArray(value)) return value.join(", ");
  if (typeof value === "boolean") return value ? "Yes" : "No";
  if (typeof value === "number")
    return nameOf(key).includes("%") ? `${exact(tidy(value * 100))}%` : exact(value);
  if (key.endsWith("file_id")) return `File ${value.slice(0, 12)}`;
  return key === "change" ? DIRECTIONS[value] : value.trim() || "Left out";
}
