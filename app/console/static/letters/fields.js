// The fields for an address and for a credit report, which a single letter and a mailing share.

import { linesField, numberField, textField } from "../controls.js";
import { h } from "../dom.js";

/** The name, phone and address of the institution at `path`. Each label begins with `whose`. */
export const institutionFields = (object, path, whose) => [
  h(
    "div.pair",
    textField(object, [...path, "name"], { label: `${whose} name` }),
    textField(object, [...path, "phone"], { label: `${whose} phone` }),
  ),
  linesField(object, [...path, "address"], { label: `${whose} address`, rows: 2 }),
];

/** What the reports of all applicants share. `own` are further fields, for the report of one applicant. */
export function creditReportFields(body, own) {
  const score = (name) => numberField(body, ["credit_report", name]);
  return h(
    "details",
    h("summary", "A credit report was used"),
    h(
      "div.stack",
      institutionFields(body, ["credit_report", "agency"], "Agency's"),
      h("div.pair", score("score_min"), score("score_max")),
      own,
    ),
  );
}
