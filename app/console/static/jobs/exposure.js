// What it would cost to honor open letters under an audited variant.

import { amount, count, percent } from "../format.js";

export function exposureSentence({ variant, exposure }) {
  const { open_plans, declined, committed, default_chance, default_chance_at_cutoff, expected_defaults } =
    exposure;
  const loans =
    `If everyone followed their plan and returned, honoring the letters would approve ` +
    `${amount(declined)} of ${count(open_plans, "applicant")} whom ${variant} declines. ` +
    `You are committed to ${amount(committed)} of them.`;
  if (!declined || default_chance === null) return loans;
  return (
    `${loans} It gives them a ${percent(default_chance)} chance of default, against ` +
    `${percent(default_chance_at_cutoff)} at the cutoff, ` +
    `and expects ${expected_defaults.toFixed(1)} defaults.`
  );
}
