// The views that the present key may open. An explain key gets no link to the others.

import { addressOf } from "./address.js";
import { mayManage } from "./api.js";
import { h } from "./dom.js";

const FOR_MANAGERS = new Set(
  "letters wording mailing results calibration add edit jobs audit report".split(" "),
);

let isManager = false;

/** Return whether the key has the scope `manage`. `mayOpen` answers for that key from then on. */
export const loadScope = async () => (isManager = await mayManage());

export const mayOpen = (view) => isManager || !FOR_MANAGERS.has(view);

/** Return null for a view that the key may not open. */
export const linkIfOpen = (view, query, text, kind = "a") =>
  mayOpen(view) ? h(kind, { href: addressOf(view, query) }, text) : null;
