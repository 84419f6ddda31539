// Sample letters and the features that their advice leans on, so that a reviewer sees an absurd plan first.

import { TRYING_A_FILE_MS, compute } from "../api.js";
import { fill, h } from "../dom.js";
import { amount, count, featureOf, labelOf, percent } from "../format.js";
import { action, callout, card, field, note, select, warnings } from "../widgets.js";
import { errorText } from "../words.js";

const MOVES = {
  increase: "Raise it",
  decrease: "Lower it",
  switch: "Switch its level",
  supply: "Supply it",
  wait: "Wait while it changes",
};

/** `files` name the model's file and table, where the definition does not. */
export const tryOut = ({ id, revision, ...definition }, files = {}) =>
  compute("drafts/trial", { ...files, ...definition }, TRYING_A_FILE_MS);

/**
 * `state` has the last `trial`, if any, and the `files` to try the definition on.
 * `instead()` runs before each new trial, and gives true if it has done that work itself.
 */
export function trialCards(definition, state, instead = () => false) {
  const [letters, levers, errors] = [h("div.stack"), h("div.stack"), h("div.errors")];
  function show() {
    const { trial } = state;
    fill(
      letters,
      trial ? sampleLetters(definition, trial) : note("Read what declined applicants would be told."),
    );
    fill(
      levers,
      trial ? leverList(definition, trial.levers ?? []) : note("They come with the sample letters."),
    );
  }
  async function tryAgain() {
    if (await instead()) return;
    state.trial = await tryOut(definition, state.files).catch((error) => ({ error }));
    show();
  }
  show();
  const again = h("div.actions", action("Write them with my edits", errors, tryAgain));
  return [card("Sample letters", again, errors, letters), card("Levers of sample advice", levers)];
}

function sampleLetters(definition, { error, letters, declined, advised }) {
  if (error) return callout("bad", errorText(error, definition));
  if (!letters.length)
    return note("The model declines nobody in the sample. Check the class and the cutoff.");
  const place = h("div.stack");
  const show = (index) =>
    fill(place, warnings(letters[index].holds), h("blockquote.sample", { tabindex: 0 }, letters[index].text));
  const options = letters.map((_, index) => [index, `${index + 1} of ${letters.length}`]);
  return [
    note(`Of ${count(declined, "declined applicant")}, ${amount(advised)} got a plan.`),
    h("div.actions", field("Letter", select(options, 0, { onchange: ({ target }) => show(target.value) }))),
    show(0),
  ];
}

function leverList(definition, levers) {
  if (!levers.length) return note("No applicant in the sample got advice.");
  const item = ({ feature, share, direction }) =>
    h(
      "li",
      h("span", labelOf(featureOf(definition, feature)), note(MOVES[direction] ?? direction)),
      h("strong", percent(share)),
      h("progress", { value: share, "aria-hidden": "true" }),
    );
  return [
    note("The share of plans that ask for each. Freeze any that you would not put in a letter."),
    h("ol.bars", levers.map(item)),
  ];
}
