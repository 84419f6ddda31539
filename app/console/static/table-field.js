import { get, upload } from "./api.js";
import { fill, h } from "./dom.js";
import { latest } from "./latest.js";
import { choice, failure, field, note } from "./widgets.js";

export const TABLE_FILES = ".csv,.tsv,.txt,.xlsx,.xlsm,.parquet,.pq,text/csv";

/**
 * A table to upload or, where the model has one, its own table: `{elements, fileId()}`.
 * With `fieldsFor(columns, fileId)`, a file is uploaded once chosen, and those fields are shown below it.
 */
export function tableField(label, model, { fieldsFor, required = true } = {}) {
  const input = h("input", { type: "file", accept: TABLE_FILES, required });
  const below = h("div.stack");
  const ownTable = ({ target }) => (input.disabled = target.checked);
  // The file whose columns are shown below, and those columns.
  let shown = {};

  /** Each call uploads anew, since a browser reports no change when the same name is chosen again. */
  async function uploadedId() {
    if (input.disabled) return model.reference_file_id;
    return input.files.length ? upload(input.files[0]) : undefined;
  }

  const columnsOf = async (id) => (await get(`files/${id}/columns`)).names;

  const showFields = latest(async (isStale) => {
    fill(below, note("Reading its columns…")).ariaBusy = "true";
    const read = async () => {
      const id = await uploadedId();
      const columns = id && (await columnsOf(id));
      if (isStale()) return null;
      shown = { id, columns };
      return id && fieldsFor(columns, id);
    };
    const content = await read().catch((error) => failure(error, showFields));
    if (!isStale()) fill(below, content).ariaBusy = null;
  });

  async function fileId() {
    const id = await uploadedId();
    if (!id || !shown.id || id === shown.id) return id;
    if (JSON.stringify(await columnsOf(id)) === JSON.stringify(shown.columns)) return id;
    await showFields();
    throw new Error("The file has other columns now. Check your choices, and try again.");
  }

  const source = h(
    "div.stack",
    { onchange: () => fieldsFor && showFields() },
    field(label, input),
    model?.reference_file_id && choice({ oninput: ownTable }, "Use the model's own table"),
  );
  return { elements: [source, below], fileId };
}
