// Compare and merge definitions, which are JSON data.

import { own } from "./format.js";

const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value);
const hasParts = (value) => isObject(value) || (Array.isArray(value) && value.some(isObject));
const keysOf = (...objects) => [...new Set(objects.flatMap((object) => Object.keys(object ?? {})))];

/** Return `{path, before, after}` for each value that differs. A null or an empty list counts as no value. */
export function differences(before, after, path = []) {
  if (hasParts(before) || hasParts(after))
    return keysOf(before, after).flatMap((key) =>
      differences(own(before, key), own(after, key), [...path, key]),
    );
  const isBothBlank = [before, after].every((value) => JSON.stringify(value ?? []) === "[]");
  return isBothBlank || JSON.stringify(before) === JSON.stringify(after) ? [] : [{ path, before, after }];
}

export const isSame = (one, other) => differences(one, other).length === 0;

/** Return `theirs` with the edits that turned `base` into `mine`. */
export function merged(base, mine, theirs) {
  if (isSame(base, mine)) return theirs;
  if (!isObject(mine) || !isObject(theirs)) return mine;
  const entry = (key) => [key, merged(own(base, key), own(mine, key), own(theirs, key))];
  return Object.fromEntries(keysOf(theirs, mine).map(entry));
}

/** Return a definition whose features are keyed by name, so that they are compared whatever their order. */
export const keyedByName = (definition) => ({
  ...definition,
  features: Object.fromEntries(definition.features.map((feature) => [feature.name, feature])),
});
