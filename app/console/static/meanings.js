// The service's catalogue of meanings, which gives words and a unit to a feature that has none of its own.

import { get } from "./api.js";

/** Each meaning by its name. It is empty until `loadMeanings` has ended. */
export const MEANINGS = new Map();

export async function loadMeanings() {
  if (MEANINGS.size) return;
  for (const meaning of (await get("meanings")).items) MEANINGS.set(meaning.name, meaning);
}

export const meaningLabel = ({ label }) => label.replace(/^(the|your) /, "");

/** Return a copy of a feature to show, with its meaning's label and the model's currency. Never save it. */
export function worded(model, feature) {
  const meaning = MEANINGS.get(feature.meaning);
  if (!meaning) return feature;
  const isShared = model.features.some(
    ({ name, meaning }) => meaning === feature.meaning && name !== feature.name,
  );
  const label = [meaningLabel(meaning), feature.per && `per ${feature.per}`, isShared && `(${feature.name})`];
  return {
    ...feature,
    label: feature.label ?? label.filter(Boolean).join(" "),
    unit: unitOf(feature, meaning, model.currency),
  };
}

function unitOf({ unit, values }, meaning, currency) {
  if (unit === "thousands" && currency) return `thousand ${currency}`;
  if (meaning.loan === "term") return unit ?? "months";
  return unit ?? (meaning.unit === "money" && !values ? currency : undefined);
}

export const wordedModel = (model) => ({
  ...model,
  features: model.features.map((feature) => worded(model, feature)),
});
