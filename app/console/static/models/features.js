import { h } from "../dom.js";
import { amount, capital, labelOf } from "../format.js";
import { badge, card, note, table } from "../widgets.js";

const DIRECTIONS = { any: "Either way", increase: "Only up", decrease: "Only down", none: "Never" };

export function featuresCard(model) {
  const columns = [
    ["Feature", (feature) => [h("strong", labelOf(feature)), feature.label && note(h("code", feature.name))]],
    ["Kind", (feature) => (feature.derived ? "Derived" : capital(feature.kind))],
    ["Range", (feature) => [rangeOf(feature), remarksOn(feature)]],
    ["May change", (feature) => (feature.derived ? formula(feature.derived) : DIRECTIONS[feature.change])],
    ["Step", (feature) => (feature.step ? amount(feature.step) : "–"), "number"],
    ["Weight", (feature) => amount(feature.weight), "number"],
  ];
  return card(["Features", badge(amount(model.features.length))], table("Features", columns, model.features));
}

export const rulesCard = (model) =>
  card(
    "Rules",
    h(
      "ul.sentences",
      model.rules.map((rule) => h("li", sentence(rule))),
    ),
  );

/** The values that a feature, a rule or a condition allows. */
function rangeOf({ min, max, values }) {
  const write = (end) => (typeof end === "number" ? amount(end) : end);
  if (values) return values.join(", ");
  if (min != null && max != null) return `${write(min)} to ${write(max)}`;
  return min != null ? `at least ${write(min)}` : max != null ? `at most ${write(max)}` : "any";
}

function remarksOn({ nullable, special_values: specials }) {
  const remarks = [
    nullable && "May be missing",
    specials?.length && `Special: ${specials.join(", ")}`,
  ].filter(Boolean);
  return remarks.length > 0 && note(remarks.join(" · "));
}

function sum(terms) {
  const term = ([name, factor]) =>
    `${factor < 0 ? "−" : "+"} ${Math.abs(factor) === 1 ? "" : `${amount(Math.abs(factor))} × `}${name}`;
  return Object.entries(terms).map(term).join(" ").replace(/^\+ /, "");
}

const formula = ({ ratio, product, linear }) =>
  `Follows ${ratio?.join(" / ") ?? product?.join(" × ") ?? sum(linear)}`;

function sentence(rule) {
  const all = (conditions) =>
    Object.entries(conditions)
      .map(([name, allowed]) => `${name} is ${rangeOf(allowed)}`)
      .join(" and ");
  if (rule.kind === "implies") return `When ${all(rule.when)}, then ${all(rule.then)}.`;
  return `${rule.kind === "linear_change" ? "The change of " : ""}${sum(rule.terms)} is ${rangeOf(rule)}.`;
}
