// The choice of the value that marks a good loan, among the values of a table's outcome column.

import { get } from "./api.js";
import { selectField } from "./controls.js";
import { fill, h } from "./dom.js";
import { latest } from "./latest.js";
import { callout, failure, note } from "./widgets.js";

/**
 * Return `{element, refresh}` for `body.favorable_value`. Call `refresh` when `body.label` changes.
 * It starts at the value that the column's name or values suggest, or else at `usual` if the column has that.
 */
export function goodValueField(body, fileId, usual) {
  const element = h("div.stack");
  const refresh = latest(async (isStale) => {
    delete body.favorable_value;
    if (!body.label) return void (fill(element).ariaBusy = null);
    fill(element, note("Reading its values…")).ariaBusy = "true";
    const found = await get(`files/${fileId}/values`, { column: body.label }).catch((error) => ({ error }));
    if (!isStale())
      fill(element, found.error ? failure(found.error, refresh) : choose(found)).ariaBusy = null;
  });
  function choose({ values, favorable_value }) {
    if (values.length < 2)
      return callout("warn", "This column does not sort the loans into good and bad ones.");
    body.favorable_value = favorable_value ?? values.find((value) => value === String(usual));
    return selectField(body, "favorable_value", [
      [undefined, "Choose…"],
      ...values.map((value) => [value, value]),
    ]);
  }
  refresh();
  return { element, refresh };
}
