// A new model, in two steps: its files and its decision, and then the review of what was drafted from them.

import { go, reload } from "../address.js";
import { TRYING_A_FILE_MS, compute, post, upload } from "../api.js";
import { numberField, selectField, textField } from "../controls.js";
import { fill, h } from "../dom.js";
import { NAME_RULE } from "../models/variants.js";
import { tableField } from "../table-field.js";
import { callout, card, field, form, heading, note, sentences } from "../widgets.js";
import { NAMES, plain } from "../words.js";
import { definitionForm } from "./form.js";
import { leverList } from "./levers.js";

const MEANINGS = [
  ["unfavorable_class", "The probability of default"],
  ["favorable_class", "The probability of a good loan"],
  ["points", "Points"],
];
const ONNX_OUTPUTS = [
  [undefined, "Probabilities"],
  ["logit", "Log-odds"],
];

// The draft under review. It outlasts a visit to another view.
let unsaved = null;
// The first step's form, which keeps its files for a user who comes back to it.
let firstStep = null;

export const addingView = () => (unsaved ? reviewStep(unsaved) : (firstStep ??= filesStep()));

function filesStep() {
  const [modelFile, answers] = [h("input", { type: "file", required: true }), { meaning: MEANINGS[0][0] }];
  const table = tableField(NAMES.get("reference_file_id"), null, {
    required: false,
    fieldsFor: columnFields,
  });
  const decisionFields = h("div.fields.wide");

  function columnFields(columns) {
    const options = [[undefined, "None"], ...columns.map((name) => [name, name])];
    Object.assign(answers, { leave_out: undefined, score_column: undefined });
    return h(
      "div.pair",
      selectField(answers, "leave_out", options, { hint: "It is kept out of the features." }),
      selectField(answers, "score_column", options, { hint: "The file's scores are compared with these." }),
    );
  }

  function showDecision() {
    const { meaning } = answers;
    const isOnnx = /\.onnx$/i.test(modelFile.files[0]?.name);
    const rule = `The ${meaning === "unfavorable_class" ? "highest" : "lowest"} that is approved`;
    const hint = meaning === "points" ? `${rule}.` : `${rule}, from 0 to 1.`;
    const example = meaning === "unfavorable_class" ? "a default, often 1" : "a good loan, often 0";
    if (!isOnnx) delete answers.output;
    fill(
      decisionFields,
      meaning !== "points" &&
        textField(answers, "class", { label: "Class", required: true, hint: `Of ${example}.` }),
      numberField(answers, "cutoff", { required: true, hint }),
      meaning !== "points" && isOnnx && selectField(answers, "output", ONNX_OUTPUTS, { label: "Written as" }),
    );
  }

  async function draft() {
    const [file] = modelFile.files;
    const [file_id, reference_file_id] = [await upload(file), await table.fileId()];
    const { meaning, cutoff, output } = answers;
    const decision =
      meaning === "points" ? { cutoff, output: "points" } : { cutoff, output, [meaning]: answers.class };
    const score_column = reference_file_id && answers.score_column;
    const columns = { label: reference_file_id && answers.leave_out, score_column };
    const request = { model_file_id: file_id, file_id: reference_file_id, ...columns, ...decision };
    const { levers, notes, ...drafted } = await compute("drafts", request, TRYING_A_FILE_MS);
    const files = { id: nameFrom(file), file_id, reference_file_id, ...columns };
    unsaved = { definition: { ...files, ...decision, ...drafted }, levers, notes };
    reload();
  }

  showDecision();
  const formats = "LightGBM, XGBoost, PMML, ONNX, or a scorecard's points as CSV.";
  const meaning = selectField(answers, "meaning", MEANINGS, { label: NAMES.get("output") });
  const fields = [
    h("div.pair", { onchange: showDecision }, field(NAMES.get("model_file_id"), modelFile, formats), meaning),
    decisionFields,
    table.elements,
    note("The table gives the ranges, and the reasons for a decline. Only a scorecard needs none."),
  ];
  return [
    heading("Add a model", "Step 1 of 2. Its features are drafted from the files, for you to review."),
    h("div.narrow", card("Files and decision", form("Draft the features", draft, fields))),
  ];
}

const nameFrom = (file) =>
  file.name
    .replace(/\.[^.]*$/, "")
    .match(/[a-z0-9]+/gi)
    ?.join("-") ?? "model";

function reviewStep({ definition, levers, notes }) {
  async function save() {
    const { id } = await post("models", definition, TRYING_A_FILE_MS);
    unsaved = firstStep = null;
    go("models", { model: id }, callout("good", `Registered ${id}.`));
  }
  function discard() {
    unsaved = null;
    reload();
  }
  // What follows a note's colon is the user's own names.
  const guesses = notes.map((text) => text.replace(/^[^:]*/, plain));
  return [
    heading(
      "Review the draft",
      "Step 2 of 2. Check what advice may ask of each feature. Nothing is registered yet.",
      h("button", { onclick: discard }, "Discard the draft"),
    ),
    definitionForm(definition, {
      verb: "Register the model",
      save,
      levers,
      above: card("Model", textField(definition, "id", NAME_RULE)),
      beside: [
        card("Levers of sample advice", leverList(definition, levers)),
        h("div.guesses", card("What was guessed", sentences(guesses))),
      ],
    }),
  ];
}
