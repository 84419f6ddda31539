// The parts of an answer.

import { histogramChart } from "../charts/histogram.js";
import { scoreChart } from "../charts/score.js";
import { h } from "../dom.js";
import {
  amount,
  count,
  featureOf,
  figure,
  labelOf,
  labelsOf,
  normName,
  percent,
  rangeOf,
  signed,
  valueOf,
} from "../format.js";
import { policySentence } from "../models/sentences.js";
import { scoreFigure, scoringOf } from "../scoring.js";
import { badge, callout, figures, note, sentences, statusBadge, table, warnings } from "../widgets.js";
import { limitsInTheWay } from "./limits.js";

/** Whether a warning is about the risk's own figure, which only an analyst sees. */
export const isAboutRisk = ({ code }) => code === "few_effective_samples";

/** Only an analyst is shown the risk, its limit and the cost. */
export function advice(model, answer, isAnalyst = false) {
  const scoring = scoringOf(model, answer.cutoff);
  const hasChanges = answer.changes.length > 0;
  const isUnusual = answer.plausibility?.typical === false;
  // The card for the reasons says where a table is lacking, and that for the letter lists the holds.
  const elsewhere = ["no_reference_data", ...answer.holds.map(({ code }) => code)];
  const isShown = (warning) => !elsewhere.includes(warning.code) && (isAnalyst || !isAboutRisk(warning));
  return [
    h("p.verdict", { role: "status" }, statusBadge(answer.status), h("span", verdict(answer, isAnalyst))),
    failedPolicy(model, answer.failed_policy, "Today the applicant fails"),
    hasChanges && steps(model, answer),
    hasChanges && changesTable(model, answer),
    scoreChart(answer.input_score, hasChanges ? answer.score : null, scoring),
    answer.counterfactual ? planFigures(model, answer, isAnalyst) : limitsInTheWay(model, answer),
    answer.optimality && proof(answer.optimality),
    answer.timed_out &&
      callout("warn", `The search ran out of time, so ${hasChanges ? "cheaper " : ""}advice may exist.`),
    isUnusual && hasChanges && callout("warn", "Few approved applicants look like this advice."),
    warnings(answer.warnings.filter(isShown), model),
  ];
}

function verdict({ status, message, months, changes, settings }, isAnalyst) {
  const approved = `approved${settings.tier ? ` in the tier ${settings.tier}` : ""}`;
  const span = count(months ?? 0, "month");
  const isWaiting = months && changes.every(({ by_itself, follows }) => by_itself || follows);
  const steps = isWaiting
    ? `Waiting ${span} gets`
    : `These changes${months ? `, made over ${span},` : ""} get`;
  const plan = `${steps} the applicant ${approved}`;
  const limit = `the limit τ = ${amount(settings.tau)}`;
  const [safe, unsafe, untested] = isAnalyst
    ? [`a risk below ${limit}`, `the risk is not below ${limit}`, "At τ = 1 the risk is not tested."]
    : ["a margin against retraining", "the margin is thin", "No margin against retraining was asked for."];
  const texts = {
    robust: settings.tau === 1 ? `${plan}. ${untested}` : `${plan}, with ${safe}.`,
    not_robust: changes.some(({ before }) => before === null)
      ? `${plan}, but only if the values that they have yet to supply are in the ranges below.`
      : `${plan}, but ${unsafe}, so a retrained model may decline them.`,
    already_approved: `This applicant is ${approved} as they are.`,
    not_found: `The search found no change within the limits that gets this applicant ${approved}.`,
    impossible: `It is proved that no change within the limits gets this applicant ${approved}.`,
  };
  return texts[status] ?? message;
}

export function failedPolicy(model, codes, opening) {
  const failed = (model.policy ?? []).filter(({ code }) => codes.includes(code));
  return failed.map((rule) =>
    callout("warn", `${opening} the policy ${rule.code}. ${policySentence(model, rule)}`),
  );
}

/** A model with meanings words its steps as things to do. For any other, the table says all. */
function steps(model, { changes }) {
  if (!changes.some(({ feature }) => featureOf(model, feature).meaning)) return null;
  const own = changes.filter(({ follows }) => !follows).toSorted((a, b) => a.by_itself - b.by_itself);
  return h(
    "ul.steps",
    [...new Set(own.map(({ text }) => text))].map((text) => h("li", text)),
  );
}

