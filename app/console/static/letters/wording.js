// The creditor's details and the lender's own wording, beside a preview that follows them.

import { addressOf, reload } from "../address.js";
import { get, upload } from "../api.js";
import { selectField, textField, write } from "../controls.js";
import { fill, h } from "../dom.js";
import { editorForm } from "../editor/form.js";
import { saveRevision, startRevision, trackEdits } from "../editor/revision.js";
import { LANGUAGES } from "../format.js";
import { discardButton, unsaved } from "../unsaved.js";
import { badge, callout, card, choice, failure, field, heading, note, sentences } from "../widgets.js";
import { nameOf, plain } from "../words.js";
import { institutionFields } from "./fields.js";
import { previewCard } from "./preview.js";

// The service leaves out a block whose text is blank.
const LEFT_OUT = " ";
const JURISDICTIONS = [
  [undefined, "Choose…"],
  ["us", "United States"],
  ["eu", "European Union"],
];

export async function wordingView({ model, signal }) {
  const [editing, wording] = await Promise.all([
    startRevision(`wording ${model.id}`, model.id),
    get("letters/wording"),
  ]);
  const { key, original, definition } = editing;
  const shown = (editing.shown ??= { language: model.defaults.language ?? "en" });
  const blocks = h("div.reviews");
  const showBlocks = () => {
    const applies = ({ jurisdiction }) => !jurisdiction || jurisdiction === definition.creditor?.jurisdiction;
    return fill(
      blocks,
      wording.blocks.filter(applies).map((block) => blockLine(definition, block, shown.language)),
    );
  };
  const placeholders = Object.entries(wording.placeholders).map(([name, text]) => [
    h("code", `{${name}}`),
    ` ${text}`,
  ]);
  const editors = [
    creditorCard(definition, showBlocks),
    card(
      "Wording",
      note("Open a block to replace its standard text. Have your counsel read the result."),
      h("div.actions", { oninput: showBlocks }, selectField(shown, "language", Object.entries(LANGUAGES))),
      h("details", h("summary", "Placeholders"), sentences(placeholders)),
      showBlocks(),
    ),
  ];
  async function save() {
    reload(
      callout(
        "good",
        `Saved revision ${(await saveRevision(editing)).revision}. New notices have these details.`,
      ),
    );
  }
  const preview = previewCard(model, definition, shown, signal);
  const content = h("div.halves.top", h("div.stack", { oninput: preview.refresh }, editors), preview.element);
  const editor = editorForm(`Save as revision ${original.revision + 1}`, save, definition, content);
  trackEdits(editor, editing);
  const tools = h(
    "div.actions",
    h("a.button", { href: addressOf("letters", { model: model.id }) }, "All letters"),
    discardButton("Discard my edits", key),
  );
  return [
    heading("Creditor and wording", "Notices that are already issued stay as they are.", tools),
    unsaved.has(key) && callout("plain", "Your earlier edits are here, and are not saved yet."),
    editor,
  ];
}

function creditorCard(definition, onJurisdiction) {
  const zones = new Set([definition.creditor?.timezone, ...Intl.supportedValuesOf("timeZone")]);
  const options = [
    [undefined, "UTC"],
    ...[...zones].filter((zone) => zone && zone !== "UTC").map((zone) => [zone, zone]),
  ];
  return card(
    "Creditor",
    institutionFields(definition, ["creditor"], "Your"),
    h(
      "div.pair",
      h(
        "div",
        { oninput: onJurisdiction },
        selectField(definition, ["creditor", "jurisdiction"], JURISDICTIONS),
      ),
      selectField(definition, ["creditor", "timezone"], options, { hint: "It dates the letters." }),
    ),
    logoField(definition),
    note("A notice in the United States must name the federal agency that supervises you."),
    institutionFields(definition, ["creditor", "regulator"], "Regulator's"),
  );
}

function logoField(definition) {
  const errors = h("div.errors");
  const input = h("input", { type: "file", accept: ".png,.jpg,.jpeg,.svg", onchange });
  const remove = h(
    "button.quiet",
    { type: "button", hidden: !definition.creditor?.logo_file_id, onclick: () => set() },
    "Remove the logo",
  );
  function set(fileId) {
    write(definition, ["creditor", "logo_file_id"], fileId);
    [remove.hidden, input.value] = [!fileId, ""];
    fill(errors).dispatchEvent(new Event("input", { bubbles: true }));
  }
  function onchange() {
    if (input.files.length) upload(input.files[0]).then(set, (error) => fill(errors, failure(error)));
  }
  return [field("Logo", input, "PNG, JPEG or SVG."), h("div.actions", remove), errors];
}

function blockLine(definition, { name, description, required, texts }, language) {
  const path = ["letter", language, name];
  const text = () => definition.letter?.[language]?.[name];
  const isLeftOut = () => text()?.trim() === "";
  const [state, own] = [
    h("span"),
    textField(definition, path, { tag: "textarea", placeholder: texts[language] }),
  ];
  const area = own.querySelector("textarea");
  function leaveOut({ target }) {
    write(definition, path, target.checked ? LEFT_OUT : area.value.trim() || undefined);
  }
  function describe() {
    area.disabled = isLeftOut();
    fill(state, text() != null && badge(isLeftOut() ? "Left out" : "Yours"));
  }
  describe();
  return h(
    "details.block",
    { oninput: describe },
    h("summary", h("strong", nameOf(name)), " ", state, note(plain(description))),
    h("div.stack", own, !required && choice({ checked: isLeftOut(), oninput: leaveOut }, "Leave it out")),
  );
}
