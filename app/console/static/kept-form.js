// Forms that keep their files and choices while their job runs, so that nothing is lost if it fails.

const forms = new Map();

/** Return the model's form for this `topic`. It is made anew whenever the model or the `terms` change. */
export function keptForm(model, topic, make, terms = null) {
  const [key, stamp] = [`${topic} ${model.id}`, JSON.stringify([model.created_at, model.revision, terms])];
  if (forms.get(key)?.stamp !== stamp) forms.set(key, { stamp, form: make() });
  return forms.get(key).form;
}
