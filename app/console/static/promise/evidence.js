// How a promise fares in each group of applicants, and how it would have fared in the past.

import { amount, day, percent } from "../format.js";
import { badge, card, note, table } from "../widgets.js";

/** `point` is the one of the calibration's points that the promise rests on. */
export function groupsCard({ groups }, point) {
  if (!groups?.length) return null;
  const share = (name) => (group) => {
    const own = group.points.find(({ tau }) => tau === point.tau);
    return own ? percent(own[name]) : "Too few";
  };
  const columns = [
    ["Group", ({ column, value }) => `${column}: ${value}`],
    ["Declined applicants", ({ applicants }) => amount(applicants), "number"],
    ["Who gets it", share("robust_share"), "number"],
    ["Measured", share("validity"), "number"],
  ];
  const lead = note(
    "Everyone's advice has the same margin. The promise holds in each group that is large enough to measure.",
  );
  return card("By group", lead, table("By group", columns, groups));
}

export function backtestCard(replays) {
  if (!replays?.length) return null;
  const kept = ({ kept, promised }) => badge(percent(kept), kept >= promised ? "good" : "bad");
  const columns = [
    ["Promised on", ({ date }) => day(date)],
    ["Retrained on", ({ retrained }) => day(retrained)],
    ["Applicants", ({ applicants }) => amount(applicants), "number"],
    ["Who got it", ({ covered_share }) => percent(covered_share), "number"],
    ["Promised", ({ promised }) => percent(promised), "number"],
    ["Kept", kept, "number"],
    ["Kept at the old cutoff", ({ kept_at_old_cutoff }) => percent(kept_at_old_cutoff), "number"],
  ];
  const lead = note(
    "What would have been promised on the loans before each date, and how much of that advice " +
      "a later model approved. “Kept” is with its cutoff set again to decline as many as before.",
  );
  return card("Backtest", lead, table("Backtest", columns, replays));
}
