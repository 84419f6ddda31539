// The first step of a new model: its files, what its score means, and the cutoff.

import { upload } from "../api.js";
import { columnOptions, currencyField, numberField, selectField, textField } from "../controls.js";
import { fill, h } from "../dom.js";
import { goodValueField } from "../good-value.js";
import { TABLE_FILES, tableField } from "../table-field.js";
import { field, form, note } from "../widgets.js";
import { NAMES } from "../words.js";
import { omissionFields } from "./omissions.js";

const SCORES = [
  ["unfavorable_class", "The probability of default"],
  ["favorable_class", "The probability of a good loan"],
  ["points", "Points"],
];
const ONNX_OUTPUTS = [
  [undefined, "Probabilities"],
  ["logit", "Log-odds"],
];

/** `draft(request, id)` gets the body of a request for a draft, and a name for the model. */
export function filesForm(draft) {
  const modelFile = h("input", { type: "file", required: true });
  const dictionary = h("input", { type: "file", accept: TABLE_FILES });
  const [answers, decisionFields, omissions] = [
    { score: SCORES[0][0] },
    h("div.fields.wide"),
    omissionFields(),
  ];
  const table = tableField(NAMES.get("reference_file_id"), null, {
    required: false,
    fieldsFor: columnFields,
  });
  let columns = {};

  function columnFields(names, fileId) {
    columns = {};
    const [options, good] = [columnOptions(names), goodValueField(columns, fileId)];
    const outcome = { label: NAMES.get("leave_out"), hint: "It is kept out of the features." };
    const scores = { hint: "The file must give the same scores. Letters are issued only once it has." };
    return h(
      "div.pair",
      h(
        "div.stack",
        h("div", { oninput: good.refresh }, selectField(columns, "label", options, outcome)),
        good.element,
      ),
      selectField(columns, "score_column", options, scores),
    );
  }

  function showDecision() {
    const { score } = answers;
    const isOnnx = /\.onnx$/i.test(modelFile.files[0]?.name);
    const rule = `The ${score === "unfavorable_class" ? "highest" : "lowest"} that is approved`;
    const hint = score === "points" ? `${rule}.` : `${rule}, from 0 to 1.`;
    const example = score === "unfavorable_class" ? "a default, often 1" : "a good loan, often 0";
    if (!isOnnx) delete answers.output;
    fill(
      decisionFields,
      score !== "points" &&
        textField(answers, "class", { label: "Class", required: true, hint: `Of ${example}.` }),
      numberField(answers, "cutoff", { required: true, hint }),
      score !== "points" && isOnnx && selectField(answers, "output", ONNX_OUTPUTS, { label: "Written as" }),
    );
  }

  async function submit() {
    const [file] = modelFile.files;
    const [model_file_id, file_id] = [await upload(file), await table.fileId()];
    const dictionary_file_id = dictionary.files.length ? await upload(dictionary.files[0]) : undefined;
    const { score, cutoff, output, currency } = answers;
    const decision =
      score === "points" ? { cutoff, output: "points" } : { cutoff, output, [score]: answers.class };
    const files = { model_file_id, file_id, dictionary_file_id, ...(file_id && columns) };
    await draft({ ...files, ...decision, currency, scoring: omissions.stated() }, nameFrom(file)).catch(
      (error) => {
        omissions.ask(error.errors);
        throw error;
      },
    );
  }

  showDecision();
  modelFile.addEventListener("change", omissions.clear);
  const formats = "LightGBM, XGBoost, PMML, ONNX, or a scorecard's table of points.";
  const score = selectField(answers, "score", SCORES, { label: NAMES.get("output") });
  return form(
    "Draft the features",
    submit,
    h("div.pair", { onchange: showDecision }, field(NAMES.get("model_file_id"), modelFile, formats), score),
    decisionFields,
    table.elements,
    note("The table may be CSV, Excel or Parquet. It gives the ranges, and the reasons for a decline."),
    h(
      "div.pair",
      field(
        NAMES.get("dictionary_file_id"),
        dictionary,
        "Optional. A table of column names and their descriptions.",
      ),
      currencyField(answers),
    ),
    omissions.element,
  );
}

const nameFrom = (file) =>
  file.name
    .replace(/\.[^.]*$/, "")
    .match(/[a-z0-9]+/gi)
    ?.join("-") ?? "model";
