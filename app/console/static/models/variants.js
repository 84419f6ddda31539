import { addressOf, reload } from "../address.js";
import { TRYING_A_FILE_MS, change, post, upload } from "../api.js";
import { columnOptions, selectField, textField } from "../controls.js";
import { h } from "../dom.js";
import { amount, count, time } from "../format.js";
import { tableField } from "../table-field.js";
import { action, badge, callout, card, confirmed, field, form, note, table, warnings } from "../widgets.js";
import { FORMATS, NAMES } from "../words.js";

export function variantsCard(model, variants) {
  if (!variants) return card("Variants", note("Variants are shown to a manage key only."));
  const role = ({ live, weight }) =>
    live ? badge("Live", "good") : weight ? badge("Retrain") : badge("Candidate", "warn");
  const audit = ({ name }) =>
    h(
      "a",
      { href: addressOf("jobs", { model: model.id, variant: name }), "aria-label": `Audit ${name}` },
      "Audit",
    );
  const errors = h("div.errors");
  const remover = ({ name }) =>
    action("Remove", errors, () => remove(model, name), { class: "quiet", "aria-label": `Remove ${name}` });
  // The live file's warnings are the model's, and stand above.
  const name = (variant) => [h("strong", variant.name), !variant.live && warnings(variant.warnings)];
  const columns = [
    ["Name", name],
    ["Role", role],
    ["File", (variant) => h("code", { title: variant.file_id }, variant.file_id.slice(0, 12))],
    ["Weight", (variant) => amount(variant.weight), "number"],
    ["Added", (variant) => time(variant.created_at), "number"],
    ["Before promotion", (variant) => !variant.live && audit(variant), "number"],
    ["", (variant) => !variant.live && remover(variant), "number"],
  ];
  const own = variants.filter(({ refit, live }) => live || !refit);
  const refits = variants.length - own.length;
  return card(
    ["Variants", badge(amount(variants.length))],
    note("Retrains judge the advice. A candidate has no weight, and waits for an audit and a promotion."),
    table(
      "Variants",
      columns,
      own.toSorted((a, b) => b.live - a.live || !b.weight - !a.weight),
    ),
    errors,
    refits > 0 && note(`And ${count(refits, "refit")} on past loans, which stand in for retrains.`),
    h("details", h("summary", "Add a candidate"), candidateForm(model)),
  );
}

async function remove(model, name) {
  const effect = "If it is a retrain that judges the advice, the promise has to be measured again.";
  if (!(await confirmed(`Remove ${name}?`, effect, "Remove the variant"))) return;
  await change("DELETE", `models/${model.id}/variants/${name}`);
  reload(callout("good", `Removed ${name}.`));
}

function candidateForm(model) {
  const [file, body] = [h("input", { type: "file", required: true }), { weight: 0, format: model.format }];
  function fieldsFor(columns) {
    delete body.score_column;
    return selectField(body, "score_column", columnOptions(columns, "Choose…"));
  }
  const scores = tableField(NAMES.get("scores_file_id"), model, { fieldsFor, required: false });
  async function add() {
    const [file_id, scores_file_id] = [await upload(file.files[0]), await scores.fileId()];
    const request = { ...body, file_id, scores_file_id, score_column: scores_file_id && body.score_column };
    await post(`models/${model.id}/variants`, request, TRYING_A_FILE_MS);
    reload(callout("good", `Added the candidate ${body.name}. Audit it before you promote it.`));
  }
  const fields = h(
    "div.fields.wide",
    field("Retrained file", file),
    selectField(body, "format", Object.entries(FORMATS)),
    textField(body, "name", NAME_RULE),
  );
  const why = note(
    "Once it is live, its letters are held unless it has given the same scores as your own code.",
  );
  return form("Add the candidate", add, fields, scores.elements, why);
}

/** For the name of a model or a variant. */
export const NAME_RULE = {
  required: true,
  maxlength: 100,
  pattern: "[A-Za-z0-9][A-Za-z0-9._\\-]*",
  hint: "Letters, digits, dots and dashes, with no spaces.",
};
