// A form with a field for each of a model's features.

import { Problem } from "../api.js";
import { fill, h, newId } from "../dom.js";
import { amount, exact, labelOf, own, rangeOf, valueOf } from "../format.js";
import { select } from "../widgets.js";

const GROUPED = /^[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$/;
const PLAIN = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;

export class RowForm {
  #fields;

  /** `name` is the row's field in a request. `beside(feature)` gives what stands next to a control. */
  constructor(features, name, onEdit, beside = () => null) {
    this.name = name;
    this.#fields = features.map((feature) => ({
      feature,
      control: controlFor(feature),
      fault: h("p.fault", { id: newId() }),
      flag: h("p.flag", { id: newId() }),
    }));
    const line = ({ feature, control, fault, flag }) => {
      control.setAttribute("aria-describedby", `${fault.id} ${flag.id}`);
      control.addEventListener("input", () => this.#flagRanges());
      control.addEventListener("input", () => this.showDerived(null));
      control.addEventListener("input", onEdit);
      return h(
        "div.feature",
        h("label", { for: control.id }, labelOf(feature), !feature.values && unitOf(feature)),
        control,
        beside(feature),
        fault,
        flag,
      );
    };
    this.element = h("div.features", this.#fields.map(line));
  }

  /** What the controls hold, readable or not. */
  get texts() {
    return this.#fields.map(({ control }) => control.value);
  }

  set texts(texts) {
    this.#fields.forEach(({ control }, index) => (control.value = texts[index]));
    this.#flagRanges();
  }

  /** Whether every feature that cannot be missing has a value. */
  get isComplete() {
    return this.#fields.every(({ feature, control }) => control.value || feature.nullable || feature.derived);
  }

  /** The row, or a Problem like the API's where a number cannot be read. A blank is a missing value. */
  read() {
    const entries = this.#fields.map(({ feature, control }) => [feature.name, valueIn(control, feature)]);
    const unread = entries.filter(([, value]) => Number.isNaN(value));
    const errors = unread.map(([name]) => ({
      field: `${this.name}.${name}`,
      message: "Write a number such as 1,250.5.",
    }));
    if (errors.length) throw new Problem({ detail: "A value is not a number.", errors });
    return Object.fromEntries(entries);
  }

  /** Derived features stay blank, so that they follow their sources. */
  write(row) {
    for (const { feature, control } of this.#fields) {
      const value = own(row, feature.name) ?? null;
      if (feature.values) control.value = value === null ? "" : feature.values.indexOf(value);
      else control.value = value === null || feature.derived ? "" : exact(value);
    }
    this.showDerived(row);
    this.#flagRanges();
  }

  /** Such a value is allowed, since the range binds only the advice. But it is often a slip. */
  #flagRanges() {
    for (const { feature, control, flag } of this.#fields.filter(({ feature }) => !feature.values)) {
      const value = valueIn(control, feature) ?? NaN;
      const isOutside =
        (value < feature.min || value > feature.max) && !feature.special_values?.includes(value);
      fill(flag, isOutside && `Outside its range of ${rangeOf(feature)}.`);
    }
  }

  /** Without a row, their values are not known. */
  showDerived(row) {
    for (const { feature, control } of this.#fields.filter(({ feature }) => feature.derived)) {
      control.placeholder = row?.[feature.name] == null ? "derived" : `= ${amount(row[feature.name])}`;
    }
  }

  /** Put each error under its field, clear the others, and tell whether any was this form's. */
  blame(errors = []) {
    const messages = new Map(errors.map(({ field, message }) => [field, message]));
    for (const { feature, control, fault } of this.#fields) {
      const message = messages.get(`${this.name}.${feature.name}`);
      control.ariaInvalid = message ? "true" : null;
      fill(fault, message && !control.value && !feature.nullable ? "This needs a value." : message);
    }
    return this.#fields.some(({ control }) => control.ariaInvalid);
  }
}

const unitOf = ({ unit }) => unit && [" ", h("span.note", unit === "share" ? "(1 is 100%)" : `(${unit})`)];

function controlFor(feature) {
  const [{ values, nullable, derived }, id] = [feature, newId()];
  if (!values)
    return h("input", { id, autocomplete: "off", placeholder: derived ? "derived" : nullable && "missing" });
  const levels = values.map((level, index) => [index, valueOf(feature, level)]);
  return select(nullable ? [...levels, ["", "(missing)"]] : levels, 0, { id });
}

function valueIn(control, feature) {
  const text = control.value.trim();
  if (text === "") return null;
  if (feature.values) return feature.values[text];
  const number = GROUPED.test(text) || PLAIN.test(text) ? Number(text.replaceAll(",", "")) : NaN;
  return Number.isFinite(number) ? number : NaN;
}
