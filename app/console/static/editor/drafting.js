// Draft a model's definition from its files, and draft it again without losing the user's edits.

import { TRYING_A_FILE_MS, compute } from "../api.js";
import { keyedByName, merged } from "../comparing.js";
import { tryOut } from "./trial.js";

// A fault in one of these parts is corrected in the review. Any other belongs to the first step.
const EDITABLE = /^(features|rules|defaults|offers|policy|tiers|monthly_budget_share)\b/;

/**
 * Return `{request, drafted, definition, notes, trial}`, where `definition` is `drafted` with edits.
 * The edits come from an `earlier` draft of the same model file.
 */
export async function draftFrom(asked, id, earlier) {
  const isSameModel = earlier?.request.model_file_id === asked.model_file_id;
  const isSameTable = isSameModel && earlier.request.file_id === asked.file_id;
  const meanings = isSameTable ? { ...earlier.request.meanings, ...changedMeanings(earlier) } : {};
  const request = { ...asked, meanings };
  const { levers, notes, ...found } = await compute("drafts", request, TRYING_A_FILE_MS);
  const { model_file_id, file_id, dictionary_file_id, meanings: _, ...decision } = request;
  const drafted = { id, file_id: model_file_id, reference_file_id: file_id, ...decision, ...found };
  const definition = structuredClone(isSameModel ? withEdits(earlier, drafted) : drafted);
  const trial = await tryOut(definition).catch((error) => {
    if (!error.errors?.length || !error.errors.every(({ field }) => EDITABLE.test(field))) throw error;
    return { levers, error };
  });
  return { request, drafted, definition, notes, trial };
}

/** Return the meaning, or null, of each feature whose meaning the user has changed since the last draft. */
export function changedMeanings({ drafted, definition }) {
  const changed = definition.features.filter(
    ({ meaning }, index) => meaning !== drafted.features[index].meaning,
  );
  return Object.fromEntries(changed.map(({ name, meaning }) => [name, meaning ?? null]));
}

function withEdits(earlier, drafted) {
  const { features, ...rest } = merged(...[earlier.drafted, earlier.definition, drafted].map(keyedByName));
  // A cutoff that was changed in the first step is newer than one that was edited in the review.
  const cutoff = drafted.cutoff === earlier.drafted.cutoff ? rest.cutoff : drafted.cutoff;
  return { ...rest, cutoff, features: drafted.features.map(({ name }) => features[name]) };
}
