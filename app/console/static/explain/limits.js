// What stood in the way, for an applicant without advice.

import { h } from "../dom.js";
import { amount, count, labelOf, listed, own, rangeOf, valueOf } from "../format.js";
import { isFrozen, movement } from "../models/sentences.js";
import { note, sentences, table } from "../widgets.js";

export function limitsInTheWay(model, { input, settings }) {
  const features = model.features.filter(({ derived }) => !derived);
  const constraintOn = ({ name }) =>
    Object.fromEntries(
      Object.entries(own(settings.constraints, name) ?? {}).filter(([, value]) => value !== null),
    );
  const isUnknown = ({ name, special_values, if_missing }) =>
    input[name] === null ? if_missing !== "ask" : special_values?.includes(input[name]);
  const causeOf = (feature) => {
    if (feature.follows) return "Changes only with others";
    if (isFrozen(feature)) return "The model never changes";
    if (constraintOn(feature).change === "none") return "Locked";
    return isUnknown(feature) ? "Left alone as missing or special" : null;
  };
  const groups = Map.groupBy(features, causeOf);
  const columns = [
    ["Feature", labelOf],
    ["Now", (feature) => valueOf(feature, input[feature.name])],
    ["May change", (feature) => movement({ ...feature, ...constraintOn(feature) })],
    ["Range", (feature) => rangeOf({ ...feature, ...constraintOn(feature) })],
  ];
  const others = [
    ...[...groups].map(([cause, some]) => cause && `${cause}: ${listed(some.map(labelOf))}.`),
    settings.tier && `The plan must reach the tier ${settings.tier}.`,
    settings.months != null && `The plan has ${count(settings.months, "month")}.`,
    settings.max_changes != null && `The plan may make ${count(settings.max_changes, "change")}.`,
    settings.max_cost != null && `The plan may cost ${amount(settings.max_cost)}.`,
    model.rules?.length > 0 && `The plan must keep the model's ${count(model.rules.length, "rule")}.`,
  ];
  return [
    h("h3", "The limits in the way"),
    groups.has(null) ? table("Limits", columns, groups.get(null)) : note("No feature is left to change."),
    sentences(others.filter(Boolean)),
  ];
}
