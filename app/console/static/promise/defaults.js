// Changes to a model's default promise. Each asks first, and can be undone.

import { reload } from "../address.js";
import { change, post } from "../api.js";
import { h } from "../dom.js";
import { percent, settingsLine } from "../format.js";
import { remembered } from "../remembered.js";
import { action, callout, confirmed, warnings } from "../widgets.js";

/** What requests get from when the default promise is outdated. */
export const whileOutdated = (model) =>
  model.defaults.keep_promise
    ? "The service then calibrates again by itself. Until that is done, advice carries no promise."
    : "Requests that rely on the promise are then refused, until you calibrate again or switch it off.";

export const promiseWarnings = (model) =>
  warnings(model.warnings.filter(({ code }) => /^(promise|calibration)_/.test(code)));

// The defaults before the last change. They are on offer while the model has those that the change left.
const earlierDefaults = (model) => remembered(model, "defaults", Object.entries(model.defaults).sort());

async function changeDefaults(model, defaults, news) {
  const changed = await change("PATCH", `models/${model.id}`, { defaults });
  earlierDefaults(changed).write(model.defaults);
  const doubts = promiseWarnings(changed);
  reload(doubts.length ? doubts : callout("good", news));
}

/** All of the calibration's settings become defaults, since a request with any other gets no promise. */
export async function adopt(model, { id, settings }, validity) {
  const effects = [
    `Every request to ${model.id} that sets no risk limit will get this promise.`,
    `These settings become its defaults: ${settingsLine(settings)}.`,
    "After a change of the model, the service renews it by itself.",
  ];
  if (!(await confirmed(`Promise ${percent(validity)} by default?`, effects, "Change the defaults"))) return;
  const defaults = { ...settings, target_validity: validity, calibration_id: id, keep_promise: true };
  await changeDefaults(model, defaults, `Advice now carries a promise of ${percent(validity)} by default.`);
}

/** The service keeps the promise's τ as the model's own. */
export async function switchOff(model) {
  const effects = [
    `Advice from ${model.id} will carry no promise by default.`,
    "Its risk limit stays as it is.",
  ];
  if (!(await confirmed("Switch the promise off?", effects, "Switch it off"))) return;
  await changeDefaults(model, { target_validity: null, keep_promise: null }, "The promise is switched off.");
}

export const isStopped = (model) => model.warnings.some(({ code }) => code === "promise_stopped");

/** The way to make a promise again, if the results of returning applicants have stopped it. */
export function resumeOffer(model) {
  if (!isStopped(model)) return null;
  const errors = h("div.errors");
  async function resume() {
    const effect =
      "Returns showed that it did not hold, so find the cause first. Only new letters will test it.";
    if (!(await confirmed("Make the promise again?", effect, "Resume it"))) return;
    await post(`models/${model.id}/promise/resume`);
    reload(callout("good", "Advice carries the promise again."));
  }
  return [errors, h("div.actions", action("Resume the promise", errors, resume))];
}

/** A way back from the last of these changes, if there was one. */
export function undoOffer(model) {
  const earlier = earlierDefaults(model).read();
  if (!earlier) return null;
  const errors = h("div.errors");
  async function undo() {
    const removed = Object.fromEntries(Object.keys(model.defaults).map((name) => [name, null]));
    await change("PATCH", `models/${model.id}`, { defaults: { ...removed, tau: null, ...earlier } });
    reload(callout("good", "The earlier defaults are back."));
  }
  const before = `Before your last change, the defaults were: ${settingsLine(earlier) || "none"}.`;
  return [
    callout("plain", h("div.heading", h("span", before), action("Undo the change", errors, undo))),
    errors,
  ];
}
