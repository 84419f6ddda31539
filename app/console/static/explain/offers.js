// The loans that an applicant can have today, in place of the one that they asked for.

import { count, money, rate } from "../format.js";
import { card, note, table } from "../widgets.js";

/** Return null for an answer without counteroffers. */
export function offersCard(model, { counteroffers: offers, offer_valid_days: days }) {
  if (!offers?.length) return null;
  const sum = (title, name) => [title, (offer) => money(offer[name], model.currency), "number"];
  const columns = [
    ["Amount", (offer) => money(offer.amount, model.currency)],
    ["Term", (offer) => count(offer.term_months, "month"), "number"],
    offers.some((offer) => offer.down_payment !== null) && sum("Down payment", "down_payment"),
    ["Yearly rate", (offer) => rate(offer.apr), "number"],
    sum("Monthly payment", "monthly_payment"),
    sum("Repaid in all", "total_repayment"),
    offers.some((offer) => offer.tier) && ["Tier", (offer) => offer.tier ?? "None"],
  ];
  const lead = note(
    `These loans are approved as things stand. A letter offers them for ${count(days, "day")}.`,
  );
  return card("Counteroffers", lead, table("Counteroffers", columns.filter(Boolean), offers));
}
