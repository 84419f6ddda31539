// The cards that show a model's definition.

import { h } from "../dom.js";
import { amount, labelOf, rangeOf } from "../format.js";
import { badge, card, note, sentences, table } from "../widgets.js";
import { howItMoves, policySentence, ruleSentence } from "./sentences.js";

export function featuresCard(model) {
  const name = (feature) => [
    h("strong", labelOf(feature)),
    feature.reviewed === false && [" ", badge("Not reviewed", "warn")],
    feature.label && note(h("code", feature.name)),
  ];
  const columns = [
    ["Feature", name],
    ["Range", (feature) => [rangeOf(feature), remarksOn(feature)]],
    ["May change", (feature) => howItMoves(model, feature)],
    ["Step", (feature) => (feature.step ? amount(feature.step) : "–"), "number"],
    ["Difficulty", (feature) => amount(feature.weight), "number"],
  ];
  return card(["Features", badge(amount(model.features.length))], table("Features", columns, model.features));
}

function remarksOn({ nullable, special_values: specials, if_missing }) {
  const remarks = [
    nullable && (if_missing === "ask" ? "Asked for when missing" : "May be missing"),
    specials?.length && `Special: ${specials.join(", ")}`,
  ].filter(Boolean);
  return remarks.length > 0 && note(remarks.join(" · "));
}

export const rulesCard = (model) =>
  card("Rules", sentences(model.rules.map((rule) => ruleSentence(model, rule))));

export function policyCard(model) {
  const columns = [
    ["Code", (rule) => h("code", rule.code)],
    ["Rule", (rule) => policySentence(model, rule)],
    ["What the applicant reads", (rule) => rule.text ?? "–"],
  ];
  return card("Policy", table("Policy", columns, model.policy));
}
