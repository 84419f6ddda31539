// A form with a field for each of a model's features.

import { fill, h, newId } from "../dom.js";
import { amount, exact, labelOf } from "../format.js";
import { Problem } from "../api.js";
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
    }));
    const line = ({ feature, control, fault }) => {
      control.setAttribute("aria-describedby", fault.id);
      control.addEventListener("input", () => this.showDerived(null));
      control.addEventListener("input", onEdit);
      return h(
        "div.feature",
        h("label", { for: control.id }, labelOf(feature)),
        control,
        beside(feature),
        fault,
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
      const value = row[feature.name];
      if (feature.values) control.value = value === null ? "" : feature.values.indexOf(value);
      else control.value = value === null || feature.derived ? "" : exact(value);
    }
    this.showDerived(row);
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
      fill(fault, message);
    }
    return this.#fields.some(({ control }) => control.ariaInvalid);
  }
}

function controlFor({ values, nullable, derived }) {
  const id = newId();
  if (!values)
    return h("input", { id, autocomplete: "off", placeholder: derived ? "derived" : nullable && "missing" });
  const levels = values.map((level, index) => [index, String(level)]);
  return select(nullable ? [...levels, ["", "(missing)"]] : levels, 0, { id });
}

function valueIn(control, feature) {
  const text = control.value.trim();
  if (text === "") return null;
  if (feature.values) return feature.values[text];
  const number = GROUPED.test(text) || PLAIN.test(text) ? Number(text.replaceAll(",", "")) : NaN;
  return Number.isFinite(number) ? number : NaN;
}
