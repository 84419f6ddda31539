import { get } from "../api.js";
import { fill, h, svg } from "../dom.js";
import { labelOf, own } from "../format.js";
import { isFrozen } from "../models/sentences.js";
import { remembered } from "../remembered.js";
import { action, card, note } from "../widgets.js";
import { keptFor } from "./kept.js";
import { RowForm } from "./row-form.js";

/** The applicant's values, and the features that they cannot change. */
export class Applicant {
  #model;
  #memory;
  #seed;
  #locked;
  #boxes = new Map();
  #origin = note();

  /** `on` has `edit` for a changed value, `lock` for a changed lock, and `next` for another applicant. */
  constructor(model, on) {
    [this.#model, this.#memory] = [model, remembered(model, "applicant")];
    const { seed = 0, locked = [] } = this.#memory.read() ?? {};
    const names = model.features.map(({ name }) => name);
    [this.#seed, this.#locked] = [seed, new Set(locked.filter((name) => names.includes(name)))];
    const onEdit = () => {
      delete keptFor(model).adviceId;
      this.#keepTyped();
      on.edit();
    };
    this.form = new RowForm(model.features, "input", onEdit, (feature) => this.#lock(feature, on.lock));
    const errors = h("div.errors");
    const next = (text, load) => {
      const work = async () => {
        await load();
        delete keptFor(model).adviceId;
        this.#unlockAll();
        on.next();
      };
      return action(text, errors, work, { class: "quiet" });
    };
    const tools = h(
      "div.actions.spaced",
      next("New applicant", () => this.#clear()),
      next("Another example", () => this.#loadExample(this.#seed + 1)),
    );
    const hint = note("Lock a feature that this applicant cannot change.");
    this.element = card(["Applicant", tools], this.#origin, errors, this.form.element, hint);
  }

  async load() {
    const { texts } = keptFor(this.#model);
    if (!texts) return this.#loadExample(this.#seed);
    this.form.texts = texts;
    this.#keepTyped();
  }

  /** Show the applicant of stored advice, with the features that were locked for it. */
  take({ input, settings }) {
    this.form.write(input);
    this.#keepTyped();
    this.#unlockAll();
    const isLocked = (name) => own(settings.constraints, name)?.change === "none";
    for (const [name, box] of this.#boxes) {
      if (box.disabled || !isLocked(name)) continue;
      box.checked = true;
      this.#locked.add(name);
    }
    this.#remember();
  }

  /** The model's default constraints (`standing`) with the locks. A request's only narrow the defaults. */
  constraints(standing = {}) {
    const locks = [...this.#locked].map((name) => [name, { ...own(standing, name), change: "none" }]);
    return { ...standing, ...Object.fromEntries(locks) };
  }

  async #loadExample(seed) {
    const example = await get(`models/${this.#model.id}/example`, { seed });
    this.#seed = seed;
    delete keptFor(this.#model).texts;
    this.form.write(example.input);
    fill(
      this.#origin,
      example.synthetic
        ? "A synthetic example, from the features' ranges."
        : "An example from the model's table.",
    );
  }

  #clear() {
    this.form.texts = this.#model.features.map(() => "");
    this.form.showDerived(null);
    this.#keepTyped();
  }

  #keepTyped() {
    keptFor(this.#model).texts = this.form.texts;
    fill(this.#origin, "Your own values.");
  }

  #unlockAll() {
    this.#locked.clear();
    for (const box of this.#boxes.values()) box.checked = box.disabled;
    this.#remember();
  }

  #remember() {
    this.#memory.write({ seed: this.#seed, locked: [...this.#locked] });
  }

  #lock(feature, onChange) {
    if (feature.derived) return null;
    const isFixed =
      isFrozen(feature) ||
      Boolean(feature.follows) ||
      own(this.#model.defaults.constraints, feature.name)?.change === "none";
    const onchange = ({ target }) => {
      this.#locked[target.checked ? "add" : "delete"](feature.name);
      this.#remember();
      onChange();
    };
    const box = h("input", {
      type: "checkbox",
      "aria-label": `Lock ${labelOf(feature)}`,
      checked: isFixed || this.#locked.has(feature.name),
      disabled: isFixed,
      onchange,
    });
    this.#boxes.set(feature.name, box);
    return h(
      "label.lock",
      { title: isFixed ? "No plan has a step on this" : "Keep this as it is" },
      box,
      padlock(),
    );
  }
}

function padlock() {
  return svg(
    "svg",
    { viewBox: "0 0 16 16", "aria-hidden": "true" },
    svg("rect", { x: 3, y: 7, width: 10, height: 7, rx: 1.5 }),
    svg("path.shut", { d: "M5.5 7V5a2.5 2.5 0 0 1 5 0v2" }),
    svg("path.open", { d: "M5.5 7V4a2.5 2.5 0 0 1 4.9-.7" }),
  );
}
