// A model's limits, rules and policy in words.

import { amount, count, difference, featureOf, listed, percent, rangeOf } from "../format.js";

export const DIRECTIONS = { any: "Either way", increase: "Only up", decrease: "Only down", none: "Never" };

export const isFrozen = ({ change, protected: isProtected }) => change === "none" || isProtected;

/** How a feature may move. It may have a request's constraint laid over it. */
export function movement(feature) {
  const size = (number) =>
    feature.values ? `${amount(number)} of its levels` : difference(number, feature.unit);
  const { max_change, max_change_share, per_month, ages_by, window_months } = feature;
  if (window_months && !isFrozen(feature))
    return `Falls only by waiting, to none in ${count(window_months, "month")}`;
  const moves = [
    DIRECTIONS[feature.change ?? "any"],
    max_change != null && `by at most ${size(max_change)}`,
    max_change_share != null && `by at most ${percent(max_change_share)} of its value`,
    per_month != null && `up to ${size(per_month)} a month`,
  ];
  return [
    isFrozen(feature)
      ? `Never changes${feature.protected ? " (protected)" : ""}`
      : moves.filter(Boolean).join(", "),
    ages_by && `${ages_by > 0 ? "gains" : "loses"} ${size(Math.abs(ages_by) * 12)} a year by itself`,
  ]
    .filter(Boolean)
    .join("; ");
}

const named = (model, name) => featureOf(model, name).label ?? name;

function sum(model, terms) {
  const times = (factor) => (Math.abs(factor) === 1 ? "" : `${amount(Math.abs(factor))} × `);
  const term = ([name, factor]) => `${factor < 0 ? "−" : "+"} ${times(factor)}${named(model, name)}`;
  return Object.entries(terms).map(term).join(" ").replace(/^\+ /, "");
}

/** How a feature moves: by its own limits, or with the features that it is computed from. */
export function howItMoves(model, feature) {
  if (feature.derived) return formula(model, feature.derived);
  if (!feature.follows) return movement(feature);
  const names = new Set(
    feature.follows.match(/"[^"]*"|'[^']*'|[\p{L}\p{N}_]+/gu).map((name) => name.replace(/^["']|["']$/g, "")),
  );
  const sources = model.features.filter(({ name }) => names.has(name) && name !== feature.name);
  return `Follows ${listed(sources.map(({ name }) => named(model, name)))}`;
}

function formula(model, { ratio, product, linear }) {
  const sources = (ratio ?? product)?.map((name) => named(model, name));
  return `Follows ${sources?.join(ratio ? " / " : " × ") ?? sum(model, linear)}`;
}

function all(model, conditions) {
  const one = ([name, allowed]) => `${named(model, name)} is ${rangeOf(featureOf(model, name), allowed)}`;
  return Object.entries(conditions).map(one).join(" and ");
}

export function ruleSentence(model, rule) {
  if (rule.kind === "implies") return `When ${all(model, rule.when)}, then ${all(model, rule.then)}.`;
  const subject = `${rule.kind === "linear_change" ? "The change of " : ""}${sum(model, rule.terms)}`;
  return `${subject} is ${rangeOf({}, rule)}.`;
}

export function policySentence(model, { when = {}, require }) {
  const scope = Object.keys(when).length ? `When ${all(model, when)}, approval` : "Approval";
  return `${scope} requires that ${all(model, require)}.`;
}
