// The choice of the columns from which a mailing reads each applicant's details.

import { columnOptions, selectField, write } from "../controls.js";
import { nameOf } from "../words.js";

// Each detail, with the most columns that may be joined for it.
const DETAILS = {
  name: 5,
  address: 5,
  city: 1,
  state: 1,
  postal_code: 1,
  country: 1,
  language: 1,
  score: 1,
  score_date: 1,
  key_factors: 5,
  agency_name: 1,
  agency_address: 1,
  agency_phone: 1,
};

/** They write to `body.columns`. `names` are the columns of the batch's file. */
export const columnFields = (body, names) =>
  Object.entries(DETAILS).map(([detail, most]) => detailFields(body, detail, most, names));

/** Once a column is chosen for a detail that takes several, a field for the next appears. */
function detailFields(body, detail, most, names) {
  const chosen = [];
  const fields = Array.from({ length: most }, (_, place) =>
    selectField(chosen, place, columnOptions(names, place ? "None" : "By its usual name"), {
      label: `${nameOf(detail)} column${place ? ` ${place + 1}` : ""}`,
    }),
  );
  function update() {
    const given = chosen.filter(Boolean);
    write(body, ["columns", detail], most > 1 && given.length ? given : given[0]);
    fields.forEach((field, place) => (field.hidden = place > chosen.findLastIndex(Boolean) + 1));
  }
  for (const field of fields) field.addEventListener("input", update);
  update();
  return fields;
}
