// The public API, and the key that opens it. The key lasts as long as the tab.

const KEY = "trex-key";
const ROOT = new URL("../v1/", import.meta.url);

export const hasKey = () => sessionStorage.getItem(KEY) !== null;
export const setKey = (key) => sessionStorage.setItem(KEY, key);
export const forgetKey = () => sessionStorage.removeItem(KEY);

/** An error of the API, with its `status`, `code` and `errors`. The message is its `detail`. */
export class Problem extends Error {
  constructor({ detail, status, code, errors = [] }) {
    super(detail);
    Object.assign(this, { status, code, errors });
  }
}

async function send(path, options = {}) {
  const headers = {
    ...options.headers,
    ...(hasKey() && { Authorization: `Bearer ${sessionStorage.getItem(KEY)}` }),
  };
  const response = await fetch(new URL(path, ROOT), { ...options, headers }).catch(() => {
    throw new Problem({ detail: "The service did not answer. Check that it is running, and try again." });
  });
  if (response.ok) return response;
  if (response.status === 401) dispatchEvent(new Event("unauthorized"));
  const isProblem = response.headers.get("Content-Type") === "application/problem+json";
  const { status } = response;
  throw new Problem(
    isProblem ? await response.json() : { status, detail: `The service answered ${status}.` },
  );
}

async function sendJson(method, path, body) {
  const headers = { "Content-Type": "application/json" };
  return (await send(path, { method, headers, body: JSON.stringify(body) })).json();
}

export const get = async (path, query = {}) => (await send(`${path}?${new URLSearchParams(query)}`)).json();
export const post = (path, body = {}) => sendJson("POST", path, body);
export const patch = (path, body) => sendJson("PATCH", path, body);
export const upload = async (file) => (await send("files", { method: "POST", body: file })).json();

/** The items of every page of a list. */
export async function getAll(path, query = {}) {
  const page = await get(path, query);
  return page.next_cursor
    ? [...page.items, ...(await getAll(path, { cursor: page.next_cursor }))]
    : page.items;
}

/** Null where the key's scope does not reach, so that a view can show the rest. */
export const ifAllowed = (request) =>
  request.catch((error) => (error.code === "forbidden" ? null : Promise.reject(error)));

/** The first rows of a JSON Lines stream. The rest is not downloaded. */
export async function firstRows(path, count) {
  const reader = (await send(path)).body.pipeThrough(new TextDecoderStream()).getReader();
  let text = "";
  while (text.split("\n").length <= count) {
    const { value, done } = await reader.read();
    if (done) break;
    text += value;
  }
  await reader.cancel();
  return text
    .split("\n")
    .filter(Boolean)
    .slice(0, count)
    .map((line) => JSON.parse(line));
}

/** A plain link could not carry the key. */
export async function download(path, name) {
  const href = URL.createObjectURL(await (await send(path)).blob());
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
