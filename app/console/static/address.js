// Where the user is, as `#/view?model=…`. No applicant's value ever enters it.

export const addressOf = (view, query) => `#/${view}?${new URLSearchParams(query)}`;

export function currentAddress() {
  const [path, search] = location.hash.split("?");
  return { view: path.slice(2), query: Object.fromEntries(new URLSearchParams(search)) };
}

export function go(view, query) {
  location.hash = addressOf(view, query);
}

/** Read the present view's data again. */
export const reload = () => dispatchEvent(new Event("hashchange"));
