// A model's next revision, from the first edit until it is saved.

import { TRYING_A_FILE_MS, change, get } from "../api.js";
import { isSame, merged } from "../comparing.js";
import { listed } from "../format.js";
import { changedParts, definitionOf } from "../models/changes.js";
import { unsaved } from "../unsaved.js";

/** Return `{key, original, definition}`: the unsaved edits under `key`, or else the model as it is stored. */
export async function startRevision(key, modelId) {
  if (unsaved.has(key)) return unsaved.get(key);
  const original = await get(`models/${modelId}`);
  return { key, original, definition: definitionOf(original) };
}

export const isEdited = ({ original, definition }) => !isSame(definitionOf(original), definition);

/** Count the revision as unsaved whenever the controls in `form` have left it different from the original. */
export function trackEdits(form, editing) {
  // A button announces its edit before it makes it, so the comparison waits for that.
  const track = () => (isEdited(editing) ? unsaved.set(editing.key, editing) : unsaved.delete(editing.key));
  form.addEventListener("input", () => queueMicrotask(track));
}

/** Return the saved model, or null if `mayGoOn(present)` gives false for the model as it now is. */
export async function saveRevision(editing, mayGoOn = () => true) {
  const { key, original, definition } = editing;
  if (!isEdited(editing)) throw new Error("Nothing has changed, so there is no revision to save.");
  const path = `models/${original.id}`;
  const present = await get(path);
  if (!(await mayGoOn(present))) return null;
  // Defaults change without a revision, so only those that were edited replace the present ones.
  const hasNewDefaults = !isSame(original.defaults, definition.defaults);
  const defaults = hasNewDefaults
    ? merged(original.defaults, definition.defaults, present.defaults)
    : undefined;
  const saved = await change("PUT", path, { ...definition, defaults }, TRYING_A_FILE_MS).catch(
    async (error) => {
      throw error.code === "revision_mismatch" ? mismatch(original, await get(path)) : error;
    },
  );
  unsaved.delete(key);
  return saved;
}

function mismatch(original, present) {
  const changes = changedParts(original, present);
  return new Error(
    `Nothing was saved. While you were editing revision ${original.revision}, revision ${present.revision} ` +
      `was saved${changes.length ? `, with changes to ${listed(changes)}` : ""}. ` +
      "Note your edits, choose “Discard my edits” to load it, and make them again.",
  );
}
