// A new model, in two steps: its files and its decision, and then the review of what was drafted from them.

import { addressOf, go, reload } from "../address.js";
import { TRYING_A_FILE_MS, post } from "../api.js";
import { textField } from "../controls.js";
import { h } from "../dom.js";
import { NAME_RULE } from "../models/variants.js";
import { discardButton, unsaved } from "../unsaved.js";
import { callout, card, heading, note, sentences } from "../widgets.js";
import { plain } from "../words.js";
import { changedMeanings, draftFrom } from "./drafting.js";
import { filesForm } from "./files.js";
import { definitionForm } from "./form.js";
import { trialCards } from "./trial.js";

const DRAFT = "draft";
const REDRAFTED = "You changed a meaning, so its limits were drafted anew. Check them, and then register.";

// The first step's form, which keeps its files for a user who comes back to it.
let firstStep = null;

export const addingView = ({ query }) =>
  unsaved.has(DRAFT) && query.step !== "files" ? reviewStep(unsaved.get(DRAFT)) : filesStep();

function filesStep() {
  firstStep ??= filesForm(async (request, id) => {
    unsaved.set(DRAFT, await draftFrom(request, id, unsaved.get(DRAFT)));
    go("add", { step: "review" });
  });
  const review = h("a", { href: addressOf("add", { step: "review" }) }, "Your review");
  return [
    heading("Add a model", "Step 1 of 2. Its features are drafted from the files, for you to review."),
    unsaved.has(DRAFT) && note(review, " is kept. A new draft of the same model file has your edits."),
    h("div.narrow", card("Files and decision", firstStep)),
  ];
}

function reviewStep(draft) {
  const { definition, notes } = draft;
  async function draftAgain(...news) {
    unsaved.set(DRAFT, await draftFrom(draft.request, draft.drafted.id, draft));
    reload(...news);
  }
  const hasNewMeanings = () => Object.keys(changedMeanings(draft)).length > 0;
  async function save() {
    if (hasNewMeanings()) return draftAgain(callout("warn", REDRAFTED));
    const { id } = await post("models", definition, TRYING_A_FILE_MS);
    unsaved.delete(DRAFT);
    firstStep = null;
    go("models", { model: id }, callout("good", `Registered ${id}.`));
  }
  // The sample letters have a newer trial than the notes. What follows a colon is the user's own names.
  const guesses = notes
    .filter((text) => !text.startsWith("In a trial on "))
    .map((text) => text.replace(/^[^:]*/, plain).replace(/[?.] .*$/, plain));
  const tools = h(
    "div.actions",
    h("a.button", { href: addressOf("add", { step: "files" }) }, "Back to the files"),
    discardButton("Discard the draft", DRAFT),
  );
  const lead =
    "Step 2 of 2. Confirm what each column means, and read the letters. Nothing is registered yet.";
  return [
    heading("Review the draft", lead, tools),
    definitionForm(definition, {
      verb: "Register the model",
      save,
      levers: draft.trial.levers,
      above: card("Model", textField(definition, "id", NAME_RULE)),
      beside: [
        trialCards(definition, draft, () => hasNewMeanings() && draftAgain().then(() => true)),
        h("div.guesses", card("Questions and guesses", sentences(guesses))),
      ],
    }),
  ];
}
