// What became of the letters: who came back, who was approved, and how their loans did.

import { addressOf } from "../address.js";
import { get } from "../api.js";
import { h } from "../dom.js";
import { amount, count, percent } from "../format.js";
import { resumeOffer } from "../promise/defaults.js";
import { card, empty, figures, heading, note, table, warnings } from "../widgets.js";
import { outcomesCard } from "./outcomes.js";

const share = (value) => (value === null ? "–" : percent(value));

/** One of the `figures`: a share with its interval. */
function estimate(title, found, name) {
  const interval = found[`${name}_interval`];
  return [
    title,
    share(found[name]),
    interval && `Likely ${percent(interval.min)} to ${percent(interval.max)}`,
  ];
}

export async function resultsView({ model }) {
  const results = await get(`models/${model.id}/results`);
  const title = heading("Results", "Each applicant counts once. The ranges are intervals at 95% confidence.");
  if (!results.sent)
    return [title, empty("No notice has been issued yet", note("Results begin with the first one."))];
  return [
    title,
    warnings(results.warnings, model),
    resumeOffer(model),
    funnelCard(model, results),
    h("div.halves", promiseCard(results), loansCard(results)),
    monthsCard(results.months),
    h("div.narrow", outcomesCard(model)),
  ];
}

function funnelCard(model, results) {
  const step = (title, name, whom) => [
    title,
    amount(results[name]),
    results[`${name}_share`] !== null && `${share(results[`${name}_share`])} of ${whom}`,
  ];
  const commitment = model.honor
    ? `New letters are honored for their plan's months and ${count(model.honor.grace_months, "month")} more. `
    : "New letters make no commitment. ";
  return card(
    "From letter to approval",
    figures(
      ["Sent", amount(results.sent), `${amount(results.with_plan)} with a plan`],
      step("Returned", "returned", "those sent one"),
      step("Followed the plan", "followed", "those who returned"),
      step("Approved", "approved", "those who returned"),
      step("Honored", "honored", "those who returned"),
    ),
    note(commitment, h("a", { href: addressOf("edit", { model: model.id }) }, "Edit the commitment")),
  );
}

function promiseCard(results) {
  const { tested, kept } = results.promise;
  return card(
    "The promise in practice",
    figures(
      ["Promised", share(results.promised_validity), "On average"],
      estimate("Kept", results, "realized_validity"),
    ),
    note(
      tested
        ? `${count(tested, "applicant")} with a promise followed the plan and met an updated model. ` +
            `It approved ${amount(kept)}.`
        : "Nobody with a promise has yet followed the plan and met an updated model.",
    ),
  );
}

function loansCard(results) {
  if (!results.loans) return card("Defaults", note("Upload the outcomes below to see how these loans do."));
  return card(
    "Defaults",
    figures(
      estimate("All these loans", results, "default_rate"),
      estimate("After a plan", results, "followed_default_rate"),
      estimate("Honored loans", results, "honored_default_rate"),
      estimate("Approved at once", results, "like_score_default_rate"),
    ),
    note(
      `${count(results.loans, "loan")} and ${count(results.defaults, "default")} are known. ` +
        "Loans approved at once are weighted to have the same scores as those after a plan.",
    ),
  );
}

function monthsCard(months) {
  const counted = (title, name) => [title, (month) => amount(month[name]), "number"];
  const columns = [
    ["First letter in", ({ month }) => month],
    ...Object.entries({
      Sent: "sent",
      Returned: "returned",
      Followed: "followed",
      Approved: "approved",
      Honored: "honored",
    }).map((pair) => counted(...pair)),
    ["Default rate", (month) => share(month.default_rate), "number"],
  ];
  return card("By month", table("By month", columns, months.toReversed()));
}
