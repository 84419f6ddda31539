// What it would cost to honor open letters under an audited variant.

import { amount, count, percent } from "../format.js";

export function exposureSentence({ variant, exposure }) {
  const { open_plans, declined, committed, default_chance, default_chance_at_cutoff, expected_defaults } =
    exposure;
  const outcome =
    `If everyone followed their plan and returned, ${variant} would decline ` +
    `${amount(declined)} of ${count(open_plans, "applicant")}.`;
  if (!declined) return `${outcome} Honoring the letters would then cost nothing.`;
  const loans =
    `${outcome} Honoring the letters approves those. You are committed to ${amount(committed)}.`;
  if (default_chance === null) return loans;
  return (
    `${loans} The variant gives them a ${percent(default_chance)} chance of default, against ` +
    `${percent(default_chance_at_cutoff)} at the cutoff, ` +
    `and expects ${expected_defaults.toFixed(1)} defaults.`
  );
}
