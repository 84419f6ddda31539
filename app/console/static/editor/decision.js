// Who is approved: the cutoff, the tiers, and the policy that must hold beside the score.

import { checklistField, numberField, selectField, textField, write } from "../controls.js";
import { fill, h } from "../dom.js";
import { LANGUAGES, featureOf, labelOf, own, valueOf } from "../format.js";
import { card, note, select } from "../widgets.js";
import { NAMES } from "../words.js";

/** `scoring` says how the cutoff is meant. */
export function cutoffEditor(definition, { name, isAtMost }) {
  const hint = `${name}: ${isAtMost ? "at most" : "at least"} this is approved.`;
  const tier = (fields) =>
    h(
      "div.fields.wide",
      textField(fields, "name", { required: true }),
      numberField(fields, "cutoff", { required: true }),
      numberField(fields, "apr", { factor: 100, min: 0, placeholder: "That of all offers" }),
    );
  return card(
    "Decision",
    numberField(definition, "cutoff", { hint, required: true, class: "short" }),
    entries(definition, "tiers", "Tier", tier),
  );
}

export function policyEditor(definition) {
  const others = Object.entries(LANGUAGES).filter(([code]) => code !== "en");
  const rule = (fields) => [
    textField(fields, "code", { required: true, placeholder: "DTI", class: "short" }),
    conditions(definition, fields, "require"),
    conditions(definition, fields, "when"),
    textField(fields, "text"),
    h(
      "div.pair",
      others.map(([code, language]) =>
        textField(fields, ["translations", code, "text"], { label: `The same in ${language}` }),
      ),
    ),
  ];
  return card(
    "Policy",
    note("Conditions for approval beside the score. Advice meets all of them."),
    entries(definition, "policy", "Policy rule", rule),
  );
}

/** A button that changes what is edited. Like a control, it says so with an `input` event. */
function editButton(kind, text, edit, attributes = {}) {
  function onclick({ target }) {
    target.dispatchEvent(new Event("input", { bubbles: true }));
    edit();
  }
  return h(kind, { type: "button", onclick, ...attributes }, text);
}

/** The list under `key`, to which entries can be added and from which they can be removed. */
function entries(definition, key, noun, fieldsOf) {
  const place = h("div.stack");
  function show(list) {
    write(definition, key, list.length ? list : undefined);
    const entry = (fields, index) =>
      h(
        "fieldset.entry",
        h("legend", `${noun} ${index + 1}`),
        h("div.stack", fieldsOf(fields)),
        editButton("button.quiet", "Remove", () =>
          show(list.toSpliced(index, 1)).lastChild.firstChild.focus(),
        ),
      );
    const add = () => [...show([...list, {}]).children].at(-2).querySelector("input").focus();
    return fill(
      place,
      list.map(entry),
      h("div.actions", editButton("button", `Add a ${noun.toLowerCase()}`, add)),
    );
  }
  return show(definition[key] ?? []);
}

/** One side of a rule, which has at most one condition on each feature. */
function conditions(definition, rule, side) {
  const place = h("fieldset.conditions");
  function set(name, condition) {
    write(rule, [side, name], condition);
    show().lastChild.focus();
  }
  function line([name, condition]) {
    const feature = featureOf(definition, name);
    const remove = editButton("button.quiet", "Remove", () => set(name, undefined), {
      "aria-label": `Remove the condition on ${labelOf(feature)}`,
    });
    return h("div.condition", h("strong", labelOf(feature)), conditionFields(feature, condition), remove);
  }
  function show() {
    const free = definition.features.filter(({ name }) => !own(rule[side], name));
    const options = [
      ["", "Add a condition on…"],
      ...free.map((feature) => [feature.name, labelOf(featureOf(definition, feature.name))]),
    ];
    const onchange = ({ target }) => set(target.value, {});
    const adder = select(options, "", { onchange, "aria-label": `${NAMES.get(side)}: add a condition` });
    return fill(place, h("legend", NAMES.get(side)), Object.entries(rule[side] ?? {}).map(line), adder);
  }
  return show();
}

function conditionFields(feature, condition) {
  const levels = (feature.values ?? condition.values)?.map((level) => [level, valueOf(feature, level)]);
  if (feature.kind === "category" || condition.values) return checklistField(condition, "values", levels);
  const hint = feature.unit === "share" ? "As a share: 0.4 is 40%." : feature.unit;
  const end = (name) =>
    levels
      ? selectField(condition, name, [[undefined, "Any"], ...levels])
      : numberField(condition, name, { hint });
  return h("div.pair", end("min"), end("max"));
}
