// An audit: the advice that a variant would break.

import { addressOf } from "../address.js";
import { download, firstRows, get } from "../api.js";
import { h } from "../dom.js";
import { amount, capital, count, featureOf, labelOf, percent, time, valueOf } from "../format.js";
import { scoringOf } from "../scoring.js";
import {
  action,
  badge,
  callout,
  card,
  empty,
  figures,
  heading,
  note,
  sentences,
  table,
  warnings,
} from "../widgets.js";
import { plain } from "../words.js";
import { exposureSentence } from "./exposure.js";
import { isActive, unfinished, watch } from "./progress.js";
import { isMismatched, promotionCard } from "./promotion.js";
import { auditedNoun, filterSentence } from "./scope.js";
import { startAudit } from "./starters.js";

const ROWS_SHOWN = 50;
// An applicant without a reference is told from the others by so many of their values.
const VALUES_SHOWN = 3;

export async function auditView({ model, query, signal }) {
  const audit = await get(`audits/${encodeURIComponent(query.id)}`);
  const back = h("a.button", { href: addressOf("jobs", { model: audit.model_id }) }, "All jobs");
  const title = heading(
    audit.result ? `Audit of ${audit.result.variant}` : "Audit",
    `Started ${time(audit.created_at)}.`,
    back,
  );
  if (audit.model_id !== model.id) return [title, empty("This audit is of another model")];
  if (isActive(audit)) return [title, card("Replaying the stored advice", watch(audit, signal))];
  if (!audit.result) return [title, unfinished(audit)];
  const [rows, promotion] = await Promise.all([
    firstRows(`audits/${audit.id}/rows`, ROWS_SHOWN),
    promotionCard(model, audit),
  ]);
  return [title, summary(model, audit), promotion, rows.length > 0 && brokenAdvice(model, audit, rows)];
}

function summary(model, audit) {
  const { variant, checked, broken, unscorable, validity, unscorable_causes: causes } = audit.result;
  const isOutdated = isMismatched(audit) || audit.warnings.some(({ code }) => code === "audit_outdated");
  const [errors, filter] = [h("div.errors"), filterSentence(audit.result)];
  const again = action("Audit all advice again", errors, () => startAudit(model, { variant }));
  const cause = ({ count: records, field, message }) =>
    [count(records, "record"), field && labelOf(featureOf(model, field)), plain(message)]
      .filter(Boolean)
      .join(": ");
  return card(
    ["Result", isOutdated && badge("Outdated", "warn")],
    filter && callout("plain", filter),
    figures(
      ["Validity", validity === null ? "–" : percent(validity), "Still approved"],
      ["Checked", amount(checked), capital(auditedNoun(audit.result))],
      ["Would break", amount(broken), "Declined by this variant"],
      ["Unscorable", amount(unscorable), "Not among those checked"],
    ),
    warnings(audit.warnings),
    !checked &&
      callout(
        "warn",
        `${filter ? "No advice passes this filter" : "No advice was checked"}, so this audit shows nothing.`,
      ),
    checked > 0 &&
      !broken &&
      !isOutdated &&
      callout("good", "This variant approves all the advice that was checked."),
    causes.map((each) => callout("warn", cause(each))),
    audit.result.exposure?.open_plans > 0 && [
      h("h3", "If you honor your letters"),
      h("p", exposureSentence(audit.result)),
    ],
    (isOutdated || filter) && [errors, h("div.actions", again)],
  );
}

function whoIs(model, { reference, input }) {
  const described = ([name, value]) =>
    `${labelOf(featureOf(model, name))} ${valueOf(featureOf(model, name), value)}`;
  return reference ?? Object.entries(input).slice(0, VALUES_SHOWN).map(described).join(", ");
}

function brokenAdvice(model, audit, rows) {
  const [errors, scoring] = [h("div.errors"), scoringOf(model)];
  const save = () => download(`audits/${audit.id}/rows?format=csv`, `audit-${audit.id}.csv`);
  const columns = [
    [
      "Applicant",
      (row) =>
        h("a", { href: addressOf("applicant", { model: row.model_id, id: row.id }) }, whoIs(model, row)),
    ],
    ["Advice", (row) => sentences([...new Set(row.changes.map(({ text }) => text))])],
    ["Given", (row) => time(row.created_at), "number"],
    [`${scoring.name} then`, (row) => scoringOf(model, row.cutoff).write(row.score), "number"],
    [`With ${audit.result.variant}`, (row) => h("strong.declined", scoring.write(row.audit_score)), "number"],
  ];
  const extent =
    rows.length < audit.result.broken ? ` These are the oldest ${rows.length}; the file has all.` : "";
  return card(
    ["Advice that would break", action("Download CSV", errors, save)],
    note(`An applicant who followed it would miss their cutoff or fail the policy.${extent}`),
    errors,
    table("Advice that would break", columns, rows),
  );
}
