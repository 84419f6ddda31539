// Edits that are not saved yet.
// They outlast a visit to another view, and the browser asks before it drops them.

import { reload } from "./address.js";
import { h } from "./dom.js";
import { confirmed } from "./widgets.js";

/** What is being edited, under a key that its view chooses. */
export const unsaved = new Map();

addEventListener("beforeunload", (event) => unsaved.size && event.preventDefault());

/** A button that drops the edits under `key`, once the user has confirmed that. */
export function discardButton(text, key) {
  async function discard() {
    const question = () => confirmed(`${text}?`, "What you have changed here is lost.", "Discard");
    if (unsaved.has(key) && !(await question())) return;
    unsaved.delete(key);
    reload();
  }
  return h("button", { onclick: discard }, text);
}
