// A model's history: the list of its revisions, and what each one changed.

import { addressOf } from "../address.js";
import { get } from "../api.js";
import { h } from "../dom.js";
import { time } from "../format.js";
import { wordedModel } from "../meanings.js";
import { card, empty, heading, note, table } from "../widgets.js";
import { changedParts, changedValues, revisionsIn } from "./changes.js";
import { featuresCard, policyCard } from "./definition.js";

const MOST_CHANGES_NAMED = 6;

const linkTo = (model, number, text, kind = "a") =>
  h(kind, { href: addressOf("revision", { model: model.id, number }) }, text);

/** The second argument is the newest page of the model's revisions. */
export function revisionsCard(model, page) {
  const [revisions, { next_cursor }] = [revisionsIn(page), page];
  function changes(revision) {
    const older = revisions.find((each) => each.revision === revision.revision - 1);
    if (!older) return "The first definition";
    const names = changedParts(older, revision);
    const more = names.length > MOST_CHANGES_NAMED ? ` and ${names.length - MOST_CHANGES_NAMED} more` : "";
    return names.slice(0, MOST_CHANGES_NAMED).join(", ") + more || "Nothing that it records";
  }
  const columns = [
    ["Revision", ({ revision }) => linkTo(model, revision, `Revision ${revision}`)],
    ["Changed", changes],
    ["Saved", (revision) => time(revision.created_at), "number"],
  ];
  const shown = next_cursor ? revisions.slice(0, -1) : revisions;
  const older = next_cursor && note(linkTo(model, revisions.at(-1).revision, "Older revisions"));
  return card("Revisions", table("Revisions", columns, shown), older);
}

export async function revisionView({ model, query }) {
  const number = Number(query.number);
  const page = await get(`models/${model.id}/revisions`, { cursor: number + 1, limit: 2 });
  const [revision, older] = revisionsIn(page);
  if (revision?.revision !== number) return empty("No such revision");
  const tools = h(
    "div.actions",
    older && linkTo(model, number - 1, "Older", "a.button"),
    number < model.revision && linkTo(model, number + 1, "Newer", "a.button"),
    h("a.button", { href: addressOf("models", { model: model.id }) }, "Back to the model"),
  );
  const shown = wordedModel(revision);
  return [
    heading(
      `Revision ${number} of ${model.id}`,
      `Saved ${time(revision.created_at)}. Its cutoff is ${revision.cutoff}.`,
      tools,
    ),
    older && changesCard(older, revision),
    featuresCard(shown),
    shown.policy?.length > 0 && policyCard(shown),
  ];
}

function changesCard(older, revision) {
  const rows = changedValues(older, revision);
  const columns = [
    ["What", ({ place }) => place],
    [`Revision ${older.revision}`, ({ before }) => before],
    [`Revision ${revision.revision}`, ({ after }) => h("strong", after)],
  ];
  return card("Changes", rows.length ? table("Changes", columns, rows) : note("It records no change."));
}
