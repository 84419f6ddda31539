// The parts of an answer.

import { histogramChart } from "../charts/histogram.js";
import { scoreChart } from "../charts/score.js";
import { h } from "../dom.js";
import { amount, featureOf, figure, labelOf, normName, percent, score, signed, valueOf } from "../format.js";
import { callout, figures, note, statusBadge, table } from "../widgets.js";

export const warnings = (list) => list.map(({ message }) => callout("warn", message));

export function advice(model, answer) {
  const hasChanges = answer.changes.length > 0;
  const isUnusual = answer.plausibility?.typical === false;
  return [
    h("p.verdict", { role: "status" }, statusBadge(answer.status), h("span", answer.message)),
    h(
      "div.outcome",
      hasChanges && h("div.compact", changesTable(model, answer.changes)),
      scoreChart(answer.input_score, hasChanges ? answer.score : null, answer.cutoff),
    ),
    answer.counterfactual && planFigures(answer),
    answer.timed_out && callout("warn", "The search ran out of time, so cheaper advice may exist."),
    isUnusual && hasChanges && callout("warn", "Few approved applicants look like this advice."),
    warnings(answer.warnings),
  ];
}

function changesTable(model, changes) {
  const columns = [
    ["Feature", ({ feature }) => labelOf(feature)],
    ["Before", ({ feature, before }) => valueOf(feature, before), "number"],
    ["After", ({ feature, after }) => h("strong", valueOf(feature, after)), "number"],
    [
      "Change",
      ({ feature, before, after }) => !feature.values && before !== null && signed(after - before),
      "number",
    ],
  ];
  return table(
    "Changes",
    columns,
    changes.map((change) => ({ ...change, feature: featureOf(model, change.feature) })),
  );
}

function planFigures({ score: probability, cutoff, risk, cost, promise, settings }) {
  return figures(
    ["Score", score(probability, cutoff), `Cutoff ${amount(cutoff)}`],
    ["Risk", figure(risk), `Limit τ = ${amount(settings.tau)}`],
    ["Cost", figure(cost), `Effort, by the ${normName(settings.norm)} norm`],
    [
      "Promise",
      promise ? percent(promise.validity) : "None",
      promise ? "Of retrains approve" : "For this request",
    ],
  );
}

export function spread(assessment, { cutoff, settings, changes }) {
  const copies = `noisy copies of the ${changes.length ? "advice" : "applicant"}`;
  const whose = { neighborhood: copies, variants: "variants, by weight," }[settings.source] ?? "scores";
  const summary = note(h("strong", percent(assessment.approved_share)), ` of the ${whose} reach the cutoff.`);
  return [summary, histogramChart(assessment, cutoff)];
}

export function reasons(model, answer) {
  if (!model.reference_file_id)
    return note("Reasons need past applicants to compare with. Register the model with reference data.");
  if (!answer.reasons.length) return note("There are no reasons to give for this applicant.");
  const largest = Math.max(...answer.reasons.map(({ impact }) => impact));
  const item = ({ code, features, impact }) => {
    const names = features.map((name) => labelOf(featureOf(model, name))).join(", ");
    const bar = h("progress", { max: largest, value: impact, "aria-hidden": "true" });
    return h(
      "li",
      h("span", names, !features.includes(code) && [" ", h("code", code)]),
      h("strong", `−${impact.toFixed(3)}`),
      bar,
    );
  };
  return [note("What each takes from a barely approved score."), h("ol.reasons", answer.reasons.map(item))];
}

/** The plans of a wider search, less the one that is `shown`. A cheaper plan may have taken its lead. */
export function alternatives(wider, shown) {
  const { cutoff } = wider;
  const featuresOf = ({ changes }) => JSON.stringify(changes.map(({ feature }) => feature));
  const plans = [wider, ...wider.alternatives].filter(
    (plan) => plan.changes.length && featuresOf(plan) !== featuresOf(shown),
  );
  if (!plans.length) return note("No other set of features was found that gets this applicant approved.");
  const columns = [
    [
      "Changes",
      (plan) =>
        h(
          "ul.sentences",
          plan.changes.map(({ text }) => h("li", text)),
        ),
    ],
    ["Status", (plan) => statusBadge(plan.status)],
    ["Score", (plan) => score(plan.score, cutoff), "number"],
    ["Risk", (plan) => figure(plan.risk), "number"],
    ["Cost", (plan) => figure(plan.cost), "number"],
  ];
  return table("Alternatives", columns, plans);
}