function changesTable(model, { changes, ranges_proved: isProved }) {
  const hasRanges = changes.some(({ range }) => range);
  const size = ({ feature, before, after, by_itself, follows }) => [
    before === null ? badge("To be supplied") : !feature.values && signed(after - before, feature.unit),
    (by_itself || follows) && [" ", badge(follows ? "Follows" : "By itself")],
  ];
  const columns = [
    ["Feature", ({ feature }) => labelOf(feature)],
    ["Now", ({ feature, before }) => valueOf(feature, before)],
    ["Advised", ({ feature, after }) => h("strong", valueOf(feature, after))],
    ["Change", size],
    hasRanges && ["Also approved", ({ feature, range }) => range && rangeOf(feature, range)],
  ];
  const rows = changes.map((change) => ({ ...change, feature: featureOf(model, change.feature) }));
  const ranges = isProved
    ? "It is proved that today's model approves every combination of values from these ranges."
    : "Today's model approved every sampled combination of values from these ranges. That is no proof.";
  return [table("Changes", columns.filter(Boolean), rows), hasRanges && note(ranges)];
}

function planFigures(model, answer, isAnalyst) {
  const { score, risk, cost, promise, settings, months, tier, input_tier } = answer;
  const isPlan = answer.status !== "already_approved";
  const judges = promise?.basis === "refits" ? "Of retrains, judged by refits" : "Of retrains approve";
  return figures(
    scoreFigure(scoringOf(model, answer.cutoff), score),
    isAnalyst && ["Risk", figure(risk), `Limit τ = ${amount(settings.tau)}`],
    isAnalyst && ["Cost", figure(cost), `Effort, by the ${normName(settings.norm)} norm`],
    isPlan && ["Promise", ...(promise ? [percent(promise.validity), judges] : ["None", "For this request"])],
    isPlan && months !== null && ["Months", amount(months), "Until the plan is done"],
    model.tiers?.length > 0 && ["Tier", tier ?? "None", `Today: ${input_tier ?? "none"}`],
  );
}

const proof = ({ proved, lower_bound }) =>
  proved
    ? callout("good", "It is proved that no plan is cheaper, apart from rounding and a margin of safety.")
    : callout(
        "plain",
        `It is proved that no plan costs less than ${figure(lower_bound)}. One that cheap may not exist.`,
      );

export function spread(model, assessment, { cutoff, settings, changes }) {
  const scoring = scoringOf(model, cutoff);
  const copies = `noisy copies of the ${changes.length ? "advice" : "applicant"}`;
  const whose = { neighborhood: copies, variants: "variants, by weight," }[settings.source] ?? "scores";
  const summary = note(h("strong", percent(assessment.approved_share)), ` of the ${whose} pass the cutoff.`);
  return [summary, histogramChart(assessment, scoring)];
}

const DIRECTIONS = { too_high: "Too high", too_low: "Too low", missing: "Missing" };

export function reasons(model, answer) {
  const { isPoints, isAtMost } = scoringOf(model);
  const largest = Math.max(...answer.reasons.map(({ impact }) => impact));
  const item = ({ code, features, impact, direction, text }) => {
    const isPolicy = direction === "policy";
    const size = `${isAtMost ? "+" : "−"}${impact.toFixed(isPoints ? 1 : 3)}`;
    const name = [labelsOf(model, features).join(", "), !features.includes(code) && [" ", h("code", code)]];
    const isWorded = isPolicy || features.some((each) => featureOf(model, each).meaning);
    return h(
      "li",
      h("span", name, note(isWorded ? text : DIRECTIONS[direction])),
      isPolicy ? h("span", badge("Policy")) : h("strong", size),
      !isPolicy && h("progress", { max: largest, value: impact, "aria-hidden": "true" }),
    );
  };
  const effect = isAtMost
    ? "adds to the probability of default"
    : `takes from the ${isPoints ? "points" : "score"}`;
  const lead = model.reference_file_id
    ? `What each ${effect} of a barely approved applicant.`
    : "Reasons for the score need a table of past applicants to compare with, and this model has none.";
  if (model.reference_file_id && !answer.reasons.length)
    return note("There are no reasons to give for this applicant.");
  return [note(lead), h("ol.bars", answer.reasons.map(item))];
}

/** The plans of a wider search, less the one that is `shown`. A cheaper plan may have taken its lead. */
export function alternatives(model, wider, shown, isAnalyst) {
  const scoring = scoringOf(model, wider.cutoff);
  const featuresOf = ({ changes }) => JSON.stringify(changes.map(({ feature }) => feature));
  const plans = [wider, ...wider.alternatives].filter(
    (plan) => plan.changes.length && featuresOf(plan) !== featuresOf(shown),
  );
  if (!plans.length) return note("No other set of features was found that gets this applicant approved.");
  const columns = [
    ["Changes", (plan) => sentences([...new Set(plan.changes.map(({ text }) => text))])],
    wider.months !== null && ["Months", (plan) => amount(plan.months ?? wider.months), "number"],
    ["Status", (plan) => statusBadge(plan.status)],
    [scoring.name, (plan) => scoring.write(plan.score), "number"],
    isAnalyst && ["Risk", (plan) => figure(plan.risk), "number"],
    isAnalyst && ["Cost", (plan) => figure(plan.cost), "number"],
  ];
  return table("Alternatives", columns.filter(Boolean), plans);
}
