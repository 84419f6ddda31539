// Which advice an audit checked.

import { day, time } from "../format.js";

export const auditedNoun = ({ counts }) =>
  counts === "applicants" ? "applicants' open letters" : "pieces of advice";

/** Return null for an audit without a filter. */
export function filterSentence({ since, promised_only }) {
  const start = since && (since.includes("T00:00:00") ? day(since) : time(since));
  const filters = [since && `was given since ${start}`, promised_only && "carried a promise"].filter(Boolean);
  return filters.length ? `Only advice that ${filters.join(" and ")}.` : null;
}
