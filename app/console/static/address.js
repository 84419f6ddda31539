// Where the user is, as `#/view?model=…`. No applicant's value ever enters it.

export const addressOf = (view, query) => `#/${view}?${new URLSearchParams(query)}`;

export function currentAddress() {
  const [path, search] = location.hash.split("?");
  return { view: path.slice(2), query: Object.fromEntries(new URLSearchParams(search)) };
}

let news = [];

/** `content` says what was just done. It stands above the next view, once. */
export function go(view, query, ...content) {
  news = content;
  if (location.hash === addressOf(view, query)) reload(...content);
  else location.hash = addressOf(view, query);
}

/** Read the present view's data again. */
export function reload(...content) {
  news = content;
  dispatchEvent(new Event("hashchange"));
}

export const takeNews = () => news.splice(0);
