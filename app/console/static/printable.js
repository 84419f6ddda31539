// The pages that the service writes for print. Each is framed in a sandbox in which no script runs.

import { download, localCopy } from "./api.js";
import { h } from "./dom.js";
import { action } from "./widgets.js";

export const pageFrame = (title, attributes) =>
  h("iframe.page", { title, sandbox: "allow-same-origin allow-modals", ...attributes });

/** Return `{buttons, elements}` for the page at `path`. `saved` is the `[path, name]` of its download. */
export async function printable(title, path, saved, signal) {
  const src = await localCopy(path);
  const frame = pageFrame(title, { src, onload: () => copyForPrint(frame.contentDocument, signal) });
  signal.addEventListener("abort", () => URL.revokeObjectURL(src));
  const errors = h("div.errors");
  const buttons = [
    action("Download", errors, () => download(...saved)),
    h("button.primary", { onclick: () => frame.contentWindow.print() }, "Print"),
  ];
  return { buttons, elements: [errors, frame] };
}

/** The browser's own Print would cut a frame off after one sheet, so it gets a copy of the page. */
function copyForPrint(page, signal) {
  if (signal.aborted) return;
  const copy = h("div.printout", { lang: page.documentElement.lang });
  const parts = [...page.querySelectorAll("head > style"), page.body];
  copy.attachShadow({ mode: "closed" }).append(...parts.map((part) => document.importNode(part, true)));
  document.querySelector(".printout")?.remove();
  document.body.append(copy);
  signal.addEventListener("abort", () => copy.remove());
}
