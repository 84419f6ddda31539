// Fields that are bound to a place in an object, and write to it as they are edited. A blank leaves it out.
// A `path` is a key, or a list of keys.

import { h } from "./dom.js";
import { CURRENCIES, own, tidy } from "./format.js";
import { choice, field, note, select } from "./widgets.js";
import { nameOf } from "./words.js";

const read = (object, path) => [path].flat().reduce(own, object);
const labelAt = (path) => nameOf([path].flat().at(-1));

// A report or a promise takes at most this many columns to form groups by.
const MOST_GROUP_COLUMNS = 10;

/** An inner object that is left empty is removed too. */
export function write(object, path, given) {
  const [key, ...rest] = [path].flat();
  const inner = rest.length > 0 && write(own(object, key) ?? {}, rest, given);
  const value = inner ? (Object.keys(inner).length ? inner : undefined) : given;
  if (value === undefined) delete object[key];
  else Object.defineProperty(object, key, { value, enumerable: true, writable: true, configurable: true });
  return object;
}

/** `parse` turns the text into the value, and `show` does the reverse. `tag` is "textarea" for lines. */
export function parsedField(object, path, parse, show, options = {}) {
  const { label = labelAt(path), hint, tag = "input", ...attributes } = options;
  const oninput = () => write(object, path, control.value.trim() ? parse(control.value.trim()) : undefined);
  const control = h(tag, { autocomplete: "off", oninput, ...attributes });
  const given = read(object, path);
  control.value = given == null ? "" : show(given);
  return field(label, control, hint);
}

export const textField = (object, path, options) => parsedField(object, path, String, String, options);

/** Each line is one item of a list. */
export function linesField(object, path, options) {
  const parse = (text) => text.split(/\s*\n\s*/);
  return parsedField(object, path, parse, (lines) => lines.join("\n"), { tag: "textarea", ...options });
}

/** A list of numbers between commas. The word "none" is an empty list. */
export function numbersField(object, path, options) {
  const parse = (text) => text.match(/-?[\d.]+/g)?.map(Number) ?? [];
  const rule = {
    pattern: " *[Nn]one *|( *-?\\d+(\\.\\d+)? *(,|$))*",
    title: "Numbers between commas, or none.",
  };
  return parsedField(object, path, parse, (numbers) => numbers.join(", "), { ...rule, ...options });
}

/** With a `factor` of 100, a share is shown in percent. */
export function numberField(object, path, { label = labelAt(path), hint, factor = 1, ...attributes } = {}) {
  const times = (number, by) => (by === 1 ? number : tidy(number * by));
  const oninput = () => write(object, path, input.value ? times(input.valueAsNumber, 1 / factor) : undefined);
  const given = read(object, path);
  const value = given == null ? null : times(given, factor);
  const input = h("input", { type: "number", step: "any", value, oninput, ...attributes });
  return field(label, input, hint);
}

/** `options` are `[value, text]` pairs, with values of any type. Without a value, the first is shown. */
export function selectField(object, path, options, { label = labelAt(path), hint } = {}) {
  const chosen = options.findIndex(([value]) => value === read(object, path));
  const oninput = () => write(object, path, options[control.value][0]);
  const control = select(
    options.map(([, text], index) => [index, text]),
    chosen,
    { oninput },
  );
  return field(label, control, hint);
}

/** The options of a `selectField` for one of a table's columns. `blank` says what choosing none means. */
export const columnOptions = (names, blank = "None") => [
  [undefined, blank],
  ...names.map((name) => [name, name]),
];

export const currencyField = (object) =>
  selectField(
    object,
    "currency",
    columnOptions([...new Set(["USD", "EUR", "GBP", ...CURRENCIES])], "Not stated"),
  );

export function checkField(object, path, { label = labelAt(path) } = {}) {
  const oninput = ({ target }) => write(object, path, target.checked);
  return choice({ checked: Boolean(read(object, path)), oninput }, label);
}

/** A box for each of the `[value, text]` options. The ticked values are written as a list. */
export function checklistField(object, path, options, { label = labelAt(path) } = {}) {
  const ticked = new Set(read(object, path));
  const box = ([value, text]) => {
    function oninput({ target }) {
      ticked[target.checked ? "add" : "delete"](value);
      write(object, path, [...ticked]);
    }
    return choice({ checked: ticked.has(value), oninput }, text);
  };
  return h("fieldset", h("legend", label), h("div.checklist", options.map(box)));
}

/** A box for each column to form groups by. No more can be ticked than the service takes. */
export function groupsField(object, columns) {
  const list = checklistField(object, "groups", columnOptions(columns).slice(1));
  list.addEventListener("input", () => {
    const isFull = object.groups.length >= MOST_GROUP_COLUMNS;
    for (const box of list.querySelectorAll("input")) box.disabled = isFull && !box.checked;
  });
  return [list, columns.length > MOST_GROUP_COLUMNS && note(`Choose at most ${MOST_GROUP_COLUMNS} columns.`)];
}

/** The settings that shape a plan, for a model's defaults and for one request alike. */
export function planFields(settings, tiers = []) {
  const aims = [[undefined, "Any approval"], ...tiers.map(({ name }) => [name, name])];
  return h(
    "div.fields",
    numberField(settings, "months", { min: 0, step: 1, placeholder: "No time frame" }),
    checkField(settings, "soonest"),
    numberField(settings, "max_changes", { min: 0, step: 1, placeholder: "No limit" }),
    numberField(settings, "tolerance", { min: 0, max: 100, factor: 100, placeholder: "No ranges" }),
    tiers.length > 0 && selectField(settings, "tier", aims),
  );
}
