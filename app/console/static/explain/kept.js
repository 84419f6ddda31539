// What the user has entered about the present applicant.
// It outlasts a visit to another view, and is never stored.

const byModel = new Map();

/**
 * Return an object to keep things in: the typed `texts`, the `letter`'s reference and language,
 * the texts of the user's own `plan`, and the `adviceId` under which these very values were stored.
 */
export function keptFor(model) {
  const key = JSON.stringify([model.id, model.created_at, model.features.map(({ name }) => name)]);
  if (!byModel.has(key)) byModel.set(key, {});
  return byModel.get(key);
}

export const forgetApplicants = () => byModel.clear();
