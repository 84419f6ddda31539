// The view in which a registered model is edited.

import { addressOf, go } from "../address.js";
import { get } from "../api.js";
import { columnOptions, selectField } from "../controls.js";
import { h } from "../dom.js";
import { whileOutdated } from "../promise/defaults.js";
import { tableField } from "../table-field.js";
import { discardButton, unsaved } from "../unsaved.js";
import { callout, card, confirmed, heading, note, warnings } from "../widgets.js";
import { NAMES } from "../words.js";
import { definitionForm } from "./form.js";
import { honorEditor } from "./honor.js";
import { saveRevision, startRevision, trackEdits } from "./revision.js";
import { trialCards } from "./trial.js";

export async function revisingView({ model }) {
  const [editing, audits] = await Promise.all([
    startRevision(`edit ${model.id}`, model.id),
    get("jobs", { model_id: model.id, kind: "audit" }),
  ]);
  const { key, original, definition } = editing;
  editing.files = { model_id: model.id, file_id: model.file_id, format: model.format };
  const editor = definitionForm(definition, {
    verb: `Save as revision ${original.revision + 1}`,
    save: () => save(editing),
    below: [honorEditor(model, definition, audits.items), tableEditor(model, definition)],
    beside: trialCards(definition, editing),
  });
  trackEdits(editor, editing);
  const tools = h(
    "div.actions",
    h("a.button", { href: addressOf("models", { model: model.id }) }, "Back to the model"),
    discardButton("Discard my edits", key),
  );
  const lead = `This is revision ${original.revision}. Saving makes the next. Stored advice keeps its own.`;
  return [
    heading(`Edit ${model.id}`, lead, tools),
    unsaved.has(key) && callout("plain", "Your earlier edits are here, and are not saved yet."),
    editor,
  ];
}

function tableEditor(model, definition) {
  function fieldsFor(columns, fileId) {
    definition.reference_file_id = fileId;
    if (!columns.includes(definition.score_column)) delete definition.score_column;
    if (!columns.includes(definition.label)) delete definition.label;
    element.dispatchEvent(new Event("input", { bubbles: true }));
    return selectField(definition, "score_column", columnOptions(columns));
  }
  const scores = definition.score_column
    ? `The model is compared with your own scores in the column ${definition.score_column}.`
    : "Letters are issued only once the model has given the same scores as a column of this table.";
  const table = tableField(`New ${NAMES.get("reference_file_id").toLowerCase()}`, model, {
    fieldsFor,
    required: false,
  });
  const element = card("Past applicants", note(scores), table.elements);
  return element;
}

async function save(editing) {
  const caution = "A change of limits, plans, policy or cutoff outdates the promise. One of words does not.";
  const saved = await saveRevision(
    editing,
    (present) =>
      !present.defaults.target_validity ||
      confirmed("Save the revision?", [caution, whileOutdated(present)], "Save"),
  );
  if (!saved) return;
  const outdated = saved.warnings.filter(({ code }) => code === "promise_outdated");
  go("models", { model: saved.id }, callout("good", `Saved revision ${saved.revision}.`), warnings(outdated));
}
