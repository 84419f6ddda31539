// The public API, and the key that opens it. The key lasts as long as the tab.

const KEY = "trex-key";
const ROOT = new URL("../v1/", import.meta.url);

// How long to wait for an answer. The service may take two minutes to try a model's file.
const PATIENCE_MS = 30_000;
export const TRYING_A_FILE_MS = 150_000;
const SLOWEST_UPLOAD_BYTES_PER_MS = 50;
const SILENCE = "The service did not answer. Check that it is running, and try again.";

export const hasKey = () => sessionStorage.getItem(KEY) !== null;
export const setKey = (key) => sessionStorage.setItem(KEY, key);
export const forgetKey = () => sessionStorage.removeItem(KEY);

/** An error of the API, with its `status`, `code`, `errors` and `holds`. The message is its `detail`. */
export class Problem extends Error {
  constructor({ detail, status, code, errors = [], holds = [], releasable = false }) {
    super(detail);
    Object.assign(this, { status, code, errors, holds, releasable });
  }
}

/** What `read` makes of the response. The service has `extraMs` more than usual for all of it. */
async function send(path, options, extraMs = 0, read = (response) => response.json()) {
  const headers = {
    ...options.headers,
    ...(hasKey() && { Authorization: `Bearer ${sessionStorage.getItem(KEY)}` }),
  };
  const waiting = new AbortController();
  const timer = setTimeout(() => waiting.abort(), PATIENCE_MS + extraMs);
  try {
    const response = await fetch(new URL(path, ROOT), { ...options, headers, signal: waiting.signal });
    if (!response.ok) throw await problemIn(response);
    return response.status === 204 ? null : await read(response);
  } catch (error) {
    throw error instanceof Problem ? error : new Problem({ detail: SILENCE });
  } finally {
    clearTimeout(timer);
  }
}

async function problemIn(response) {
  const { status } = response;
  if (status === 401) dispatchEvent(new Event("unauthorized"));
  const isProblem = response.headers.get("Content-Type") === "application/problem+json";
  return new Problem(
    isProblem ? await response.json() : { status, detail: `The service answered ${status}. Try again.` },
  );
}

const asJson = (method, body, headers) => ({
  method,
  headers: { "Content-Type": "application/json", ...headers },
  body: JSON.stringify(body),
});

export const get = (path, query = {}) => send(`${path}?${new URLSearchParams(query)}`, {});

/** A POST that stores nothing. */
export const compute = (path, body, extraMs) => send(path, asJson("POST", body), extraMs);

// The Idempotency-Key of each change that may have been made though no answer said so.
const unanswered = new Map();

/** A request that changes something. Sent again after a lost answer, it is not carried out twice. */
export async function change(method, path, body, extraMs) {
  const request = JSON.stringify([method, path, body]);
  const key = unanswered.get(request) ?? crypto.getRandomValues(new Uint32Array(4)).join("-");
  unanswered.set(request, key);
  const answer = await send(path, asJson(method, body, { "Idempotency-Key": key }), extraMs);
  unanswered.delete(request);
  return answer;
}

export const post = (path, body = {}, extraMs = 0) => change("POST", path, body, extraMs);

/** The stored file's id. */
export async function upload(file) {
  if (!file.size) throw new Error(`${file.name} is empty. Choose another file.`);
  // A browser refuses to read a file that was saved again after it was chosen.
  await file
    .slice(0, 1)
    .arrayBuffer()
    .catch(() => {
      throw new Error(`${file.name} has changed since you chose it. Choose it again.`);
    });
  const path = `files?${new URLSearchParams({ name: file.name.replace(/\p{Cc}/gu, " ") })}`;
  return (await send(path, { method: "POST", body: file }, file.size / SLOWEST_UPLOAD_BYTES_PER_MS)).id;
}

/** Delete a stored file, unless it is gone already. */
export const discard = (fileId) =>
  change("DELETE", `files/${fileId}`).catch((error) => error.status === 404 || Promise.reject(error));

/** The items of every page of a list. */
export async function getAll(path, query = {}) {
  const page = await get(path, query);
  return page.next_cursor
    ? [...page.items, ...(await getAll(path, { ...query, cursor: page.next_cursor }))]
    : page.items;
}

/** Null where the key's scope does not reach. */
const ifAllowed = (request) =>
  request.catch((error) => (error.code === "forbidden" ? null : Promise.reject(error)));

// By key, whether it has the scope `manage`.
const scopes = new Map();

/** The service does not name a key's scope, so this tries a route that only a manage key may use. */
export async function mayManage() {
  const key = sessionStorage.getItem(KEY);
  if (!scopes.has(key)) scopes.set(key, (await ifAllowed(get("jobs", { limit: 1 }))) !== null);
  return scopes.get(key);
}

/** The first rows of a JSON Lines stream. The rest is not downloaded. */
export function firstRows(path, count) {
  return send(path, {}, 0, async ({ body }) => {
    const reader = body.pipeThrough(new TextDecoderStream()).getReader();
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
  });
}

/** An address in this page's memory for what is at `path`, since a plain link could not carry the key. */
export async function localCopy(path) {
  // Only the start of the answer is timed, since a large file may take long.
  const response = await send(path, {}, 0, (started) => started);
  const content = await response.blob().catch(() => Promise.reject(new Problem({ detail: SILENCE })));
  return URL.createObjectURL(content);
}

export async function download(path, name) {
  const href = await localCopy(path);
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
